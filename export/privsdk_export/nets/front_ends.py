"""The front ends that a recipe can name."""

import torch
from torch import Tensor

from privsdk._core import WINDOW_SAMPLES
from privsdk_export.nets.harmonicity import Harmonicity
from privsdk_export.nets.own import HarmonicityAndSamples, Samples
from privsdk_export.nets.ripple import Ripple
from privsdk_export.nets.spectra import FrontEnd


class Filterbank(FrontEnd):
    """Log-mel spectra of 20 ms frames."""

    channels = 40
    frames = 19
    frame_samples = 320

    def describe(self, power: Tensor) -> Tensor:
        return torch.log(power @ self.mel_bands(self.channels, 40, 7600))


class Waveform(FrontEnd):
    """The samples themselves, as in the paper, at one level."""

    channels = 1
    frames = WINDOW_SAMPLES
    frame_samples = 1

    def forward(self, samples: Tensor) -> Tensor:
        centred = samples - samples.mean(dim=1, keepdim=True)
        level = (centred * centred).mean(dim=1, keepdim=True) + 1e-14
        return (centred * level.rsqrt()).reshape(-1, 1, 1, WINDOW_SAMPLES)


FRONT_ENDS: dict[str, type[FrontEnd]] = {
    "filterbank": Filterbank,
    "waveform": Waveform,
    "harmonicity": Harmonicity,
    "ripple": Ripple,
    # No recipe names these two: they come with a user's own network.
    "samples": Samples,
    "harmonicity and samples": HarmonicityAndSamples,
}
