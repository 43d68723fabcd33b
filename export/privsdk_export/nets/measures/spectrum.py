"""A block of audio as power spectra of 48 ms, every 20 ms. Frames are the last axis throughout."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from privsdk._core import SAMPLE_RATE

HOP_SAMPLES = 320
HOP_SECONDS = HOP_SAMPLES / SAMPLE_RATE
FRAME_SAMPLES = 768
BIN_HZ = SAMPLE_RATE / FRAME_SAMPLES
MARGIN_SAMPLES = 2 * HOP_SAMPLES
"""Zeros on each side of a block, so that no frame and no cycle reaches past it."""
DECIBELS = 10 / math.log(10)
"""Per natural logarithm of power."""

_HEIGHT, _WIDTH = 24, 32
_POWER_FLOOR = 1e-9


class Counted(nn.Module):
    """Its matrices are computed from `counting`, so that the file holds their formulas, not their values."""

    counting: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("counting", torch.arange(FRAME_SAMPLES, dtype=torch.float32))

    def hertz(self, bins: int) -> Tensor:
        return self.counting[:bins] * BIN_HZ


def standardise(samples: Tensor) -> tuple[Tensor, Tensor]:
    """Return the samples with a peak of 1, cut to whole hops, between margins; and the peak that they had."""
    centred = samples - samples.mean()
    peak = centred.abs().max().clamp(min=1e-12)
    padded = functional.pad(centred * (1 / peak), (MARGIN_SAMPLES, MARGIN_SAMPLES))
    return padded[: padded.shape[0] // HOP_SAMPLES * HOP_SAMPLES], peak


def frame_centres(like: Tensor) -> Tensor:
    """Return where in the standardised samples each frame of `like`, `[frames]`, is centred."""
    return torch.ones_like(like).cumsum(0) * HOP_SAMPLES + (MARGIN_SAMPLES - HOP_SAMPLES // 2)


def before(values: Tensor) -> Tensor:
    """Return what the frame before each holds, and 0 for the first."""
    return functional.pad(values[..., :-1], (1, 0))


def after(values: Tensor) -> Tensor:
    return functional.pad(values[..., 1:], (0, 1))


def most_near(values: Tensor, reach: int) -> Tensor:
    """Return the greatest of `[frames]` within so many frames each way."""
    return functional.max_pool1d(values[None, None], 2 * reach + 1, 1, reach)[0, 0]


def mean_near(values: Tensor, reach: int) -> Tensor:
    return functional.avg_pool1d(values[None, None], 2 * reach + 1, 1, reach, count_include_pad=False)[0, 0]


def mean_where(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum(dim=-1, keepdim=True) / (mask.sum() + 1e-9)


class Spectrum(Counted):
    def forward(self, standard: Tensor) -> Tensor:
        """Return `[384, frames]`. As in `FrontEnd`, a frame is a table, transformed down and then along."""
        hops = standard.reshape(-1, HOP_SAMPLES).T
        side = (FRAME_SAMPLES - HOP_SAMPLES) // 2
        frames = torch.cat([hops[-side:, 1:-3], hops[:, 2:-2], hops[:side, 3:-1]])
        hann = 1 - torch.cos((self.counting + 0.5) * (2 * math.pi / FRAME_SAMPLES))

        rows, columns = self.counting[:_HEIGHT], self.counting[:_WIDTH]
        quarter = FRAME_SAMPLES // 4 * self.counting[:2]
        down = _turn(rows[:, None, None] * rows * _WIDTH + quarter[:, None]).reshape(2 * _HEIGHT, _HEIGHT)
        # Row r gives the bins r, r + 24, r + 48 ... Axes: row, part out, bin, part in, column.
        bins = rows[:, None, None, None, None] + _HEIGHT * columns[: _WIDTH // 2, None, None]
        along = _turn(bins * columns + quarter[:, None, None, None] - quarter[:, None])

        table = down @ (frames * hann[:, None]).reshape(_HEIGHT, -1)
        parts = along.reshape(_HEIGHT, _WIDTH, 2 * _WIDTH) @ table.reshape(_HEIGHT, 2 * _WIDTH, -1)
        real, imaginary = (parts * parts).split(_WIDTH // 2, dim=1)
        return (real + imaginary).transpose(0, 1).reshape(FRAME_SAMPLES // 2, -1) + _POWER_FLOOR


def _turn(steps: Tensor) -> Tensor:
    return torch.cos(torch.fmod(steps, FRAME_SAMPLES) * (2 * math.pi / FRAME_SAMPLES))
