"""How much each node of a layer contributes to the adversaries' success."""

from collections.abc import Callable
from functools import partial

import torch
from captum.attr import IntegratedGradients
from torch import Tensor

from privsdk_export.settings.fields import CriterionName
from privsdk_export.settings.recipe import Pruning

_NARROW_LAYER = 16

Success = Callable[[Tensor], Tensor]
"""The adversaries' success, as a scalar, when a layer's nodes are multiplied by these gates."""

Criterion = Callable[[Success, Tensor], Tensor]
"""Given `Success` and a layer's gates all open, returns a score for each node."""


def integrated_gradients(success: Success, open_gates: Tensor, steps: int) -> Tensor:
    """Integrate from a silent layer to the real one. The scores add up to the success gained on the way."""
    method = IntegratedGradients(partial(_of_each, success))
    # One step at a time: each holds the activations of a whole batch.
    return method.attribute(open_gates[None], n_steps=steps, internal_batch_size=1)[0].detach()


def shap(success: Success, open_gates: Tensor, samples: int) -> Tensor:
    """Estimate Shapley values: the mean of what a node adds to a random coalition of the others.

    Coalitions of every size count alike when each node joins with one chance, drawn evenly from 0 to 1
    (Owen 1972). The chances are stratified, and each coalition is followed by its complement.
    """
    gains = _gains_one_by_one if len(open_gates) <= _NARROW_LAYER else _gains_by_gradient
    scores = torch.zeros_like(open_gates)
    for stratum in range(samples):
        chance = (stratum + torch.rand(())) / (2 * samples)
        coalition = (torch.rand_like(open_gates) < chance).float()
        scores += gains(success, coalition) + gains(success, 1 - coalition)
    return scores / (2 * samples)


@torch.no_grad()
def _gains_one_by_one(success: Success, coalition: Tensor) -> Tensor:
    """Return the success with each node, less that without it."""
    flipped = (coalition - torch.eye(len(coalition), device=coalition.device)).abs()
    return (_of_each(success, flipped) - success(coalition)) * (1 - 2 * coalition)


def _gains_by_gradient(success: Success, coalition: Tensor) -> Tensor:
    """The same in one pass. Exact for sums of products, and close where a node is one of many."""
    with torch.enable_grad():
        gates = coalition.clone().requires_grad_()
        return torch.autograd.grad(success(gates), gates)[0]


def at_random(_: Success, open_gates: Tensor) -> Tensor:
    return torch.rand_like(open_gates)


def criterion_of(settings: Pruning) -> Criterion:
    criteria: dict[CriterionName, Criterion] = {
        "integrated_gradients": partial(integrated_gradients, steps=settings.integration_steps),
        "shap": partial(shap, samples=settings.shap_samples),
        "random": at_random,
    }
    return criteria[settings.criterion]


def _of_each(success: Success, rows: Tensor) -> Tensor:
    return torch.stack([success(gates) for gates in rows])
