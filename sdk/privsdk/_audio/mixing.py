"""Several channels to one, in blocks of a fixed size, so that the chunk size never changes the result."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from privsdk._core.windows import Samples

Channels = Literal["mean", "louder"]

_OPPOSITE_CORRELATION = -0.5
_CLEARLY_LOUDER = 10**0.6
"""6 dB, as a ratio of variances."""


class Mixer:
    """`mean` averages the channels, after inverting any that has so far tended to cancel those before it.

    `louder` follows one channel, since two microphones a few centimetres apart cancel parts of the spectrum.
    """

    def __init__(self, kind: Channels, channels: int, block_frames: int) -> None:
        self._mix = {"mean": self._average, "louder": self._follow}[kind]
        self._block_frames = block_frames
        self._pending = np.empty((0, channels), np.float32)
        self._covariance = np.zeros((channels, channels))
        self._followed = 0

    def push(self, samples: Samples) -> Samples:
        pending = np.concatenate([self._pending, samples])
        size = self._block_frames
        end = len(pending) // size * size
        self._pending = pending[end:].copy()
        blocks = [self._mix(pending[start : start + size]) for start in range(0, end, size)]
        return np.concatenate(blocks) if blocks else np.empty(0, np.float32)

    def flush(self) -> Samples:
        return self._mix(self._pending) if len(self._pending) else np.empty(0, np.float32)

    def _average(self, block: Samples) -> Samples:
        channels = np.array(block.T, np.float64, order="C")
        centred = channels - channels.mean(axis=1, keepdims=True)
        # einsum, because BLAS would start threads.
        self._covariance += np.einsum("af,bf->ab", centred, centred)
        weights = _polarities(self._covariance) / len(channels)
        return np.einsum("c,cf->f", weights, channels).astype(np.float32)

    def _follow(self, block: Samples) -> Samples:
        centred = np.array(block.T, np.float64, order="C")
        centred -= centred.mean(axis=1, keepdims=True)
        powers = np.einsum("cf,cf->c", centred, centred)
        if powers.max() > _CLEARLY_LOUDER * powers[self._followed]:
            self._followed = int(powers.argmax())
        return block[:, self._followed]


def _polarities(covariance: NDArray[np.float64]) -> NDArray[np.float64]:
    signs = np.zeros(len(covariance))
    for channel, row in enumerate(covariance):
        spread = np.sqrt(abs(signs @ covariance @ signs) * row[channel])
        signs[channel] = -1 if row @ signs < _OPPOSITE_CORRELATION * spread else 1
    return signs
