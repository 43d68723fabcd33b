"""The front end of the backbone."""

import torch
from torch import Tensor

from privsdk._core import SAMPLE_RATE
from privsdk_export.nets.periodicity import BINS, FRAME_SAMPLES, Periodicity, harmonic_share
from privsdk_export.nets.spectra import FrontEnd


class Ripple(FrontEnd):
    """Mel bands of 40 ms frames, with each frame's pitch and how cleanly it repeats in five bands."""

    channels = 65
    frames = 9
    frame_samples = FRAME_SAMPLES

    def describe(self, power: Tensor) -> Tensor:
        analysis, low = Periodicity(self.counting), power[..., :BINS]
        ripple = analysis.ripple(low)
        choice = analysis.choose_period(ripple, analysis.magnitude(low))
        comb = choice @ analysis.combs.T
        harmonic_power, band_power = analysis.harmonic_power(low, comb, choice), low @ analysis.bands
        measures = [
            ripple.abs() @ analysis.band_means,
            (ripple * comb) @ analysis.band_means,
            harmonic_power / band_power,
            harmonic_share(harmonic_power, band_power),
            choice @ torch.log(SAMPLE_RATE / 165 / analysis.periods)[:, None],
            torch.log(power @ self.mel_bands(48, 50, 7600)),
        ]
        return torch.cat(measures, dim=2)
