import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from privsdk import Extractor, PrivsdkError

from ..sounds import HELLO, HELLO_FILE, encode
from ..tiny_model import extractor_graph, write_model


@pytest.fixture
def filled(extractor):
    features = extractor.extract(HELLO_FILE)
    return lambda windows, value: replace(features, vectors=np.full((windows, 896), value, np.float32))


@pytest.mark.parametrize(("value", "score", "flagged"), [(0, 0.5, False), (np.log(3), 0.75, True)])
def test_the_score_is_the_heads_and_is_flagged_by_the_cards_threshold(
    extractor, filled, value, score, flagged
):
    result = extractor.assess(filled(5, value))
    assert (result.score, result.flagged, result.reason) == (pytest.approx(score, abs=1e-4), flagged, None)


@pytest.mark.parametrize("windows", [0, 4])
def test_too_little_speech_gives_no_score(extractor, filled, windows):
    result = extractor.assess(filled(windows, 0))
    assert (result.score, result.flagged, result.reason) == (None, None, "too little speech")


def test_a_model_at_chance_gives_a_score_and_no_flag(tmp_path, filled):
    health = {"condition": "c", "min_windows": 5, "threshold": 0.1, "better_than_chance": False}
    result = Extractor(write_model(tmp_path / "model", health=health)).assess(filled(5, 0))
    assert (result.score, result.flagged) == (0.5, None)
    assert "better than chance" in result.reason


def test_nan_is_refused(extractor, filled):
    with pytest.raises(PrivsdkError, match="not rows of 896 numbers"):
        extractor.assess(filled(5, np.nan))


def test_vectors_made_without_speech_detection_get_a_warning(tiny, extractor):
    assert "detection was off" in extractor.assess(Extractor(tiny, vad="off").extract(HELLO_FILE)).warnings[0]


def test_the_command_gives_the_same_score_and_says_what_it_is_not(extract, privsdk, tiny, extractor):
    extract(HELLO_FILE)
    text, as_json = (privsdk("assess", "hello.npz", "--model", tiny, *more).out for more in ([], ["--json"]))
    assert json.loads(as_json)["score"] == extractor.assess(extractor.extract(HELLO_FILE)).score
    assert "loudness score 0.50, not flagged" in text
    assert all("not a diagnosis" in output and "unvalidated" in output for output in (text, as_json))


def test_the_command_says_how_much_speech_it_needs(extract, privsdk, tmp_path):
    strict = write_model(tmp_path / "model", health={"condition": "c", "min_windows": 99, "threshold": 0.5})
    extract(HELLO_FILE)
    result = privsdk("assess", "hello.npz", "--model", strict)
    assert (result.status, "too little speech: 24 windows, and tiny-1 needs 99" in result.out) == (0, True)


@pytest.mark.parametrize("change", [{"id": "tiny-2"}, {"extractor": extractor_graph(gain=2)}])
def test_vectors_of_another_model_are_refused(extract, privsdk, tmp_path, change):
    extract(HELLO_FILE)
    other = write_model(tmp_path / "other", **change)
    assert privsdk("assess", "hello.npz", "--model", other).refused("hello.npz", "made by the model tiny-1")


@pytest.mark.parametrize(("path", "cause"), [(__file__, "holds no audio"), ("gone.npz", "No such file")])
def test_what_is_no_feature_file_or_recording_gets_one_line(privsdk, tiny, path, cause):
    assert privsdk("assess", path, "--model", tiny).refused(cause)


def test_a_folder_gives_one_table_and_a_bad_file_stops_no_other(extract, privsdk, tiny, tmp_path):
    encode(tmp_path / "in/a.wav", HELLO)
    encode(tmp_path / "in/later/quiet.wav", 0 * HELLO)
    extract("in", "-o", "out")
    (tmp_path / "out/manifest.csv").write_text("path,speaker\n")
    result = privsdk("assess", "out", "--model", tiny)
    lines = [" ".join(line.split()) for line in result.out.splitlines()]
    assert (result.status, lines[1]) == (0, f"{Path('out/a.npz')} 0.50 no 24 tiny-1")
    assert "quiet.npz - - 0 tiny-1 too little speech" in lines[2]
    assert lines[3] == "2 files: 1 scored, 1 with too little speech, 0 failed"
    assert result.out.count("not a diagnosis") == 1

    (tmp_path / "out/0.npz").write_bytes((tmp_path / "out/a.npz").read_bytes()[:999])
    result = privsdk("assess", "out", "--model", tiny)
    assert result.refused("0.npz", "damaged") and "1 scored, 1 with too little speech, 1 failed" in result.out


def test_a_recording_gets_the_score_of_its_feature_file(extract, privsdk, tiny):
    extract(HELLO_FILE)
    stored, heard = (
        privsdk("assess", path, "--model", tiny, "--json").out for path in ("hello.npz", HELLO_FILE)
    )
    assert json.loads(heard) == json.loads(stored)


def test_recordings_beside_feature_files_are_not_scored_twice(extract, privsdk, tiny, tmp_path):
    encode(tmp_path / "in/a.wav", HELLO)
    assert "1 file: 1 scored" in privsdk("assess", "in", "--model", tiny).out
    extract("in", "-o", "in")
    result = privsdk("assess", "in", "--model", tiny)
    assert "a.npz" in result.out and "1 file: 1 scored" in result.out
    assert "1 recording beside feature files" in result.err


def test_several_files_give_a_line_of_json_each(extract, privsdk, tiny):
    extract(HELLO_FILE)
    alone = json.loads(privsdk("assess", "hello.npz", "--model", tiny, "--json").out)
    result = privsdk("assess", "hello.npz", "gone.npz", "--model", tiny, "--json")
    first, second = map(json.loads, result.out.splitlines())
    assert "file" not in alone and first == {"file": "hello.npz", **alone}
    assert (result.status, second["file"], "No such file" in second["error"]) == (1, "gone.npz", True)
