"""GradNorm: loss weights under which each task pulls equally hard on the last shared layer."""

import torch
from torch import Tensor


def gradient_norms(inputs: Tensor, output_gradients: Tensor, sizes: list[int]) -> Tensor:
    """Return the norm of each task's gradient for a linear layer's weight.

    Each task has rows of its own in the batch, so one backward pass holds all their gradients.
    """
    pairs = zip(inputs.detach().split(sizes), output_gradients.split(sizes), strict=True)
    return torch.stack([(gradients.T @ rows).norm() for rows, gradients in pairs])


def rebalance(weights: Tensor, weighted_norms: Tensor, rate: float) -> Tensor:
    """Take one step down Σ |norm - mean norm| in the logarithm of the weights, and keep their mean at 1."""
    stepped = weights * torch.exp(-rate * torch.sign(weighted_norms - weighted_norms.mean()))
    return stepped / stepped.mean()
