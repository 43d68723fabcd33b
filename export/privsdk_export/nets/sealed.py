"""The sealed extractor: everything passes through k bounded, quantised values."""

import numpy as np
import torch
from scipy import fft
from torch import Tensor, nn

from privsdk._windows import DIMENSIONS
from privsdk_export.nets.extractor import Extractor
from privsdk_export.sealing.settings import Sealing


class Sealed(nn.Module):
    """`[batch, channels, 1, frames]` to `[batch, 896]`, of rank k.

    A projection to k values replaces the pruned extractor's last layer. It reads the front end's
    measures too, or only those if the recipe says so.
    """

    basis: Tensor
    """`[k, 896]`, orthonormal: rows of the discrete cosine transform."""

    def __init__(self, extractor: Extractor, settings: Sealing) -> None:
        super().__init__()
        self.extractor = extractor
        self.levels = settings.levels
        self.step = 2 / settings.levels
        self._reads_nodes = settings.reads_nodes
        nodes = extractor.output.in_features if settings.reads_nodes else 0
        self.narrow = nn.Linear(len(extractor.feature_mean) + nodes, settings.rank)
        cosines = fft.idct(np.eye(settings.rank, DIMENSIONS, k=1), norm="ortho")
        self.register_buffer("basis", torch.tensor(cosines, dtype=torch.float32))

    def inputs(self, features: Tensor) -> Tensor:
        """Return what the projection reads, `[batch, width]`."""
        measures = self.extractor.standardise(features).mean(dim=3).flatten(1)
        if not self._reads_nodes:
            return measures
        return torch.cat([measures, self.extractor.summarise(features)], dim=1)

    def code(self, features: Tensor) -> Tensor:
        """Return `[batch, k]`. Each is the middle of one of `levels` equal steps between -1 and 1."""
        bounded = torch.tanh(self.narrow(self.inputs(features)))
        level = torch.floor((bounded + 1) / self.step).clamp(0, self.levels - 1)
        return (level + 0.5) * self.step - 1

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
