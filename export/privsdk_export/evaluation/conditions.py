"""The ways in which a recording is changed before its features are made."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import signal

from privsdk._core import SAMPLE_RATE
from privsdk_export.data.acoustics import convolve
from privsdk_export.data.degrade import add_noise, through_codec

CLEAN = "clean"
ELSEWHERE = "elsewhere"
HALVES = ("first half", "second half")
_TWELVE_DB = 10 ** (12 / 20)
_ROOMS = 24


@dataclass(frozen=True)
class Degradation:
    description: str
    apply: Callable[[np.ndarray, Callable[[], np.ndarray]], np.ndarray]
    """Takes the samples, and a function that fetches a noise if one is needed."""


def _with_noise(samples: np.ndarray, noise: np.ndarray) -> np.ndarray:
    # Many clips of noise are mostly silence, so the loudest moment goes to the middle of the speech.
    return add_noise(samples, np.roll(noise, len(samples) // 2 - np.abs(noise).argmax()), snr_db=20)


@cache
def _room(number: int) -> np.ndarray:
    """Return the echoes of a living room, 15 to 35 cm from the mouth. Training draws its rooms otherwise."""
    import pyroomacoustics

    random = np.random.default_rng(number)
    size = random.uniform([3, 3, 2.3], [6, 5, 3])
    absorption, order = pyroomacoustics.inverse_sabine(random.uniform(0.3, 0.5), size)
    room = pyroomacoustics.ShoeBox(
        size, SAMPLE_RATE, materials=pyroomacoustics.Material(absorption), max_order=order
    )
    mouth = size * random.uniform(0.35, 0.65, 3)
    room.add_source(mouth)
    room.add_microphone(mouth + np.array([random.uniform(0.15, 0.35), 0, -0.05]))
    room.compute_rir()
    return room.rir[0][0]


def _elsewhere(samples: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """A room, a microphone with a bass cut and a resonance, and a sound over an equally loud fan."""
    random = np.random.default_rng(zlib.crc32(samples.tobytes()))
    heard = convolve(samples, _room(int(random.integers(_ROOMS))))
    heard = signal.lfilter(*signal.butter(2, random.uniform(100, 200), "highpass", fs=SAMPLE_RATE), heard)
    resonance = signal.iirpeak(random.uniform(1500, 5000), 1.5, SAMPLE_RATE)
    heard += random.uniform(0, 1.5) * signal.lfilter(*resonance, heard)
    fan = signal.lfilter([1], [1, -0.9], random.normal(size=len(heard)))
    heard = add_noise(heard, add_noise(fan, noise, snr_db=0), snr_db=25)
    return 0.7 * heard / max(np.abs(heard).max(), 1e-9)


DEGRADATIONS = {
    "opus": Degradation("Opus", lambda samples, _: through_codec(samples, "opus")),
    "aac": Degradation("AAC", lambda samples, _: through_codec(samples, "aac")),
    "noise": Degradation("noise at 20 dB", lambda samples, noise: _with_noise(samples, noise())),
    "quieter": Degradation("-12 dB of gain", lambda samples, _: samples / _TWELVE_DB),
    "louder": Degradation("+12 dB of gain", lambda samples, _: samples * _TWELVE_DB),
    "clipped": Degradation("+12 dB with clipping", lambda samples, _: np.clip(samples * _TWELVE_DB, -1, 1)),
    ELSEWHERE: Degradation(
        "another room and microphone", lambda samples, noise: _elsewhere(samples, noise())
    ),
}
