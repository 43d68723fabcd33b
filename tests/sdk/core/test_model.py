import json
import os
from pathlib import Path

import numpy as np
import pytest

from privsdk import Extractor
from privsdk._core import model as _model
from privsdk._core.card import Detector
from privsdk._core.model import content_hash, load_model

from ..sounds import HELLO_FILE
from ..tiny_model import extractor_graph, write_model


def edit_card(folder, **fields):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def test_the_hash_covers_both_graphs_and_the_detector():
    contents = [
        (b"ab", b"c", Detector()),
        (b"a", b"bc", Detector()),
        (b"ab", b"d", Detector()),
        (b"ab", b"c", Detector(aggressiveness=3)),
        (b"ab", b"c", Detector(learned_threshold=0.5)),
    ]
    assert len({content_hash(*content) for content in contents}) == len(contents)


def test_a_later_detector_setting_leaves_the_hash_alone():
    class Later(Detector):
        hangover_windows: int = 0

    assert content_hash(b"a", b"b", Later()) == content_hash(b"a", b"b", Detector())


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "model.json").unlink(), "model.json: cannot read"),
        (lambda folder: (folder / "head.onnx").unlink(), "head.onnx: cannot read"),
        (lambda folder: os.truncate(folder / "extractor.onnx", 50), "do not match the hash"),
        (lambda folder: os.truncate(folder / "model.json", 50), "not JSON"),
        (lambda folder: (folder / "model.json").write_text("[]"), "content is invalid"),
        (lambda folder: edit_card(folder, detector={"aggressiveness": 0}), "do not match the hash"),
        (lambda folder: edit_card(folder, hop_samples=1600), "hop_samples is invalid"),
        (lambda folder: edit_card(folder, format_version=3), "upgrade privsdk"),
        (lambda folder: edit_card(folder, detector={"graph_only": True}), "need a learned_threshold"),
    ],
)
def test_a_damaged_folder_gets_one_line(extract, damage, cause):
    damage(write_model(Path("broken")))
    assert extract(HELLO_FILE, "--model", "broken").refused("broken", cause)
    assert not Path("hello.npz").exists()


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (b"not a graph", "cannot be run"),
        (extractor_graph(dimensions=8), "shape"),
        (extractor_graph(np.nan), "NaN"),
    ],
    ids=["garbage", "narrow", "nan"],
)
def test_a_graph_that_breaks_the_contract_gets_one_line_for_a_whole_run(extract, graph, cause):
    folder = write_model(Path("broken"), graph)
    assert extract(HELLO_FILE, "other.wav", "--model", folder).refused("extractor.onnx", cause)


def test_a_model_is_found_by_name_id_or_folder(tmp_path, monkeypatch, privsdk):
    monkeypatch.setattr(_model, "BUNDLED", bundled := tmp_path / "bundled")
    write_model(bundled / "old-1", id="old-1")
    write_model(bundled / "new-2", id="new-2")
    (bundled / "names.json").write_text('{"default": "new-2"}')
    write_model(Path("default"), id="local")
    found = [load_model(name).card.id for name in ("default", "old-1", "./default", Path("default"))]
    assert found == ["new-2", "old-1", "local", "local"]
    assert privsdk("info", "new-3").refused("new-3", "default, new-2, old-1")


def test_inference_runs_on_one_thread(tiny):
    options = Extractor(tiny)._model._extractor._session.get_session_options()
    assert (options.intra_op_num_threads, options.inter_op_num_threads) == (1, 1)


def test_info_shows_the_card_with_its_audit(privsdk, tmp_path):
    audit = [
        {"name": "eer", "description": "Speaker [EER]", "value": 0.412, "interval": [0.38, 0.44]},
        {"name": "wer", "description": "Word error rate", "value": None},
    ]
    folder = write_model(tmp_path / "model", audit=audit)
    shown = privsdk("info", folder).out
    assert "Speaker [EER]: 0.412 (0.38 to 0.44)" in shown
    assert "Word error rate: not measured" in shown
    assert "not private" in shown
    assert json.loads(privsdk("info", folder, "--json").out) == json.loads(
        (folder / "model.json").read_text()
    )


@pytest.mark.parametrize("model_id", ["sealed-1", "sealed-4"])
def test_a_card_is_written_with_speakers_only_if_it_names_some(model_id):
    card = _model.load_model(model_id).card
    assert ("speakers" in card.model_dump()["training"]) == (model_id == "sealed-1")
    assert type(card).model_validate_json(card.model_dump_json()) == card
