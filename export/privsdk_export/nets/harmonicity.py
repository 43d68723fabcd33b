"""The front end of the named models: how cleanly and how steadily a voice repeats."""

import math
from itertools import pairwise

import torch
from torch import Tensor

from privsdk._core import WINDOW_SAMPLES
from privsdk_export.nets.spectra import POWER_FLOOR, FrontEnd, cosines

# Bins are 25 Hz wide, and end at 3.6 kHz, which a telephone also carries.
_BAND_EDGES = (2, 24, 48, 88, 144)
_BINS = _BAND_EDGES[-1]
_ENVELOPE_KNOTS, _BINS_PER_KNOT = 13, 12
_MEL_BANDS = 20
# In pairs of samples: pitches of 500 to 63 Hz.
_SHORTEST_PERIOD, _LONGEST_PERIOD = 16, 128
# Above that band only levels count, so blocks of 2 ms suffice. Their bins are 500 Hz wide.
_BLOCK_SAMPLES = 32
_HISS_EDGES = (8, 10, 12, 15)
_PARTS = 4
# Below 150 Hz a room rumbles, which hardly hides a voice.
_LOWEST_LEVEL_BIN = 6
_SILENT_POWER = 1e-13


class Harmonicity(FrontEnd):
    """Five frames of 40 ms side by side, so that framing is a reshape and all else is a few products.

    The channels are, in four bands each, the depth of the spectrum's ripple, its fit to the best pitch and
    its likeness to the frame before; then the pitch and its step; and the levels of 4 wide, 20 mel and 3
    high bands, and of each 10 ms.
    """

    channels = 46
    frames = 5
    frame_samples = WINDOW_SAMPLES // frames

    def forward(self, samples: Tensor) -> Tensor:
        return self.with_levels(samples)[0]

    def with_levels(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        """Also return each frame's power in decibels, `[batch, frames]`. The features do not depend on it."""
        centred = samples - samples.mean(dim=1, keepdim=True)
        power, bins = self._spectra(centred), self._bins
        frame_powers = (power @ (bins >= _LOWEST_LEVEL_BIN).float()[:, None])[:, :, 0]
        unit = _BINS / (power @ (bins >= _BAND_EDGES[0]).float()[:, None] + 1e-20).mean(dim=1, keepdim=True)
        power = power * unit + POWER_FLOOR
        bands = torch.cat(
            [_band_means(bins, _BAND_EDGES), self.mel_bands(_MEL_BANDS, 50, 3600)[bins.long()]], dim=1
        )
        hiss = self._hiss(centred) * unit + POWER_FLOOR
        levels = torch.log(torch.cat([power @ bands, hiss], dim=2))
        features = torch.cat([*self._periodicity(power), levels, *self._envelope(centred)], dim=2)
        decibels = torch.log(frame_powers * (2 / self.frame_samples) + _SILENT_POWER) * (10 / math.log(10))
        return features.transpose(1, 2).unsqueeze(2), decibels

    @property
    def _bins(self) -> Tensor:
        """The even bins and then the odd ones, as `_spectra` gives them."""
        return torch.cat([self.counting[0:_BINS:2], self.counting[1:_BINS:2]])

    def _spectra(self, samples: Tensor) -> Tensor:
        """Return `[batch, frames, bins]`. White noise of variance 1 has a power of 1 in each bin.

        The sum of a frame's halves gives its even bins and their difference the odd ones, at half the cost.
        """
        size, times = self.frame_samples, self.counting[: self.frame_samples // 2]
        early, late = (samples.reshape(-1, self.frames, size) * self._hann(size)).split(size // 2, dim=2)
        halves = zip((early + late, early - late), self._bins.split(_BINS // 2), strict=True)
        return torch.cat([_power(half, times, bins, size) for half, bins in halves], dim=2)

    def _hann(self, size: int) -> Tensor:
        return (1 - torch.cos(self.counting[:size] * (2 * math.pi / size))) / math.sqrt(1.5 * size)

    def _periodicity(self, power: Tensor) -> list[Tensor]:
        bins, periods = self._bins, self.counting[_SHORTEST_PERIOD:_LONGEST_PERIOD]
        bands, combs = _band_means(bins, _BAND_EDGES), cosines(bins, periods, self.frame_samples // 2)
        knots = (1 - (bins[:, None] / _BINS_PER_KNOT - self.counting[:_ENVELOPE_KNOTS]).abs()).relu()
        log_power, magnitude = torch.log(power), power.sqrt()
        ripple = log_power - log_power @ (knots / knots.sum(dim=0)) @ knots.T
        # The cepstrum and the autocorrelation both vote. A soft choice is alike on all platforms.
        shares = magnitude / magnitude.sum(dim=2, keepdim=True)
        choice = torch.softmax((ripple + shares * (_BINS / 2)) @ (combs * (40 / _BINS)), dim=2)
        pitch, before = choice @ -torch.log(periods / 48)[:, None], [1, *range(self.frames - 1)]
        return [
            ripple.abs() @ bands,
            (ripple * (choice @ combs.T)) @ bands,
            (ripple * ripple[:, before]) @ bands,
            pitch,
            torch.log((pitch - pitch[:, before]).abs() + 0.01),
        ]

    def _hiss(self, samples: Tensor) -> Tensor:
        bins, blocks = (
            self.counting[_HISS_EDGES[0] - 1 : _HISS_EDGES[-1]],
            self.frame_samples // _BLOCK_SAMPLES,
        )
        times, hann = self.counting[:_BLOCK_SAMPLES], self._hann(_BLOCK_SAMPLES)[:, None]
        power = _power(samples.reshape(-1, _BLOCK_SAMPLES), times, bins, _BLOCK_SAMPLES, hann)
        means = _band_means(bins, _HISS_EDGES).repeat(blocks, 1) / blocks
        return power.reshape(-1, self.frames, blocks * (1 + _HISS_EDGES[-1] - _HISS_EDGES[0])) @ means

    def _envelope(self, samples: Tensor) -> list[Tensor]:
        """Return the level of each 10 ms against the window's, and its mean step."""
        parts = (
            (samples * samples).reshape(-1, self.frames * _PARTS, self.frame_samples // _PARTS).mean(dim=2)
        )
        levels = torch.log(parts / (parts.mean(dim=1, keepdim=True) + 1e-20) + 1e-3)
        levels = levels.reshape(-1, self.frames, _PARTS)
        return [levels, (levels[:, :, 1:] - levels[:, :, :-1]).abs().mean(dim=2, keepdim=True)]


def _power(frames: Tensor, times: Tensor, bins: Tensor, period: int, taper: Tensor | float = 1) -> Tensor:
    real, imaginary = (frames @ (taper * cosines(times, bins, period, phase)) for phase in (0, math.pi / 2))
    return real * real + imaginary * imaginary


def _band_means(bins: Tensor, edges: tuple[int, ...]) -> Tensor:
    bands = [((bins >= low) & (bins < high)).float() / (high - low) for low, high in pairwise(edges)]
    return torch.stack(bands, dim=1)
