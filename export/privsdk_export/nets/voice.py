"""A front end of voice-quality measures."""

import math
from itertools import pairwise

import torch
from torch import Tensor

from privsdk._windows import SAMPLE_RATE
from privsdk_export.nets.spectra import FrontEnd, cosines


class Voice(FrontEnd):
    """Measures of a whole window, from 40 ms frames, which resolve harmonics.

    The first 17 say how cleanly the voice repeats, and the next 48 how fast each mel band moves. A
    microphone or a vocal tract changes these far less than the last 12, the bands' mean levels.
    """

    channels = 77
    frames = 1
    frame_samples = 640

    # Bins are 25 Hz wide. Pitch is found below 3.6 kHz, which a telephone also carries.
    _BAND_EDGES = (3, 24, 48, 88, 144, 240)
    _PITCH_BINS = 144
    _SHORTEST_PERIOD, _LONGEST_PERIOD = 36, 250
    _ENVELOPE_KNOTS, _BINS_PER_KNOT = 21, 12
    # Movement below this share of the mean power is mostly background noise.
    _MOVEMENT_FLOOR = 0.2

    def describe(self, power: Tensor) -> Tensor:
        periodicity, pitch, harmonic_share = self._periodicity(power[..., : self._BAND_EDGES[-1]])
        loudness = torch.log(power.mean(dim=2, keepdim=True))
        voiced = torch.sigmoid(10 * (harmonic_share - 0.5)) * torch.sigmoid(2 * (loudness + 2.5))
        voiced_twice = voiced[:, 1:] * voiced[:, :-1]
        levels = torch.log(power @ self.mel_bands(12, 60, 7600) + self._MOVEMENT_FLOOR)
        measures = [
            _weighted_mean(torch.cat([periodicity, pitch, torch.ones_like(pitch)], dim=2), voiced),
            _weighted_mean(_change(pitch).abs().clamp(max=0.2), voiced_twice),
            _mean(voiced),
            _mean(_change(voiced).abs()),
            _mean(_change(levels).abs()),
            _mean(_change(levels, 2).abs()),
            _mean(_change(_change(levels)).abs()),
            _mean(_change(levels, 7)),
            _mean(levels),
        ]
        return torch.cat(measures, dim=2)

    def _periodicity(self, power: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return each frame's 12 measures of periodicity, log pitch, and harmonic share of power."""
        bins = self.counting[: self._BAND_EDGES[-1]]
        periods = self.counting[self._SHORTEST_PERIOD : self._LONGEST_PERIOD]
        combs = cosines(bins, periods, self.frame_samples)
        edges = self._BAND_EDGES
        bands = torch.stack([((bins >= low) & (bins < high)).float() for low, high in pairwise(edges)], dim=1)
        pitch_band = bands[:, :-1].sum(dim=1)
        knots = (
            1 - (bins[:, None] / self._BINS_PER_KNOT - self.counting[: self._ENVELOPE_KNOTS]).abs()
        ).relu()

        log_power = torch.log(power)
        ripple = log_power - log_power @ (knots / knots.sum(dim=0)) @ knots.T
        magnitude = power.sqrt() * pitch_band
        magnitude = magnitude / magnitude.sum(dim=2, keepdim=True)
        # The cepstrum and the autocorrelation vote on the period. A soft choice is alike on all platforms.
        evidence = ripple * (40 * pitch_band / pitch_band.sum()) + 20 * magnitude
        choice = torch.softmax(evidence[..., : self._PITCH_BINS] @ combs[: self._PITCH_BINS], dim=2)
        comb = choice @ combs.T

        band_power = power @ bands
        harmonic_power = (
            (power * comb) @ bands / (choice @ _hann_autocorrelation(periods / self.frame_samples))
        )
        harmonic_share = _sum(harmonic_power[..., :-1]) / _sum(band_power[..., :-1])
        cepstral_peaks = (ripple * comb) @ (bands / bands.sum(dim=0))
        measures = [cepstral_peaks, harmonic_power / band_power, harmonic_share, _sum(magnitude * comb)]
        pitch = choice @ torch.log(SAMPLE_RATE / 165 / periods)[:, None]
        return torch.cat(measures, dim=2), pitch, harmonic_share


def _hann_autocorrelation(lags: Tensor) -> Tensor:
    """Return `[lags, 1]`: what the taper leaves of a perfect repeat, for lags given as shares of a frame."""
    angles = 2 * math.pi * lags
    return ((1 - lags) * (2 + torch.cos(angles)) / 3 + torch.sin(angles) / (2 * math.pi))[:, None]


def _change(values: Tensor, frames: int = 1) -> Tensor:
    return values[:, frames:] - values[:, :-frames]


def _mean(values: Tensor) -> Tensor:
    return values.mean(dim=1, keepdim=True)


def _sum(values: Tensor) -> Tensor:
    return values.sum(dim=2, keepdim=True)


def _weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Average over frames. The result fades to 0 where almost no frame has weight."""
    return (values * weights).sum(dim=1, keepdim=True) / (weights.sum(dim=1, keepdim=True) + 0.3)
