"""LEACE (Belrose et al. 2023): the smallest change after which no linear model can read a label."""

import torch
from torch import Tensor, nn

_SMALLEST_VARIANCE = 1e-8


def fit_eraser(frames: Tensor, positive: Tensor) -> nn.Linear:
    """Return the map that gives both labels the same mean. For two labels it has rank one."""
    mean = frames.mean(dim=0).double()
    centred = frames - mean
    gap = centred[positive].mean(dim=0) - centred[~positive].mean(dim=0)
    reader = torch.linalg.pinv(centred.T @ centred, rtol=_SMALLEST_VARIANCE, hermitian=True) @ gap
    removed = torch.outer(gap, reader / (reader @ gap)).nan_to_num()
    eraser = nn.Linear(len(mean), len(mean), device=frames.device)
    eraser.load_state_dict({"weight": torch.eye(len(mean)).to(removed) - removed, "bias": removed @ mean})
    return eraser
