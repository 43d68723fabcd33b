import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from privsdk import Extractor, PrivsdkError, measure
from privsdk._commands.main import main
from privsdk._core.measures import NEWEST_MEASURES
from privsdk._core.model import BUNDLED, load_model
from privsdk._protocol.link import Link
from privsdk._protocol.recorder import ModelMissing
from privsdk._vectors.recorder import pinned_model

from ..sounds import HELLO_FILE
from ..tiny_model import extractor_graph, write_model

DEFAULT = load_model().card


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mobile") / "models"
    with pytest.raises(SystemExit, match="0"):
        main(["mobile", "default", "measures", "voice", "-o", str(folder)])
    return folder


def tensor(known):
    return np.array(known["values"], np.float32).reshape(known["shape"])


def test_it_holds_no_onnx_and_no_path_and_lists_every_operator(converted):
    from onnxruntime.tools.reduced_build_config_parser import parse_config

    def operators(folder):
        domains = parse_config(str(folder / "required_operators.config"), True)[0]
        return {(at, name) for opsets in domains.values() for at, names in opsets.items() for name in names}

    folders = [converted / name for name in (DEFAULT.id, NEWEST_MEASURES, "voice-1")]
    assert operators(converted) == set().union(*map(operators, folders)) > {(14, "Add")}
    assert not list(converted.rglob("*.onnx"))
    assert not any(bytes(converted.parent) in path.read_bytes() for path in converted.rglob("*.*"))


def test_each_graph_gives_its_known_answer_even_with_other_rounding(converted):
    random, graphs = np.random.default_rng(0), sorted(converted.rglob("*.ort"))
    assert len(graphs) == sum(len(list((BUNDLED / each.name).glob("*.onnx"))) for each in converted.iterdir())
    for path in graphs:
        known = json.loads(path.with_name("known-answers.json").read_text())
        answer, session = known["graphs"][path.stem], onnxruntime.InferenceSession(path)
        for size in (0, 2e-7):
            inputs = {name: tensor(values) for name, values in answer["inputs"].items()}
            if "samples" in inputs:
                inputs["samples"] *= 1 + size * random.standard_normal(inputs["samples"].shape, np.float32)
            found = session.run([*answer["outputs"]], inputs)
            for (name, expected), values in zip(answer["outputs"].items(), found, strict=True):
                np.testing.assert_allclose(
                    values, tensor(expected), *[known["tolerance"]] * 2, err_msg=f"{path} {name}"
                )


def test_python_gets_the_originals_results_from_it(converted, monkeypatch):
    # A process goes on using converted measures once it has opened them.
    monkeypatch.setattr("privsdk._core.measures._opened", {})
    original, mobile = Extractor(), Extractor(converted / DEFAULT.id)
    expected, found = original.extract(HELLO_FILE), mobile.extract(HELLO_FILE)
    assert found.meta == expected.meta and np.array_equal(found.vectors, expected.vectors)
    assert mobile.assess(found).score == pytest.approx(original.assess(expected).score)
    session = measure(HELLO_FILE, measures=converted / NEWEST_MEASURES)
    assert session.measures_id == NEWEST_MEASURES
    values = (np.array([*each.values.values()], float) for each in (session, measure(HELLO_FILE)))
    np.testing.assert_allclose(*values, rtol=1e-3)


def test_with_the_variable_set_no_onnx_graph_is_loaded(converted):
    program = """
import onnxruntime, sys, privsdk
load = onnxruntime.InferenceSession
onnxruntime.InferenceSession = lambda content, *a, **k: print(content[4:8].decode()) or load(content, *a, **k)
voice, baseline = privsdk.Voice.enrol([sys.argv[1]] * 8), privsdk.Baseline()
session = privsdk.measure(sys.argv[1], voice=voice)
while baseline.add(session):
    pass
baseline.compare(session)
privsdk.tabulate(sys.argv[1], "scores")
"""
    environment = os.environ | {"PRIVSDK_MOBILE": str(converted)}
    formats = subprocess.check_output(
        [sys.executable, "-c", program, HELLO_FILE], env=environment, text=True
    ).split()
    assert len(formats) >= 6 and {*formats} == {"ORTM"}


def test_a_study_that_pins_the_model_accepts_it_and_no_other(converted, privsdk, tiny):
    link = Link.model_construct(model=DEFAULT.id, hash=DEFAULT.hash)
    assert pinned_model(link, str(converted / DEFAULT.id)).is_converted
    assert privsdk("mobile", tiny, "-o", "tiny").status == 0
    with pytest.raises(ModelMissing, match="not tiny-1"):
        pinned_model(link, "tiny")


def test_a_server_cannot_hand_it_out(converted):
    with pytest.raises(PrivsdkError, match="give the original"):
        _ = load_model(converted / DEFAULT.id).graph_files


def test_damage_and_mix_ups_are_refused(privsdk, tiny):
    privsdk("mobile", tiny, "-o", "a")
    privsdk("mobile", write_model(Path("other"), extractor=extractor_graph(gain=2)), "-o", "b")
    assert "does not prove" in " ".join(privsdk("info", "a").out.split())
    shutil.copy("b/extractor.ort", "a")
    assert privsdk("info", "a").refused("extractor.ort", "does not match its hash")
    shutil.copy("b/mobile.json", "a")
    shutil.copy("b/head.ort", "a")
    assert privsdk("info", "a").refused("do not match the hash in model.json")
    for content, cause in [('{"format_version": 2}', "upgrade"), ("[]", "invalid"), ("", "not JSON")]:
        Path("a/mobile.json").write_text(content)
        assert privsdk("info", "a").refused("mobile.json", cause)


def test_only_an_earlier_conversion_is_replaced(privsdk, tiny, monkeypatch):
    assert [privsdk("mobile", tiny, "-o", "out").status for _ in range(2)] == [0, 0]
    assert privsdk("mobile", "out", "-o", "again").refused("converted already")
    Path("out/notes.txt").write_text("mine")
    for output in ("out", ".", tiny):
        assert privsdk("mobile", tiny, "-o", output).refused("give a new folder")
    assert privsdk("mobile", tiny, "-o", "out/notes.txt").refused("cannot write")
    assert Path("out/notes.txt").read_text() == "mine" and os.listdir() == ["out"]  # noqa: PTH208
    monkeypatch.setenv("PRIVSDK_MOBILE", "gone")
    assert privsdk("info").refused("PRIVSDK_MOBILE names no folder")


def test_a_folder_of_the_first_version_still_loads():
    fixtures = Path(__file__).parents[1] / "fixtures/version-1"
    found, expected = (Extractor(fixtures / name).extract(HELLO_FILE) for name in ("mobile", "model"))
    assert found.meta == expected.meta and np.array_equal(found.vectors, expected.vectors)


def test_info_describes_every_measure_and_the_speaker_model(privsdk):
    text, card = privsdk("info", "measures").out, json.loads(privsdk("info", "measures", "--json").out)
    assert card["id"] == NEWEST_MEASURES and all(f"{each['name']} (" in text for each in card["measures"])
    assert "identifies a person" in " ".join(privsdk("info", "voice").out.split())
