"""A vowel without its resonances. At a high pitch, one cycle still rings in the next and hides its start."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from privsdk._core import SAMPLE_RATE
from privsdk_export.nets.measures.pitch import cut

_ORDER = 16
# After a pulse the vocal folds are closed for about so long, and the throat rings freely.
_CLOSED_SAMPLES = 32
# Above this frequency and below this share of the power lies noise, which the filter would raise.
_HIGHEST_HZ, _FLOOR = 1800, 1e-4
_TAPS = 2 * _ORDER


def excitation(standard: Tensor, pulses: Tensor, weights: Tensor) -> Tensor:
    """Return the samples through the inverse of the filter that best predicts the ring after each pulse."""
    rings = cut(standard, pulses - _ORDER, torch.arange(_ORDER + _CLOSED_SAMPLES), centred=False)
    products = (rings * weights[:, None]).T @ rings
    places = torch.arange(_CLOSED_SAMPLES)[:, None] + _ORDER - torch.arange(_ORDER + 1)
    covariance = products.flatten()[places[:, :, None] * (_ORDER + _CLOSED_SAMPLES) + places[:, None]].sum(
        dim=0
    )
    covariance = covariance / (covariance[1, 1] + 1e-20) + _FLOOR * _identity(_ORDER + 1)
    inverse = torch.cat([torch.ones(1), -_solve(covariance[1:, 1:], covariance[1:, :1])])
    return _filter(standard, inverse @ _low_pass())


def _identity(size: int) -> Tensor:
    return (torch.arange(size)[:, None] == torch.arange(size)).float()


def _solve(matrix: Tensor, column: Tensor) -> Tensor:
    """Gauss and Jordan's elimination, which a positive definite matrix needs no pivoting for."""
    table = torch.cat([matrix, column], dim=1)
    for step, unit in enumerate(_identity(_ORDER).split(1, dim=1)):
        row = table[step : step + 1]
        table = table - (table[:, step : step + 1] - unit) * (row / row[:, step : step + 1])
    return table[:, _ORDER]


def _low_pass() -> Tensor:
    """Return `[_ORDER + 1, _TAPS + 1]`: a windowed sinc, one place later in each row."""
    steps = torch.arange(_TAPS + 1) - torch.arange(_ORDER + 1)[:, None] - _ORDER / 2 + 1e-4
    window = (0.54 + 0.46 * torch.cos(steps * (2 * math.pi / _ORDER))) * (steps.abs() < _ORDER / 2 + 0.5)
    return torch.sin(steps * (2 * math.pi * _HIGHEST_HZ / SAMPLE_RATE)) / steps * window


def _filter(samples: Tensor, taps: Tensor) -> Tensor:
    """Convolve as one matrix product, and take back the delay of the low-pass filter."""
    rows = functional.pad(samples, (_TAPS - _ORDER // 2, _ORDER // 2)).reshape(-1, _TAPS)
    lags = _TAPS + torch.arange(_TAPS) - torch.arange(2 * _TAPS)[:, None]
    earlier, later = functional.pad(taps, (_TAPS, _TAPS))[lags + _TAPS].split(_TAPS)
    return (rows[:-1] @ earlier + rows[1:] @ later).flatten()
