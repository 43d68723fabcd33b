"""A baseline of the first measures goes on with their own numbers, in a program that names no measures."""

import gc
import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest

from privsdk import Baseline, MeasureStream, PrivsdkError, Trend, measure
from privsdk._change import remeasuring
from privsdk._core import BUNDLED, load_measures

from ..sounds import HELLO, RATE, encode, hello_at

FIRST = "measures-1"


@pytest.fixture
def old(tmp_path):
    baseline = Baseline(3)
    for gain in (1, 0.9, 0.8):
        baseline.add(measure(HELLO * gain, RATE, measures=FIRST))
    baseline.save(tmp_path / "old.json")
    return Baseline.load(tmp_path / "old.json")


def is_same(baseline, session, *audio):
    found, own = baseline.compare(session), baseline.compare(measure(*audio, measures=FIRST))
    return (found.values, found.distance) == (own.values, own.distance)


@pytest.mark.parametrize(("channels", "room_seconds"), [(1, 10), (2, 10), (2, 100), (1, 2), (2, 2)])
def test_a_stream_gives_the_first_measures_own_numbers(old, channels, room_seconds, monkeypatch):
    monkeypatch.setattr(remeasuring, "MAX_STREAM_SECONDS", room_seconds)
    samples = hello_at(48_000)
    samples = np.stack([samples, np.roll(samples, 7)], axis=1)[:, :channels]
    stream, buffer = MeasureStream(48_000), np.empty((960, channels), np.float32)
    for start in range(0, len(samples), 960):
        part = buffer[: len(samples[start : start + 960])]
        part[:] = samples[start : start + 960]
        stream.push(part)
    assert stream.flush().measures_id != FIRST == old.measures_id
    assert is_same(old, stream.flush(), samples, 48_000)


def test_a_filling_baseline_takes_a_recording_that_was_deleted_and_a_new_one_gets_the_newest(tmp_path):
    session, new, old = measure(encode(tmp_path / "a.wav", HELLO)), Baseline(), Baseline()
    own = measure(tmp_path / "a.wav", measures=FIRST)
    (tmp_path / "a.wav").unlink()
    assert old.add(own) and old.add(session) and new.add(session)
    assert old._stored.rows[0] == old._stored.rows[1] and new.measures_id == load_measures().card.id


def test_only_the_latest_samples_are_kept_and_then_an_unchanged_file_serves(old, tmp_path, monkeypatch):
    monkeypatch.setattr(remeasuring, "MAX_SECONDS", 1.5 * len(HELLO) / RATE)
    same, changed = (measure(encode(tmp_path / name, HELLO)) for name in ("same.wav", "changed.wav"))
    earlier, latest = measure(HELLO, RATE), measure(HELLO, RATE)
    encode(tmp_path / "changed.wav", HELLO[::-1])
    assert is_same(old, latest, HELLO, RATE) and is_same(old, same, tmp_path / "same.wav")
    for gone in (earlier, changed):
        with pytest.raises(PrivsdkError, match=r"measures=baseline\.measures_id"):
            old.compare(gone)


def test_several_channels_are_mixed_before_anything_is_dropped(old, monkeypatch):
    monkeypatch.setattr(remeasuring, "MAX_SECONDS", 3.5 * len(HELLO) / RATE)
    stereo = np.stack([HELLO, np.roll(HELLO, 3)], axis=1)
    assert all(is_same(old, session, stereo, RATE) for session in [measure(stereo, RATE) for _ in range(3)])


def test_no_copy_or_pinned_session_holds_samples_and_they_go_with_their_session(old):
    gc.collect()
    before = len(remeasuring._latest)
    session, pinned = measure(HELLO, RATE), measure(HELLO, RATE, measures=load_measures().card.id)
    assert len(remeasuring._latest) == before + 1 and len(pickle.dumps(session)) < 4000
    for other in (pinned, replace(session), pickle.loads(pickle.dumps(session))):
        with pytest.raises(PrivsdkError, match="cannot be measured again"):
            old.compare(other)
    del session
    assert len(remeasuring._latest) == before


@pytest.mark.parametrize("measures_id", [FIRST, load_measures().card.id])
def test_a_trend_tells_the_card_by_a_changes_names(measures_id):
    trend = Trend()
    trend.add(dict.fromkeys(load_measures(measures_id).card.names, 0.0))
    assert trend._card.id == measures_id


def test_measures_from_a_folder_are_never_taken_for_the_bundled_ones(old, tmp_path):
    card = shutil.copytree(BUNDLED / FIRST, tmp_path / "own") / "measures.json"
    assert measure(HELLO, RATE, measures=card.parent).measures_id == FIRST
    card.write_text(card.read_text("utf-8").replace(load_measures(FIRST).card.hash, "0" * 64), "utf-8")
    session = measure(HELLO, RATE, measures=card.parent)
    assert session.measures_id == f"{FIRST}@000000000000" and Baseline().add(session)
    with pytest.raises(PrivsdkError, match="this baseline is of measures-1"):
        old.compare(session)
    with pytest.raises(PrivsdkError, match="give one of: measures-1"):
        measure(HELLO, RATE, measures="measures-0")
