"""How cleanly a frame repeats, read from its power spectrum."""

import math
from itertools import pairwise

import torch
from torch import Tensor

from privsdk_export.nets.spectra import cosines

FRAME_SAMPLES = 640
# Bins are 25 Hz wide. Pitch is found below 3.6 kHz, which a telephone also carries.
_BAND_EDGES = (3, 24, 48, 88, 144, 240)
_PITCH_BINS, BINS = _BAND_EDGES[-2:]
_SHORTEST_PERIOD, _LONGEST_PERIOD = 36, 250
_ENVELOPE_KNOTS, _BINS_PER_KNOT = 21, 12


class Periodicity:
    """Matrices made from a front end's `counting`. Each method takes `[batch, frames, BINS]` powers."""

    def __init__(self, counting: Tensor) -> None:
        bins = counting[:BINS]
        self.periods = counting[_SHORTEST_PERIOD:_LONGEST_PERIOD]
        self.combs = cosines(bins, self.periods, FRAME_SAMPLES)
        """`[bins, periods]`: 1 at each period's harmonics, and -1 midway between them."""
        self.bands = torch.stack(
            [((bins >= low) & (bins < high)).float() for low, high in pairwise(_BAND_EDGES)], dim=1
        )
        self.band_means = self.bands / self.bands.sum(dim=0)
        self._pitch_band = self.bands[:, :-1].sum(dim=1)
        self._knots = (1 - (bins[:, None] / _BINS_PER_KNOT - counting[:_ENVELOPE_KNOTS]).abs()).relu()

    def ripple(self, power: Tensor) -> Tensor:
        """Return the log spectrum without its envelope."""
        log_power = torch.log(power)
        return log_power - log_power @ (self._knots / self._knots.sum(dim=0)) @ self._knots.T

    def magnitude(self, power: Tensor) -> Tensor:
        """Return each bin's share of the magnitude in the band where pitch is found."""
        magnitude = power.sqrt() * self._pitch_band
        return magnitude / magnitude.sum(dim=2, keepdim=True)

    def choose_period(self, ripple: Tensor, magnitude: Tensor) -> Tensor:
        """Return a weight for each period. A soft choice is alike on all platforms."""
        # The cepstrum and the autocorrelation both vote.
        evidence = ripple * (40 * self._pitch_band / self._pitch_band.sum()) + 20 * magnitude
        return torch.softmax(evidence[..., :_PITCH_BINS] @ self.combs[:_PITCH_BINS], dim=2)

    def harmonic_power(self, power: Tensor, comb: Tensor, choice: Tensor) -> Tensor:
        """Return the power in each band that repeats at the chosen period."""
        return (power * comb) @ self.bands / (choice @ _hann_autocorrelation(self.periods / FRAME_SAMPLES))


def harmonic_share(harmonic_power: Tensor, band_power: Tensor) -> Tensor:
    return harmonic_power[..., :-1].sum(dim=2, keepdim=True) / band_power[..., :-1].sum(dim=2, keepdim=True)


def _hann_autocorrelation(lags: Tensor) -> Tensor:
    """Return `[lags, 1]`: what the taper leaves of a perfect repeat, for lags given as shares of a frame."""
    angles = 2 * math.pi * lags
    return ((1 - lags) * (2 + torch.cos(angles)) / 3 + torch.sin(angles) / (2 * math.pi))[:, None]
