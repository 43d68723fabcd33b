"""LEACE (Belrose et al. 2023): the smallest change after which no linear model can read a concept."""

from dataclasses import dataclass

import torch
from torch import Tensor

_SMALLEST_VARIANCE = 1e-8


@dataclass(frozen=True)
class Eraser:
    mean: Tensor
    keep: Tensor
    """`[width, width]`. The erased values are `(values - mean) @ keep`."""


def fit_eraser(values: Tensor, concepts: Tensor) -> Eraser:
    """Return the map that leaves `[n, width]` values uncorrelated with each column of `[n, c]` concepts."""
    mean = values.mean(dim=0)
    centred = (values - mean).double()
    variances, axes = torch.linalg.eigh(centred.T @ centred / len(values))
    used = variances > _SMALLEST_VARIANCE * variances.max()
    deviations, axes = variances[used].sqrt(), axes[:, used]
    whiten, unwhiten = axes / deviations, (axes * deviations).T
    traces = (centred @ whiten).T @ concepts.double()
    onto_traces = traces @ torch.linalg.pinv(traces, rtol=1e-6)
    keep = torch.eye(len(mean), device=values.device) - whiten @ onto_traces @ unwhiten
    return Eraser(mean, keep.float())
