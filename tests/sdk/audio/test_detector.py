import numpy as np
import pytest
import webrtcvad

from privsdk._audio.detector import speech_starts
from privsdk._core.card import Detector
from privsdk._core.windows import HOP_SAMPLES, cut_windows

from ..sounds import HELLO, RATE, noise, vowel


def kept(samples):
    return (speech_starts(samples, Detector()) // HOP_SAMPLES).tolist()


def kept_by_webrtcvad(samples):
    vad = webrtcvad.Vad(2)
    frames = (cut_windows(samples) * 32767).astype(np.int16).reshape(-1, 320)
    votes = np.reshape([vad.is_speech(frame.tobytes(), RATE) for frame in frames], (-1, 10))
    return np.flatnonzero(votes.mean(axis=1) >= 0.5).tolist()


def test_the_decisions_that_released_models_rest_on_do_not_change():
    assert kept(HELLO) == [
        0,
        1,
        2,
        5,
        6,
        7,
        8,
        9,
        10,
        11,
        12,
        13,
        14,
        15,
        16,
        17,
        18,
        19,
        20,
        21,
        22,
        23,
        24,
        25,
    ]


def test_speech_that_webrtcvad_keeps_is_kept():
    expected = kept_by_webrtcvad(HELLO)
    assert len(set(kept(HELLO)) & set(expected)) >= 0.9 * len(expected) > 15


def test_quiet_speech_is_kept_like_loud_speech():
    quiet = HELLO / 1024
    assert len(kept_by_webrtcvad(quiet)) < 5
    assert kept(quiet) == kept(HELLO)


def test_a_constant_offset_does_not_hide_quiet_speech():
    assert len(kept(HELLO / 100 + 0.2)) >= len(kept(HELLO)) - 1


@pytest.mark.parametrize("pitch_hz", [70, 120, 220, 400])
@pytest.mark.parametrize("gain", [1, 0.001])
def test_a_long_sustained_vowel_is_kept(pitch_hz, gain):
    samples = (vowel(10, pitch_hz) + noise(10, 0.02)) * gain
    assert len(kept(samples)) == len(cut_windows(samples))


def hum(hertz):
    return noise(10, 0.0005) + 0.01 * np.sin(2 * np.pi * hertz * np.arange(10 * RATE) / RATE)


@pytest.mark.parametrize(
    "sound",
    [noise(10, 0.001), noise(10, 0.2), np.cumsum(noise(10, 0.0005)), hum(50), hum(120), np.zeros(RATE)],
    ids=["hiss", "roar", "rumble", "mains", "buzz", "zeros"],
)
def test_steady_noise_is_not_speech(sound):
    assert kept(sound) == []


def test_room_tone_before_between_and_after_speech_is_dropped():
    pause = np.zeros(10 * RATE, np.float32)
    clean = np.concatenate([pause, HELLO, pause, HELLO, pause])
    windows = kept(clean + noise(len(clean) / RATE, 0.003))
    speaking = np.flatnonzero(np.abs(cut_windows(clean)).max(axis=1) > 0)
    assert set(windows) <= set(speaking)
    assert len(windows) >= 2 * len(kept(HELLO)) - 4


def test_quiet_speech_is_heard_again_after_a_bang():
    samples = np.concatenate([noise(0.19, 0.5), np.zeros(32 * HOP_SAMPLES), HELLO / 100])
    assert len([window for window in kept(samples) if window >= 33]) >= len(kept(HELLO)) - 1


def test_later_audio_never_changes_a_decision():
    start = HELLO[: 12 * HOP_SAMPLES + 160] / 100
    assert [window for window in kept(np.concatenate([start, HELLO])) if window < 12] == kept(start) != []
