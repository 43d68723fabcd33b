"""A decoder from vectors back to the spectra that they were made from."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from privsdk_export.evaluation.attackers.networks import Block, as_inputs, fit, seeded

_DIRECTIONS = 256
_CHANNELS = 128
_BATCH = 16
_CROP = 16


class _Decoder(nn.Module):
    def __init__(self, width: int, values: int) -> None:
        super().__init__()
        self.direct = nn.Linear(width, values)
        nn.init.zeros_(self.direct.weight)
        self.deep = nn.Sequential(
            nn.Linear(width, _CHANNELS),
            Block(_CHANNELS, 3),
            Block(_CHANNELS, 3),
            nn.Linear(_CHANNELS, values),
        )

    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        return self.direct(vectors) + self.deep(vectors)


def invert(whitened: Sequence[np.ndarray], spectra: Sequence[np.ndarray], steps: int) -> list[np.ndarray]:
    """Learn the first recordings' `spectra`, [vector, frame, band], and return the rest's, [frame, band]."""
    inputs = as_inputs(whitened, _DIRECTIONS)
    known = torch.cat(inputs[: len(spectra)])
    targets = torch.tensor(np.concatenate(spectra)).flatten(1)
    centre = targets.mean(dim=0)
    with seeded() as random:
        network = _Decoder(known.shape[1], targets.shape[1])

        def next_loss() -> torch.Tensor:
            drawn = (random.integers(len(known), size=(_BATCH, 1)) + np.arange(_CROP)) % len(known)
            return functional.mse_loss(network(known[drawn]) + centre, targets[drawn])

        fit(network, next_loss, steps, peak_rate=4e-3)
    bands = spectra[0].shape[2]
    return [
        (network(vectors[None]) + centre).reshape(-1, bands).numpy() for vectors in inputs[len(spectra) :]
    ]
