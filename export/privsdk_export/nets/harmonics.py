"""A front end that describes only a voice's strongest harmonics."""

import torch
from torch import Tensor

from privsdk_export.nets.over_frames import change, mean, weighted_mean
from privsdk_export.nets.periodicity import BINS, FRAME_SAMPLES, Periodicity, harmonic_share, voicing
from privsdk_export.nets.spectra import FrontEnd

# Shares of the window's mean power per bin. What lies below is mostly the room, the microphone and the codec.
_HARMONIC_FLOOR = 0.5
_LEVEL_FLOOR = 0.02
_QUIETEST_FRAME = -4


class Harmonics(FrontEnd):
    """Seven statistics over a window's 40 ms frames, of 14 measures of how cleanly the voice repeats.

    The other 36 channels are the mel bands' levels and movement, which tell speech from noise.
    """

    channels = 134
    sealed_channels = 98
    frames = 1
    frame_samples = FRAME_SAMPLES

    def describe(self, power: Tensor) -> Tensor:
        analysis = Periodicity(self.counting)
        low = power[..., :BINS]
        magnitude = analysis.magnitude(low)
        choice = analysis.choose_period(analysis.ripple(low), magnitude)
        comb = choice @ analysis.combs.T
        share = harmonic_share(analysis.harmonic_power(low, comb, choice), low @ analysis.bands)
        ripple = analysis.ripple(low + _HARMONIC_FLOOR)
        loudness = power.mean(dim=2, keepdim=True)
        log_loudness = torch.log(loudness)
        voiced = voicing(share, log_loudness)
        measures = torch.cat(
            [
                ripple.abs() @ analysis.band_means,
                (ripple * comb) @ analysis.band_means,
                share,
                (magnitude * comb).sum(dim=2, keepdim=True),
                voiced,
                log_loudness.clamp(min=_QUIETEST_FRAME),
            ],
            dim=2,
        )
        changes = change(measures).abs()
        levels = torch.log(power @ self.mel_bands(12, 60, 7600) + _LEVEL_FLOOR)
        statistics = [
            weighted_mean(measures, voiced),
            weighted_mean(measures, loudness),
            measures.amax(dim=1, keepdim=True),
            measures.amin(dim=1, keepdim=True),
            mean((measures - mean(measures)).abs()),
            mean(changes),
            weighted_mean(changes, voiced[:, 1:] * voiced[:, :-1]),
            mean(levels),
            mean(change(levels).abs()),
            mean(change(levels, 3).abs()),
        ]
        return torch.cat(statistics, dim=2)
