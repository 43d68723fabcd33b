import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from privsdk import Extractor, PrivsdkError, read_features
from privsdk._core.measures import load_measures
from privsdk._core.model import BUNDLED, load_model
from privsdk._voice.embedding import load_speaker_model

from ..sounds import HELLO_FILE, hello_at
from .test_stream import assert_same, in_chunks

STORED = Path(__file__).parents[1] / "fixtures/version-1/hello-sealed-1.npz"
each_model = pytest.mark.parametrize(
    "model_id", sorted(card.parent.name for card in BUNDLED.glob("*/model.json"))
)


@pytest.mark.parametrize("name", ["default", "paper"])
def test_the_example_goes_from_audio_to_a_score(privsdk, name):
    assert privsdk("extract", HELLO_FILE, "--model", name).status == 0
    with np.load("hello.npz") as archive:
        assert len(archive["vectors"]) >= 15
        assert archive["vectors"].std(axis=0).max() > 0
    assert " score 0." in privsdk("assess", "hello.npz", "--model", name).out


@each_model
@pytest.mark.parametrize("chunk", [441, 20_000])
def test_the_chunk_size_changes_no_bit(model_id, chunk):
    extractor, samples = Extractor(model_id), np.tile(hello_at(44_100), 3)
    chunked = in_chunks(extractor, samples, 44_100, range(0, len(samples), chunk))
    assert_same(chunked, extractor.extract(samples, 44_100))


@each_model
@pytest.mark.parametrize("name", ["extractor.onnx", "head.onnx"])
def test_a_graph_is_portable_and_holds_no_paths(model_id, name):
    model = load_model(model_id)
    content = (model.folder / name).read_bytes()
    graph = onnx.load_from_string(content)
    assert model.card.id == model_id
    assert graph.ir_version <= 9
    assert not any(tensor.external_data for tensor in graph.graph.initializer)
    assert b"stack_trace" not in content
    assert b'.py", line' not in content


def test_an_id_keeps_its_meaning():
    """Stored vectors name their model. A retrained one takes a new id, and the old one stays."""
    folders = [card.parent for card in BUNDLED.glob("*/model.json")]
    assert {folder.name: load_model(folder).card.hash[:16] for folder in folders} == {
        "paper-1": "3b0f269c8d8c2a96",
        "paper-2": "063d25143f68d352",
        "sealed-1": "e6b42bd80f65bbcb",
        "sealed-2": "ae98598f1d6bfbe5",
        "sealed-3": "eba2b06d2fb8b983",
        "sealed-4": "f5ba4a4672bd10eb",
    }


def test_the_measures_and_the_speaker_model_keep_their_meaning():
    """Baselines, studies and voices are pinned to them, as stored vectors are to a model."""
    assert load_speaker_model("voice-1").card.hash[:16] == "20fcd7ba6c01aff6"
    assert load_measures("measures-1").card.hash[:16] == "4069a9521eef2e59"


def test_vectors_of_a_former_default_keep_their_score(privsdk):
    assert " score 0.36, not flagged" in privsdk("assess", STORED).out
    result = Extractor().assess(read_features(STORED))
    assert (result.model_id, result.score) == ("sealed-1", pytest.approx(0.35806, abs=1e-4))
    with pytest.raises(PrivsdkError, match="made by the model sealed-1"):
        Extractor("sealed-2").assess(read_features(STORED))


def test_a_folder_that_a_former_default_began_is_finished_by_it(privsdk, tmp_path):
    for folder in ("audio", "out"):
        (tmp_path / folder).mkdir()
    for name in ("a.wav", "b.wav"):
        shutil.copy(HELLO_FILE, tmp_path / "audio" / name)
    shutil.copy(STORED, "out/b.npz")
    assert privsdk("extract", "audio", "-o", "out", "--model", "sealed-2").refused("made by sealed-1")
    assert "1 already done, 0 failed, model sealed-1" in privsdk("extract", "audio", "-o", "out").out
    np.testing.assert_allclose(read_features("out/a.npz").vectors, read_features(STORED).vectors, atol=1e-6)
