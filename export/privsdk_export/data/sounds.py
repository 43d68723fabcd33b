"""Sounds that are not speech, because a corpus of noise holds only a few kinds."""

import numpy as np
import soxr
from scipy import signal

from privsdk._core import SAMPLE_RATE
from privsdk_export.data.augment import coloured_noise

_SECONDS = np.arange(SAMPLE_RATE) / SAMPLE_RATE


def make_sound(random: np.random.Generator) -> np.ndarray:
    """Return one second of a synthetic sound, such as a hiss, a knock or a call, over some background."""
    makers = (_hiss, _rattle, _knocks, _chimes, _hum, _beep, _call, _call)
    sound = makers[random.integers(len(makers))](random)
    if random.random() < 0.6:
        sound = signal.lfilter(
            *signal.iirpeak(_between(200, 4000, random), random.uniform(1, 5), SAMPLE_RATE), sound
        )
    background = coloured_noise(len(sound), random)
    sound = sound / sound.std() + _between(0.003, 1, random) * background / background.std()
    return (0.5 * sound / np.abs(sound).max()).astype(np.float32)


def warp_sound(sound: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return one second of a recorded sound, up to three times as high or as low, and maybe backwards."""
    speed = _between(1 / 3, 3, random)
    start = random.integers(max(1, len(sound) - int(speed * SAMPLE_RATE)))
    warped = soxr.resample(sound[start : start + int(speed * SAMPLE_RATE)], speed * SAMPLE_RATE, SAMPLE_RATE)
    return np.resize(warped[::-1] if random.random() < 1 / 3 else warped, SAMPLE_RATE)


def _between(low: float, high: float, random: np.random.Generator) -> float:
    return float(low * (high / low) ** random.random())


def _wander(random: np.random.Generator) -> np.ndarray:
    knots = random.integers(2, 12)
    return np.interp(_SECONDS, np.linspace(0, 1, knots), random.normal(size=knots))


def _hiss(random: np.random.Generator) -> np.ndarray:
    return coloured_noise(len(_SECONDS), random) * np.exp(random.random() * _wander(random))


def _rattle(random: np.random.Generator) -> np.ndarray:
    return _hiss(random) * np.exp(-random.uniform(1, 8) * (_SECONDS * _between(5, 50, random) % 1))


def _knocks(random: np.random.Generator) -> np.ndarray:
    since = (_SECONDS + random.random()) % random.uniform(0.2, 0.9)
    return _hiss(random) * np.exp(-since / _between(0.003, 0.15, random))


def _chimes(random: np.random.Generator) -> np.ndarray:
    """Something struck that rings: a clock, a cup or a string."""
    count, lowest = random.integers(1, 12), _between(80, 2000, random)
    ratios = np.arange(1, count + 1) if random.random() < 0.4 else np.exp(random.uniform(0, 2, count))
    hertz = (lowest * ratios)[lowest * ratios < SAMPLE_RATE / 2, None]
    since = (_SECONDS + random.random()) % _between(0.1, 0.9, random)
    decays = _between(0.002, 0.3, random) * np.exp(random.normal(0, 0.5, hertz.shape))
    ringing = np.exp(random.normal(size=len(hertz))) @ (
        np.sin(2 * np.pi * hertz * since) * np.exp(-since / decays)
    )
    return ringing + 1e-4 * _hiss(random)


def _hum(random: np.random.Generator) -> np.ndarray:
    """The mains, which are steadier than any voice and mostly lower."""
    harmonics = np.arange(1, random.integers(2, 30))
    phases = (
        2
        * np.pi
        * (random.choice([50, 60]) * _SECONDS * harmonics[:, None] + random.random((len(harmonics), 1)))
    )
    return np.exp(random.normal(size=len(harmonics))) / harmonics ** random.uniform(0.3, 2) @ np.sin(phases)


def _beep(random: np.random.Generator) -> np.ndarray:
    tones = (np.sin(2 * np.pi * _between(100, 5000, random) * _SECONDS) for _ in range(random.integers(1, 3)))
    return sum(tones, np.zeros(len(_SECONDS)))


def _call(random: np.random.Generator) -> np.ndarray:
    """A harmonic sound above the pitch of adult speech, such as an alarm or an animal."""
    pitch = _between(370, random.choice([700, 2000]), random) * np.exp(
        _between(0.003, 0.15, random) * _wander(random)
    )
    pitch *= 1 + _between(0.002, 0.15, random) * np.repeat(random.normal(size=len(pitch) // 16), 16)
    phase = 2 * np.pi * np.cumsum(pitch) / SAMPLE_RATE
    harmonics = np.arange(1, max(2, SAMPLE_RATE / 2.2 // pitch.mean()))
    amplitudes = np.exp(random.normal(size=len(harmonics))) / harmonics ** random.uniform(-0.3, 1.7)
    return amplitudes @ np.sin(harmonics[:, None] * phase) * np.exp(random.random() * _wander(random))
