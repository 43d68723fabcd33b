"""What docs/reference/porting.md tells a port gives what privsdk gives."""

import math
import re
import runpy
import subprocess
import sys

import numpy as np
import pytest

from privsdk import Baseline, Extractor, measure
from privsdk._audio.detector import speech_starts
from privsdk._core.card import Detector
from privsdk._core.measures import load_measures
from privsdk._core.model import load_model

from .sounds import HELLO, HELLO_FILE, RATE, REPOSITORY, noise, vowel

EXAMPLE = REPOSITORY / "examples/port.py"
PORT = runpy.run_path(str(EXAMPLE))
MIXED = np.concatenate(
    [noise(1, 0.01), HELLO, 0 * HELLO[:9000], vowel(seconds=7), HELLO / 30, HELLO], dtype="f4"
)


def test_the_example_is_short_and_stands_alone():
    text = EXAMPLE.read_text("utf-8")
    assert {*re.findall(r"^(?:import|from) (\w+)", text, re.M)} == {"json", "numpy", "onnxruntime"}
    assert sum(map(bool, text.splitlines())) <= 32


@pytest.mark.parametrize("name", ["default", "paper"])
def test_it_gives_the_same_vectors(name):
    found, expected = (
        dict(PORT["vectors"](HELLO, load_model(name).folder)),
        Extractor(name).extract(HELLO, RATE),
    )
    assert [*found] == expected.starts.tolist() and 10 < len(found) < len(HELLO) // 3040
    np.testing.assert_allclose([*found.values()], expected.vectors, atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "samples"),
    [
        ("speech", np.tile(HELLO, 5)),
        ("reading", (3 * HELLO).clip(-1, 1)),
        ("vowel", vowel(seconds=3)),
        ("speech", noise(2, 0.01)),
    ],
    ids=["blocks", "clipped", "vowel", "noise"],
)
def test_it_gives_the_same_measures(kind, samples):
    values, cause = PORT["measures"](np.float32(samples), load_measures().folder, kind)
    session = measure(np.float32(samples), RATE, task=kind)
    assert ([*values], cause) == ([*session.values], session.reason or "")
    np.testing.assert_allclose([*values.values()], np.array([*session.values.values()], float), 1e-4, 1e-4)


def test_rows_as_described_give_the_same_change():
    sessions, baseline = [measure(HELLO[: -1 - 1500 * day], RATE) for day in range(8)], Baseline()
    assert all(map(baseline.add, sessions[:7]))
    rows = [[*each.values.values(), *each.conditions.values(), each.seconds_speech] for each in sessions]
    pool = {"baseline": rows[:7], "session": rows[7], **load_measures().card.task("speech").inputs}
    _, vector, distance, *_ = PORT["run"](load_measures().folder / "compare.onnx", pool).values()
    change = baseline.compare(sessions[7])
    np.testing.assert_allclose([*vector, *distance], [*change.vector, change.distance], atol=1e-4)


def test_the_rule_for_noise_is_as_described():
    model, verdicts = load_model(), []
    for level in np.geomspace(0.001, 0.03, 8):
        samples = np.float32(np.concatenate([0 * HELLO[:RATE], HELLO]))
        samples += np.random.default_rng(0).normal(0, level, len(samples))
        windows = np.lib.stride_tricks.sliding_window_view(samples, 3200)[::3040]
        outputs = PORT["run"](model.folder / "extractor.onnx", {"samples": windows})
        kept, levels = outputs["speech"] >= model.card.detector.learned_threshold, np.floor(outputs["levels"])
        speech, pauses = sorted(levels[kept, 0]), sorted(each for each in levels[~kept, 1] if each > -120)
        gap = speech[math.ceil(0.75 * len(speech)) - 1] - pauses[math.ceil(0.25 * len(pauses)) - 1]
        verdicts.append(gap < model.card.detector.min_snr_db)
        assert verdicts[-1] == ("too noisy" in "".join(Extractor().extract(samples, RATE).meta.warnings))
    assert {*verdicts} == {False, True}


def test_the_older_detector_chooses_the_same_windows():
    page, names = (REPOSITORY / "docs/reference/porting.md").read_text("utf-8"), {}
    exec(re.findall(r"```python\n(.*?)```", page, re.S)[0], names)
    expected = speech_starts(MIXED, Detector()).tolist()
    assert [*names["speech_windows"](MIXED)] == expected and 50 < len(expected) < len(MIXED) // 3040


def test_an_app_that_only_streams_needs_only_the_packages_that_the_page_installs():
    page = (REPOSITORY / "docs/reference/small-apps.md").read_text("utf-8")
    assert "pip install numpy onnxruntime pydantic soxr webrtcvad-wheels\n" in page
    program = """
import sys, wave
sys.modules.update(dict.fromkeys(["av", "chardet", "httpx", "jinja2", "rich", "typer"]))
import numpy, privsdk
samples = numpy.frombuffer(wave.open(sys.argv[1]).readframes(10**6), "<i2")
voice, baseline = privsdk.Voice.enrol(numpy.tile(samples, 8), 16000), privsdk.Baseline()
print(len(privsdk.Extractor().extract(samples, 16000, voice=voice).starts) > 0)
print(baseline.add(privsdk.measure(samples, 16000)))
for call in privsdk.measure, lambda path: privsdk.tabulate(path)[0]["reason"]:
    try:
        print(call(sys.argv[1]))
    except privsdk.PrivsdkError as error:
        print(error)
del sys.modules["httpx"], sys.modules["typer"], sys.modules["rich"]
import privsdk.study
"""
    lines = subprocess.check_output([sys.executable, "-c", program, HELLO_FILE], text=True).splitlines()
    assert lines[:2] == ["True", "True"] and all("needs PyAV" in line for line in lines[2:]) and lines[3:]
