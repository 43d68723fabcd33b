"""The sealed extractor: everything passes through k bounded, quantised values."""

import math

import numpy as np
import torch
from scipy import fft
from torch import Tensor, nn

from privsdk._core import DIMENSIONS, WINDOW_SAMPLES
from privsdk_export.nets.prunable import Prunable
from privsdk_export.settings.sealing import Sealing


def chirp_cosines(samples: Tensor, counting: Tensor, count: int) -> Tensor:
    """Return `[batch, count]`: the cosine of a window's phase against each of some chirps.

    To whoever lacks the audio that is noise, and yet every platform computes the same. `counting` is a
    front end's.
    """
    times = (counting[: WINDOW_SAMPLES // len(counting), None] * len(counting) + counting).reshape(-1, 1)
    # Each sweeps from about 100 Hz to above 1 kHz, where any voice has some of its power.
    turns = times * (0.006 + times * 1e-5 * (1 + counting[:count] / 8))
    waves = (torch.cos(2 * math.pi * torch.fmod(turns, 1) - phase) for phase in (0, math.pi / 2))
    real, imaginary = (samples @ (wave - wave.mean(dim=0)) for wave in waves)
    return real / (real * real + imaginary * imaginary + 1e-12).sqrt()


class Sealed(nn.Module):
    """`[batch, channels, 1, frames]` to `[batch, 896]`, of rank k.

    A projection to k values replaces the pruned extractor's last layer, and is the only path to the output.
    """

    basis: Tensor
    """`[k, 896]`, orthonormal: rows of the discrete cosine transform."""

    def __init__(self, extractor: Prunable, settings: Sealing) -> None:
        super().__init__()
        self.extractor = extractor
        self.levels = settings.levels
        self.step = 2 / settings.levels
        self.dither = 0.0
        """Set after training, or the layers would learn to drown the noise."""
        self.narrow = nn.Linear(extractor.summary_width, settings.rank)
        cosines = fft.idct(np.eye(settings.rank, DIMENSIONS, k=1), norm="ortho")
        self.register_buffer("basis", torch.tensor(cosines, dtype=torch.float32))

    def inputs(self, features: Tensor) -> Tensor:
        """Return what the projection reads, `[batch, width]`."""
        return self.extractor.summarise(features)

    def code(self, features: Tensor) -> Tensor:
        """Return `[batch, k]`. Each is the middle of one of `levels` equal steps between -1 and 1."""
        return self.code_and_margin(self.inputs(features))[0]

    def code_and_margin(self, inputs: Tensor, noise: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return the code, and `[batch]`: by how many steps it is clear of tipping to another level.

        `noise` is from `chirp_cosines`. Without the samples at hand, the like is drawn at random.
        """
        bounded = torch.tanh(self.narrow(inputs))
        if self.dither:
            noise = torch.cos(math.pi * torch.rand_like(bounded)) if noise is None else noise
            bounded = (1 - self.dither) * bounded + self.dither * noise
        position = ((bounded + 1) / self.step).clamp(0.5, self.levels - 0.5)
        middle = position.floor() + 0.5
        return middle * self.step - 1, 0.5 - (position - middle).abs().amax(dim=1)

    def forward(self, features: Tensor) -> Tensor:
        return self.code(features) @ self.basis


class SealedHealthHead(nn.Module):
    """A sealed model's `[windows, 896]` to the log-odds of the condition, `[windows, 1]`."""

    basis: Tensor

    def __init__(self, basis: Tensor) -> None:
        super().__init__()
        self.register_buffer("basis", basis.clone())
        self.from_code = nn.Linear(len(basis), 1)

    def forward(self, vectors: Tensor) -> Tensor:
        return self.from_code(vectors @ self.basis.T)
