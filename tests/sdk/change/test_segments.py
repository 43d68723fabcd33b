"""A manifest's rows that are parts of one recording."""

import csv
from pathlib import Path

import numpy as np
import pytest

from privsdk import MeasureStream, PrivsdkError, measure
from privsdk._audio import file as audio
from privsdk._tables.manifest import Recording
from privsdk._tables.segments import play_segments

from ..sounds import HELLO, RATE, encode, mux

LONG = np.tile(HELLO, 7)


def listen(audio):
    return MeasureStream(audio.sample_rate)


@pytest.fixture
def measured(privsdk):
    def run(*rows):
        Path("in.csv").write_text("path,start,end\n" + "\n".join(rows))
        privsdk("measure", "in.csv", "-o", "out.csv")
        return list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))

    return run


def test_a_part_gets_the_warning_of_its_file(measured):
    Path("a.mka").write_bytes(mux([HELLO], "matroska", "pcm_s16le", lambda at: 2 * (at > 3)))
    whole, *parts = measured("a.mka,,", "a.mka,0,6", "a.mka,1,", "a.mka,0,2")
    assert "missing in 1 gap" in whole["warnings"]
    assert [part["warnings"] for part in parts] == [whole["warnings"]] * 3


def test_times_past_the_file_are_named(measured):
    encode(Path("a.wav"), HELLO)
    rounded, end, start, huge = measured("a.wav,0,5.4", "a.wav,1,60", "a.wav,1000,4000", "a.wav,0,1e308")
    assert rounded["warnings"] == ""
    assert end["warnings"] == "ends at 5.3 s, before the row's end of 60"
    assert start["reason"].startswith("failed: a.wav: ends at 5.3 s, before the row's start of 1000")
    assert "before the row's end" in huge["warnings"]


def test_a_broken_formula_is_no_blank_time(measured):
    encode(Path("a.wav"), HELLO)
    start, end, blank = measured("a.wav,#VALUE!,3", "a.wav,1,#DIV/0!", "a.wav,NA,")
    assert "start is '#VALUE!'" in start["reason"] and "end is '#DIV/0!'" in end["reason"]
    assert blank["reason"] == ""


def test_a_file_is_opened_once_for_all_its_rows(measured, monkeypatch):
    opened, original = [], audio.AudioFile
    monkeypatch.setattr(
        audio, "AudioFile", lambda path, *rest: opened.append(path.name) or original(path, *rest)
    )
    for name in ("a.wav", "b.wav"):
        encode(Path(name), HELLO)
    rows = measured("a.wav,2,4", "b.wav,0,1", "a.wav,0,3")
    assert ([row["path"] for row in rows], sorted(opened)) == (
        ["a.wav", "b.wav", "a.wav"],
        ["a.wav", "b.wav"],
    )


def test_parts_in_any_order_equal_their_samples_measured_alone(tmp_path):
    path, random = encode(tmp_path / "a.wav", LONG, codec="pcm_f32le"), np.random.default_rng(0)
    spans = [*np.sort(random.integers(len(LONG), size=(5, 2))).tolist(), [2**18, 2**19], [0, len(LONG)]]
    rows = [(Recording(path=path, start=start / RATE, end=end / RATE), listen) for start, end in spans]
    assert play_segments(rows) == [measure(LONG[start:end], RATE) for start, end in spans]


def test_a_bad_part_fails_alone(tmp_path):
    path = encode(tmp_path / "a.wav", [*HELLO, np.nan, *HELLO], codec="pcm_f32le")
    bad, good = play_segments([(Recording(path=path, start=start), listen) for start in (5, 5.3)])
    assert isinstance(bad, PrivsdkError) and good.reason is None
