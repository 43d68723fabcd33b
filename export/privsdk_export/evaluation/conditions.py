"""The ways in which a recording is changed before its features are made."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from privsdk_export.data.degrade import add_noise, through_codec

CLEAN = "clean"
HALVES = ("first half", "second half")
_TWELVE_DB = 10 ** (12 / 20)


@dataclass(frozen=True)
class Degradation:
    description: str
    apply: Callable[[np.ndarray, Callable[[], np.ndarray]], np.ndarray]
    """Takes the samples, and a function that fetches a noise if one is needed."""


def _with_noise(samples: np.ndarray, noise: np.ndarray) -> np.ndarray:
    # Many clips of noise are mostly silence, so the loudest moment goes to the middle of the speech.
    return add_noise(samples, np.roll(noise, len(samples) // 2 - np.abs(noise).argmax()), snr_db=20)


DEGRADATIONS = {
    "opus": Degradation("Opus", lambda samples, _: through_codec(samples, "opus")),
    "aac": Degradation("AAC", lambda samples, _: through_codec(samples, "aac")),
    "noise": Degradation("noise at 20 dB", lambda samples, noise: _with_noise(samples, noise())),
    "quieter": Degradation("-12 dB of gain", lambda samples, _: samples / _TWELVE_DB),
    "louder": Degradation("+12 dB of gain", lambda samples, _: samples * _TWELVE_DB),
    "clipped": Degradation("+12 dB with clipping", lambda samples, _: np.clip(samples * _TWELVE_DB, -1, 1)),
}
