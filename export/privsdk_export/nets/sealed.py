"""The sealed extractor: everything passes through k bounded, quantised values."""

import numpy as np
import torch
from scipy import fft
from torch import Tensor, nn

from privsdk._core import DIMENSIONS
from privsdk_export.nets.extractor import Extractor
from privsdk_export.settings.sealing import Sealing


class Sealed(nn.Module):
    """`[batch, channels, 1, frames]` to `[batch, 896]`, of rank k.

    A projection to k values replaces the pruned extractor's last layer, and is the only path to the output.
    """

    basis: Tensor
    """`[k, 896]`, orthonormal: rows of the discrete cosine transform."""

    def __init__(self, extractor: Extractor, settings: Sealing) -> None:
        super().__init__()
        self.extractor = extractor
        self.levels = settings.levels
        self.step = 2 / settings.levels
        self.narrow = nn.Linear(extractor.output.in_features, settings.rank)
        cosines = fft.idct(np.eye(settings.rank, DIMENSIONS, k=1), norm="ortho")
        self.register_buffer("basis", torch.tensor(cosines, dtype=torch.float32))

    def inputs(self, features: Tensor) -> Tensor:
        """Return what the projection reads, `[batch, width]`."""
        return self.extractor.summarise(features)

    def code(self, features: Tensor) -> Tensor:
        """Return `[batch, k]`. Each is the middle of one of `levels` equal steps between -1 and 1."""
        return self.code_and_margin(self.inputs(features))[0]

    def code_and_margin(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the code, and `[batch]`: by how many steps it is clear of tipping to another level."""
        bounded = torch.tanh(self.narrow(inputs))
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
