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
        # Kept from push to push: fresh memory of this size costs as much as the arithmetic.
        self._scratch = np.empty((2, channels, 0), np.float32)
        self._covariance = np.zeros((channels, channels))
        self._followed = 0

    def push(self, samples: Samples) -> Samples:
        return self._mix_blocks(samples, self._block_frames)

    def flush(self) -> Samples:
        return self._mix_blocks(self._pending[:0], len(self._pending) or 1)

    def frames_until_output(self, frames: int) -> int:
        """Return how many more frames it takes until at least `frames` have come out."""
        return frames + -frames % self._block_frames - len(self._pending)

    def _mix_blocks(self, samples: Samples, block_frames: int) -> Samples:
        held = len(self._pending)
        if not (end := (held + len(samples)) // block_frames * block_frames):
            self._pending = np.concatenate([self._pending, samples])
            return np.empty(0, np.float32)
        if self._scratch.shape[2] < end:
            self._scratch = np.empty((2, samples.shape[1], end + block_frames), np.float32)
        planes = self._scratch[:, :, :end]
        planes[0, :, :held], planes[0, :, held:] = self._pending.T, samples[: end - held].T
        self._pending = samples[end - held :].copy()
        blocks, centred = planes.reshape(2, samples.shape[1], -1, block_frames)
        # einsum, because BLAS would start threads.
        means = np.einsum("cnf->cn", blocks) / np.float32(block_frames)
        return self._mix(blocks, np.subtract(blocks, means[..., None], out=centred)).ravel()

    def _average(self, blocks: Samples, centred: Samples) -> Samples:
        """Take `[channels, blocks, frames]`, and return `[blocks, frames]`."""
        covariances = np.einsum("anf,bnf->nab", centred, centred).astype(np.float64)
        covariances[0] += self._covariance
        self._covariance = covariances.cumsum(axis=0, out=covariances)[-1]
        weights = _polarities(covariances) / len(blocks)
        # The mean of two is rounded only once in single precision too, which is several times as fast.
        weights = weights.astype(np.float32 if len(blocks) == 2 else np.float64)
        return np.einsum("nc,cnf->nf", weights, blocks).astype(np.float32, copy=False)

    def _follow(self, blocks: Samples, centred: Samples) -> Samples:
        followed = []
        for powers in np.einsum("cnf,cnf->nc", centred, centred).tolist():
            if max(powers) > _CLEARLY_LOUDER * powers[self._followed]:
                self._followed = powers.index(max(powers))
            followed.append(self._followed)
        return blocks[followed, np.arange(len(followed))]


def _polarities(covariances: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return `[blocks, channels]` of 1 and -1."""
    signs: NDArray[np.float64] = np.ones(covariances.shape[:2])
    variance_of_mix = covariances[:, 0, 0]
    for channel in range(1, signs.shape[1]):
        variance = covariances[:, channel, channel]
        with_mix = (covariances[:, channel, :channel] * signs[:, :channel]).sum(axis=1)
        signs[with_mix < _OPPOSITE_CORRELATION * np.sqrt(abs(variance_of_mix) * variance), channel] = -1
        variance_of_mix = variance_of_mix + 2 * signs[:, channel] * with_mix + variance
    return signs
