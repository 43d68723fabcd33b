"""How much each node of a layer contributes to the adversaries' success."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from captum.attr import GradientShap, IntegratedGradients
from torch import Tensor

from privsdk_export.settings.fields import CriterionName
from privsdk_export.settings.recipe import Pruning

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
    """Estimate what each node adds to random coalitions of the others, with Captum's GradientShap.

    Each coalition is followed by its complement, so that every node is scored equally often.
    """
    method = GradientShap(partial(_of_each, success))
    scores = torch.zeros_like(open_gates)
    # Captum draws from numpy's global generator, and a run is seeded through torch's.
    np.random.seed(int(torch.randint(2**31, ())))
    for _ in range(samples):
        coalition = (torch.rand_like(open_gates) < torch.rand(())).float()
        for present in (coalition, 1 - coalition):
            scores += method.attribute(open_gates[None], present[None], n_samples=1)[0].detach()
    return scores / samples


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
