"""A recurrent network that reads a single word from the sequence of vectors."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from privsdk_export.evaluation.attackers.networks import as_inputs, fit, seeded

_DIRECTIONS = 48
_HIDDEN = 64
_BATCH = 64


class _Reader(nn.Module):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.inlet = nn.Sequential(nn.Linear(width, _HIDDEN), nn.ReLU(), nn.Dropout(0.2))
        self.recurrent = nn.GRU(_HIDDEN, _HIDDEN, batch_first=True)
        self.outlet = nn.Sequential(nn.Dropout(0.2), nn.Linear(_HIDDEN, classes))

    def forward(self, sequences: list[torch.Tensor]) -> torch.Tensor:
        states, _ = self.recurrent(self.inlet(pad_sequence(sequences, batch_first=True)))
        return self.outlet(states[range(len(sequences)), [len(sequence) - 1 for sequence in sequences]])


def read_words(
    whitened: Sequence[np.ndarray], targets: np.ndarray, known: np.ndarray, steps: int
) -> np.ndarray:
    """Learn the one-hot `targets` of the `known` recordings, and return class probabilities for the rest."""
    inputs = as_inputs(whitened, _DIRECTIONS)
    labels = torch.tensor(targets.argmax(axis=1))
    with seeded() as random:
        network = _Reader(inputs[0].shape[1], targets.shape[1])

        def next_loss() -> torch.Tensor:
            drawn = random.choice(np.flatnonzero(known), _BATCH)
            return functional.cross_entropy(network([inputs[row] for row in drawn]), labels[drawn])

        fit(network, next_loss, steps, peak_rate=1e-2)
    return network([inputs[row] for row in np.flatnonzero(~known)]).softmax(dim=1).numpy()
