"""Vocal tremor: a regular shake in the pitch or the loudness of a held vowel."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from privsdk_export.nets.measures.spectrum import DECIBELS, HOP_SECONDS, before, most_near
from privsdk_export.nets.measures.sums import TREMOR_LAGS

_SLOWEST_HZ, _FASTEST_HZ, _STEP_HZ = 2.5, 14, 0.05
# Cycle-to-cycle noise reaches over so many frames.
_NOISY_LAGS = 3
# In natural logarithms. A greater step between frames is a break, and no shake.
_MAX_PITCH_STEP, _MAX_AMPLITUDE_STEP = 0.15, 0.6
_EDGE_FRAMES = 5
# The standard deviation of the window under which the level is taken.
_LEVEL_WINDOW_SECONDS = 0.0068


class Tremor(NamedTuple):
    """Each `[2]`: of the pitch, and of the amplitude."""

    hertz: Tensor
    percent: Tensor
    regularity: Tensor
    """The share of the movement that is at this rate."""


def tremor_sums(pitch_hz: Tensor, level_db: Tensor) -> Tensor:
    """Return the products of each step with those after it: of pitch, of amplitude, and their counts."""
    voiced = (pitch_hz > 0).float()
    contours = torch.stack([pitch_hz.clamp(min=1).log(), level_db / (2 * DECIBELS)])
    steps = contours - before(contours)
    # The rise and the fall at a vowel's ends would pass for a slow shake.
    silent = 1 - most_near(voiced, 2)
    is_held = (
        voiced * before(voiced) * (1 - most_near(functional.pad(silent, (1, 1), value=1), _EDGE_FRAMES)[1:-1])
    )
    is_held = is_held * ((steps[0].abs() < _MAX_PITCH_STEP) & (steps[1].abs() < _MAX_AMPLITUDE_STEP)).float()
    rows = torch.cat([steps * is_held, is_held[None]])
    places = (torch.ones_like(voiced).cumsum(0).long() - 1)[:, None] + torch.arange(TREMOR_LAGS)
    return (rows[:, None] @ functional.pad(rows, (0, TREMOR_LAGS))[:, places]).flatten()


def summarise_tremor(sums: Tensor) -> Tremor:
    """Find the strongest line in each spectrum, and the size of a sine that gives the same products."""
    products, counts = sums.reshape(3, TREMOR_LAGS).split([2, 1])
    covariance, lags = products / counts.clamp(min=1), torch.arange(TREMOR_LAGS).float()
    hertz = _SLOWEST_HZ + _STEP_HZ * (torch.ones(round((_FASTEST_HZ - _SLOWEST_HZ) / _STEP_HZ)).cumsum(0) - 1)
    turns = 2 * math.pi * HOP_SECONDS * hertz
    weights, waves = (lags >= _NOISY_LAGS) * (1 - lags / (TREMOR_LAGS + 4)), torch.cos(lags[:, None] * turns)
    # A steady glide adds the same to every lag.
    waves = waves - weights @ waves / weights.sum()
    fit, size = (covariance * weights) @ waves, weights @ (waves * waves)
    best = (fit / size.sqrt()).argmax(dim=1)
    power = (fit / size).gather(1, best[:, None])[:, 0].relu()
    smoothing = torch.exp(
        -((2 * math.pi * hertz[best] * torch.tensor([0.004, _LEVEL_WINDOW_SECONDS])) ** 2) / 2
    )
    percent = 100 * (2 * power).sqrt() / (2 * torch.sin(turns[best] / 2) * smoothing)
    return Tremor(hertz[best], percent, power / (covariance[:, 0] + 1e-12))
