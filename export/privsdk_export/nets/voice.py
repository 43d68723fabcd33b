"""A front end of voice-quality measures."""

import torch
from torch import Tensor

from privsdk._core import SAMPLE_RATE
from privsdk_export.nets.over_frames import change, mean, weighted_mean
from privsdk_export.nets.periodicity import BINS, FRAME_SAMPLES, Periodicity, harmonic_share, voicing
from privsdk_export.nets.spectra import FrontEnd


class Voice(FrontEnd):
    """Measures of a whole window, from 40 ms frames, which resolve harmonics.

    The first 17 say how cleanly the voice repeats, and the next 48 how fast each mel band moves. A
    microphone or a vocal tract changes these far less than the last 12, the bands' mean levels.
    """

    channels = 77
    frames = 1
    frame_samples = FRAME_SAMPLES

    # Movement below this share of the mean power is mostly background noise.
    _MOVEMENT_FLOOR = 0.2

    def describe(self, power: Tensor) -> Tensor:
        periodicity, pitch, share = self._periodicity(power[..., :BINS])
        voiced = voicing(share, torch.log(power.mean(dim=2, keepdim=True)))
        voiced_twice = voiced[:, 1:] * voiced[:, :-1]
        levels = torch.log(power @ self.mel_bands(12, 60, 7600) + self._MOVEMENT_FLOOR)
        measures = [
            weighted_mean(torch.cat([periodicity, pitch, torch.ones_like(pitch)], dim=2), voiced),
            weighted_mean(change(pitch).abs().clamp(max=0.2), voiced_twice),
            mean(voiced),
            mean(change(voiced).abs()),
            mean(change(levels).abs()),
            mean(change(levels, 2).abs()),
            mean(change(change(levels)).abs()),
            mean(change(levels, 7)),
            mean(levels),
        ]
        return torch.cat(measures, dim=2)

    def _periodicity(self, power: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return each frame's 12 measures of periodicity, log pitch, and harmonic share of power."""
        analysis = Periodicity(self.counting)
        ripple, magnitude = analysis.ripple(power), analysis.magnitude(power)
        choice = analysis.choose_period(ripple, magnitude)
        comb = choice @ analysis.combs.T
        harmonic_power, band_power = analysis.harmonic_power(power, comb, choice), power @ analysis.bands
        share = harmonic_share(harmonic_power, band_power)
        measures = [
            (ripple * comb) @ analysis.band_means,
            harmonic_power / band_power,
            share,
            (magnitude * comb).sum(dim=2, keepdim=True),
        ]
        pitch = choice @ torch.log(SAMPLE_RATE / 165 / analysis.periods)[:, None]
        return torch.cat(measures, dim=2), pitch, share
