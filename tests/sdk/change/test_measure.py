import subprocess
import sys
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
import soxr

from privsdk import MeasureStream, PrivsdkError, measure

from ..sounds import HELLO, HELLO_FILE, RATE, encode, hello_at, noise, vowel
from .voices import SOUNDS, hello, pulses, silence


def test_speech_has_its_measures_and_says_why_it_lacks_the_others():
    session = measure(HELLO_FILE)
    assert session.reason is None
    assert 90 < session.values["pitch"] < 110
    assert 3 < session.values["speech_rate"] <= session.values["articulation_rate"] < 6.5
    assert session.absent["jitter"] == session.absent["syllable_rate"] == "not measured in this task"
    assert {*session.absent.values()} == {"not measured in this task"}
    assert {name for name, value in session.values.items() if value is None} == set(session.absent)
    assert session.values == hello().values


@pytest.mark.parametrize("pitch", [70, 100, 137, 220, 330, 520])
def test_a_vowel_has_its_pitch_and_its_length(pitch):
    values = measure(np.concatenate([silence(1), vowel(3, pitch), silence(1)]), RATE, task="vowel").values
    assert values["pitch"] == pytest.approx(pitch, rel=0.005)
    assert values["phonation_time"] == pytest.approx(3, abs=0.08)
    assert values["pitch_spread"] < 0.1 and values["jitter"] < 0.05 and values["shimmer"] < 0.5
    assert values["speech_rate"] is values["pause_share"] is None


@pytest.mark.parametrize(("jitter", "shimmer"), [(0.005, 0.08), (0.015, 0.02)])
def test_jitter_and_shimmer_are_those_of_the_cycles(jitter, shimmer):
    random = np.random.default_rng(0)
    periods, amplitudes = 130 * random.normal(1, jitter / 1.13, 700), random.normal(1, shimmer / 1.13, 700)
    values = measure(pulses(periods, amplitudes), RATE, task="vowel").values
    assert values["jitter"] == pytest.approx(100 * np.abs(np.diff(periods)).mean() / 130, rel=0.15)
    assert values["shimmer"] == pytest.approx(100 * np.abs(np.diff(amplitudes)).mean(), rel=0.2)


@pytest.mark.parametrize("ratio_db", [5, 15, 25])
def test_the_harmonics_to_noise_ratio_is_that_of_the_mixture(ratio_db):
    clean = vowel(3)
    values = measure(clean + noise(3, clean.std() / 10 ** (ratio_db / 20)), RATE, task="vowel").values
    assert values["hnr"] == pytest.approx(ratio_db, abs=1.5)


def test_phonation_time_is_the_longest_breath_across_blocks_and_hum_is_none():
    hum = 0.003 * np.sin(2 * np.pi * 100 * np.arange(12 * RATE) / RATE)
    parts = [hum, vowel(2, 150), silence(1), vowel(23, 150), hum, hum]
    values = measure(np.concatenate(parts), RATE, task="vowel").values
    assert values["phonation_time"] == pytest.approx(23, abs=0.15)
    assert values["pitch"] == pytest.approx(150, rel=0.005)


def test_pauses_count_between_speech_and_not_around_it():
    def timing(*parts):
        session = measure(np.concatenate(parts), RATE)
        share = session.values["pause_share"]
        return session.seconds_speech * share / (1 - share), session.values["articulation_rate"]

    tight, rate = timing(HELLO, HELLO, HELLO, HELLO)
    # The long pause lies across the end of the first block.
    loose, same_rate = timing(silence(3), HELLO, silence(4), HELLO, HELLO, HELLO, silence(6))
    assert loose - tight == pytest.approx(4, abs=0.4)
    assert same_rate == pytest.approx(rate, rel=0.06)


def test_faster_and_higher_speech_reads_so():
    faster = measure(soxr.resample(HELLO, RATE, RATE / 1.2), RATE).values
    assert faster["pitch"] / hello().values["pitch"] == pytest.approx(1.2, abs=0.02)
    assert faster["speech_rate"] / hello().values["speech_rate"] == pytest.approx(1.2, abs=0.1)


@pytest.mark.parametrize("task", ["speech", "vowel"])
@pytest.mark.parametrize(("gain", "offset"), [(0.001, 0), (3, 0), (-1, 0), (0.5, 0.3)])
def test_gain_and_offset_move_nothing(task, gain, offset):
    samples = HELLO if task == "speech" else vowel(2) + noise(2, 0.01)
    plain, changed = measure(samples, RATE, task=task), measure(gain * samples + offset, RATE, task=task)
    assert changed.absent == plain.absent
    assert all(
        changed.values[name] == pytest.approx(value, 0.01, 0.01)
        for name, value in plain.values.items()
        if value
    )


@pytest.mark.parametrize(
    ("samples", "reason"),
    [
        (silence(0), "too short"),
        (HELLO[4000:8000], "too short"),
        (silence(3), "no signal"),
        (silence(25) + 0.2, "no signal"),
        (noise(3, 0.1), "no speech"),
    ],
)
@pytest.mark.parametrize("task", ["speech", "vowel"])
def test_without_speech_there_is_a_reason_and_no_number(samples, reason, task):
    session = measure(samples, RATE, task=task)
    assert session.reason == reason
    assert {*session.values.values(), *session.conditions.values()} == {None}


def test_one_second_is_enough():
    assert measure(HELLO[RATE : 2 * RATE + 1600], RATE).reason is None


def test_the_conditions_are_reported():
    clean = hello().conditions
    assert clean["snr"] > 30 and clean["band_high"] > 6500 and clean["clipping"] < 0.001
    assert (
        measure(HELLO + noise(len(HELLO) / RATE + 1, HELLO.std() / 3)[: len(HELLO)], RATE).conditions["snr"]
        < 17
    )
    assert measure(hello_at(8000), 8000).conditions["band_high"] == pytest.approx(4000, abs=600)
    assert measure(HELLO.clip(-0.1, 0.1), RATE).conditions["clipping"] > 0.05


@pytest.mark.parametrize("seed", range(3))
def test_the_chunk_size_never_changes_the_result(seed):
    random, samples = np.random.default_rng(seed), np.tile(hello_at(44_100), 6)
    task = ["speech", "vowel", "syllables"][seed]
    samples = samples if task == "speech" else soxr.resample(np.tile(SOUNDS[task], 6), RATE, 44_100)
    stream, buffer = MeasureStream(44_100, task=task), np.empty_like(samples)
    for start, end in pairwise([0, *sorted(random.integers(len(samples), size=5**seed * 3)), len(samples)]):
        buffer[: end - start] = samples[start:end]
        stream.push(buffer[: end - start])
    assert stream.flush() == stream.flush() == measure(samples, 44_100, task=task)
    assert stream.flush().reason is None
    with pytest.raises(PrivsdkError, match="flushed"):
        stream.push(samples)


def test_a_stream_keeps_no_more_as_it_grows():
    stream = MeasureStream(RATE)
    tracemalloc.start()
    for _ in range(60):
        stream.push(HELLO)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60 * HELLO.nbytes / 3
    assert stream.flush().values["pitch"] == pytest.approx(hello().values["pitch"], rel=0.01)


def test_a_channel_can_be_chosen(tmp_path):
    both = np.column_stack([vowel(2, 110), vowel(2, 190)])
    for session in (
        measure(encode(tmp_path / "two.wav", both), task="vowel", channel=2),
        measure(both, RATE, task="vowel", channel=2),
    ):
        assert session.values["pitch"] == pytest.approx(190, abs=1)


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        ([HELLO], {}, "give sample_rate"),
        ([HELLO_FILE, RATE], {}, "leave sample_rate out"),
        ([HELLO, RATE], {"task": "song"}, "reading, speech, vowel"),
        ([HELLO * np.nan, RATE], {}, "NaN"),
        (["gone.wav"], {}, "gone.wav: cannot read"),
    ],
)
def test_a_wrong_call_is_named(arguments, options, cause):
    with pytest.raises(PrivsdkError, match=cause):
        measure(*arguments, **options)


def test_samples_need_neither_torch_nor_the_decoder():
    program = "import sys, numpy, privsdk; privsdk.measure(numpy.ones(9000), 16000); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "onnxruntime" in loaded and not {"torch", "av", "scipy", "parselmouth", "jinja2"} & {*loaded}
