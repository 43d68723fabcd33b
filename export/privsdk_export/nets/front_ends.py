"""The front ends that a recipe can name."""

import torch
from torch import Tensor

from privsdk_export.nets.spectra import FrontEnd
from privsdk_export.nets.voice import Voice


class Filterbank(FrontEnd):
    """Log-mel spectra of 20 ms frames."""

    channels = 40
    frames = 19
    frame_samples = 320

    def describe(self, power: Tensor) -> Tensor:
        return torch.log(power @ self.mel_bands(self.channels, 40, 7600))


FRONT_ENDS: dict[str, type[FrontEnd]] = {"filterbank": Filterbank, "voice": Voice}
