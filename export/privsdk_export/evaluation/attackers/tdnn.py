"""A small time-delay network that learns a speaker embedding from the sequence of vectors."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from privsdk_export.evaluation.attackers.networks import as_inputs, fit, seeded

_DIRECTIONS = 96
_CHANNELS = 64
_EMBEDDING = 32
_BATCH = 64
_LONGEST_CROP = 20


class _Tdnn(nn.Module):
    def __init__(self, width: int, speakers: int) -> None:
        super().__init__()
        self.frames = nn.Sequential(
            nn.Conv1d(width, _CHANNELS, 1),
            nn.ReLU(),
            nn.Conv1d(_CHANNELS, _CHANNELS, 3, padding=1),
            nn.ReLU(),
            nn.BatchNorm1d(_CHANNELS),
        )
        self.embed = nn.Sequential(nn.BatchNorm1d(2 * _CHANNELS), nn.Linear(2 * _CHANNELS, _EMBEDDING))
        self.centres = nn.Parameter(torch.randn(speakers, _EMBEDDING) / 10)

    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        frames = self.frames(vectors.transpose(1, 2))
        mean = frames.mean(dim=2)
        spread = ((frames - mean[..., None]).square().mean(dim=2) + 1e-4).sqrt()
        return self.embed(torch.cat([mean, spread], dim=1))


def embed_speakers(
    whitened: Sequence[np.ndarray], speakers: np.ndarray, known: np.ndarray, steps: int
) -> np.ndarray:
    """Learn to tell the `known` recordings' speakers apart, and return every recording's embedding."""
    inputs = as_inputs(whitened, _DIRECTIONS)
    counts = np.array([len(vectors) for vectors in inputs])
    joined, firsts = torch.cat(inputs), np.cumsum(counts) - counts
    rows = np.flatnonzero(known)
    names, labels = np.unique(speakers[rows], return_inverse=True)
    crop = np.arange(min(int(np.median(counts[rows])), _LONGEST_CROP))
    with seeded() as random:
        network = _Tdnn(joined.shape[1], len(names))

        def next_loss() -> torch.Tensor:
            drawn = random.integers(len(rows), size=_BATCH)
            count = counts[rows[drawn], None]
            offsets = random.integers(np.maximum(count - len(crop), 0) + 1)
            embeddings = network(joined[firsts[rows[drawn], None] + (offsets + crop) % count])
            cosines = functional.normalize(embeddings) @ functional.normalize(network.centres).T
            return functional.cross_entropy(10 * cosines, torch.tensor(labels[drawn]))

        fit(network, next_loss, steps, peak_rate=1e-2)
    embeddings = np.zeros((len(inputs), _EMBEDDING))
    for count in np.unique(counts):
        alike = np.flatnonzero(counts == count)
        embeddings[alike] = network(torch.stack([inputs[row] for row in alike])).numpy()
    return embeddings
