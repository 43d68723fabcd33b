"""At home and in an ill voice, a number is right, or it is absent with a reason."""

import numpy as np
import pytest
import soxr
from scipy import signal

from privsdk import measure

from ..sounds import HELLO, RATE, noise, vowel
from .voices import SOUNDS, baseline_of, hello, pulses, silence, syllables

TALK = np.tile(HELLO, 2)
SECOND = np.arange(RATE) / RATE
KNOCKS = {
    "click": 0.9 * np.exp(-SECOND * 1500) * np.cos(SECOND * 9000),
    "thump": 0.6 * np.exp(-SECOND * 25) * np.sin(SECOND * 2 * np.pi * 95),
    "beep": 0.5 * (SECOND < 0.4) * np.sin(SECOND * 2 * np.pi * 880),
    "cough": 3 * noise(1, 0.1) * np.exp(-SECOND * 14),
}


def at_home(*parts, background=1e-3):
    samples = np.concatenate([silence(1), *parts, silence(1)])
    return samples + noise(len(samples) / RATE + 1, background, seed=1)[: len(samples)]


def mains(length, hertz):
    turns = 2 * np.pi * hertz * np.arange(length) / RATE
    return sum(np.cos(order * turns + order**2) / order for order in range(1, 7))


def values(samples, task, rate=RATE):
    return measure(samples, rate, task=task).values


def compared(usual, today):
    return baseline_of([measure(usual, RATE, task="reading")] * 7).compare(
        measure(today, RATE, task="reading")
    )


@pytest.mark.parametrize("done", ["speech", "vowel", "syllables"])
@pytest.mark.parametrize("asked", SOUNDS)
def test_only_the_task_that_was_asked_is_usable(asked, done):
    session = measure(at_home(SOUNDS[done]), RATE, task=asked)
    assert session.reason == (None if SOUNDS[asked] is SOUNDS[done] else "wrong task")


def test_a_little_of_a_task_is_too_little():
    assert measure(HELLO[: 2 * RATE], RATE, task="reading").reason == "too little speech"
    assert measure(at_home(vowel(0.55)), RATE, task="vowel").reason == "too little speech"
    assert measure(at_home(syllables([0.3] * 3)), RATE, task="syllables").reason == "too little speech"


@pytest.mark.parametrize("task", SOUNDS)
def test_a_room_without_a_person_is_no_speech(task):
    siren = 0.2 * np.sin(2 * np.pi * np.cumsum(900 + 300 * np.sin(np.arange(4 * RATE) / 2000)) / RATE)
    for sound in (0.01 * mains(6 * RATE, 50), 0.01 * mains(6 * RATE, 60), siren, *KNOCKS.values()):
        assert measure(at_home(sound, sound), RATE, task=task).reason == "no speech"


@pytest.mark.parametrize("knock", KNOCKS)
@pytest.mark.parametrize(
    ("task", "names"),
    [("reading", ["speech_rate", "pause_share", "hnr"]), ("vowel", ["phonation_time", "hnr"])],
)
def test_a_knock_before_or_after_the_voice_is_no_part_of_it(task, names, knock):
    voice = 0.5 * (TALK if task == "reading" else vowel(12))
    plain = values(at_home(silence(2), voice, silence(2)), task)
    knocked = values(at_home(KNOCKS[knock], silence(1), voice, silence(1), KNOCKS[knock]), task)
    assert [knocked[name] for name in names] == pytest.approx(
        [plain[name] for name in names], rel=0.05, abs=0.05
    )


@pytest.mark.parametrize("hertz", [50, 60])
def test_hum_is_not_the_vowel(hertz):
    samples = at_home(silence(5), vowel(3, 205), silence(8))
    found = values(samples + 0.01 * mains(len(samples), hertz), "vowel")
    assert (found["pitch"], found["phonation_time"]) == pytest.approx((205, 3), rel=0.04)


@pytest.mark.parametrize("seconds", [3, 12, 45])
def test_every_pause_of_a_prompted_task_counts(seconds):
    samples = at_home(HELLO, silence(seconds), HELLO)
    session = measure(samples, RATE, task="reading")
    share = session.values["pause_share"]
    assert session.seconds_speech * share / (1 - share) == pytest.approx(seconds + 1.2, abs=0.8)
    assert (measure(samples, RATE, prompted=False).values["pause_share"] < 0.2) == (seconds > 10)


@pytest.mark.parametrize("hertz", [80, 140, 210, 290])
@pytest.mark.parametrize("percent", [0.4, 2, 5])
def test_jitter_follows_a_rough_voice_at_any_pitch(hertz, percent):
    periods = RATE / hertz * np.random.default_rng(hertz).normal(1, percent / 113, 5 * hertz)
    planted = 100 * abs(np.diff(periods)).mean() / periods.mean()
    assert values(pulses(periods), "vowel")["jitter"] == pytest.approx(planted, rel=0.2)


def test_creak_is_voice_without_a_pitch():
    creak, usual = np.full(120, RATE / 40), np.full(390, RATE / 130)
    ending, whole = (
        measure(at_home(pulses(each)), RATE, task="vowel") for each in (np.r_[usual, creak], creak)
    )
    assert (ending.values["phonation_time"], ending.values["pitch"]) == pytest.approx((6, 130), rel=0.04)
    assert whole.values["phonation_time"] == pytest.approx(3, abs=0.2)
    assert whole.absent["pitch"] == whole.absent["jitter"] == "too little voice"


@pytest.mark.parametrize("hertz", [620, 760, 900])
def test_a_very_high_voice_is_not_halved(hertz):
    assert values(pulses(np.full(3 * hertz, RATE / hertz)), "vowel")["pitch"] == pytest.approx(
        hertz, rel=0.01
    )


def test_a_whisper_keeps_its_rate_and_has_no_pitch():
    spectra = signal.stft(TALK, nperseg=400)[2]
    envelope = signal.convolve(abs(spectra) ** 2, np.hanning(13)[:, None], "same").clip(min=0)
    breath = signal.stft(noise(len(TALK) / RATE + 1, 3)[: len(TALK)], nperseg=400)[2]
    session = measure(signal.istft(np.sqrt(envelope) * breath)[1], RATE, task="reading")
    assert session.values["speech_rate"] == pytest.approx(values(TALK, "reading")["speech_rate"], rel=0.15)
    assert session.absent["pitch"] == session.absent["hnr"] == "too little voice"
    assert session.values["hoarseness"] > hello().values["hoarseness"] + 30


def test_a_settling_offset_moves_nothing():
    samples = at_home(vowel(3))
    offset = 0.08 * np.exp(-np.arange(len(samples)) / 4000)
    assert values(samples + offset, "vowel")["cpp"] == pytest.approx(
        values(samples, "vowel")["cpp"], abs=0.15
    )


def test_a_headset_and_a_second_microphone_keep_the_rate():
    fine, rate = soxr.resample(TALK, RATE, 48_000), values(TALK, "reading")["speech_rate"]
    both = np.column_stack([fine, np.roll(fine, 9)])
    assert values(both, "reading", 48_000) == values(fine, "reading", 48_000)
    assert values(soxr.resample(TALK, RATE, 8000), "reading", 8000)["speech_rate"] == pytest.approx(
        rate, rel=0.06
    )


def test_clipping_survives_resampling():
    clipped = (5 * soxr.resample(vowel(3), RATE, 44_100)).clip(-1, 1)
    found = measure(clipped, 44_100, task="vowel").conditions["clipping"]
    assert found == pytest.approx(np.mean(abs(clipped) == 1), rel=0.1)


def test_a_softer_voice_is_told_from_a_louder_room_and_from_gain():
    usual = at_home(TALK, background=0.005)
    softer, noisier, turned_down = (
        compared(usual, today)
        for today in (at_home(TALK / 2.5, background=0.005), at_home(TALK, background=0.0125), usual / 2.5)
    )
    assert softer.values["voice_level"] < -4 and not softer.conditions_changed
    assert abs(noisier.values["voice_level"]) < 1 and noisier.conditions_changed
    assert abs(turned_down.values["voice_level"]) < 0.1 and not turned_down.conditions_changed


def test_a_television_and_noise_suppression_are_changed_conditions():
    usual = at_home(TALK, background=0.003)
    television = np.resize(soxr.resample(HELLO, 1.5, 1), len(usual))
    is_loud = signal.convolve(usual**2, np.ones(480) / 480, "same") > 0.006**2
    for today in (usual + 0.18 * television, usual * np.where(is_loud, 1, 0.05)):
        change = compared(usual, today)
        assert change.conditions_changed and not change.unusual


@pytest.mark.parametrize("rate", range(1, 9))
def test_repeated_syllables_have_their_rate_and_evenness(rate):
    intervals = np.random.default_rng(rate).normal(1, 0.015 * rate, 12 * rate).clip(0.75, 1.3) / rate
    found, between = values(at_home(syllables(intervals)), "syllables"), intervals[:-1]
    assert found["syllable_rate"] == pytest.approx(1 / between.mean(), rel=0.03)
    assert found["syllable_irregularity"] == pytest.approx(between.std() / between.mean(), abs=0.025)


def test_a_breath_between_syllables_is_no_interval():
    found = values(at_home(syllables([0.2] * 15 + [0.9] + [0.2] * 15)), "syllables")
    assert found["syllable_rate"] == pytest.approx(5, rel=0.02) and found["syllable_irregularity"] < 0.04


@pytest.mark.parametrize("hertz", [3.5, 6, 10])
def test_tremor_has_its_rate_and_depth(hertz):
    shake, steady = np.sin(2 * np.pi * hertz * np.arange(900) / 180), np.full(900, RATE / 180)
    in_pitch = values(pulses(steady * (1 + 0.03 * shake)), "vowel")
    in_loudness = values(pulses(steady, 1 + 0.2 * shake), "vowel")
    assert (in_pitch["tremor_rate"], in_pitch["tremor_depth"]) == pytest.approx((hertz, 3), rel=0.1)
    assert (in_loudness["tremor_rate"], in_loudness["tremor_loudness"]) == pytest.approx((hertz, 20), rel=0.1)
    assert in_loudness["tremor_depth"] < 0.3


def test_a_rough_voice_has_no_tremor():
    session = measure(pulses(np.random.default_rng(0).normal(110, 2, 700)), RATE, task="vowel")
    assert session.absent["tremor_rate"] == "no regular tremor" and session.values["tremor_depth"] < 1
