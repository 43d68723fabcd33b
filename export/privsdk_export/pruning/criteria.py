"""How much each node of a layer contributes to the adversaries' success."""

from collections.abc import Callable

import torch
from captum.attr import IntegratedGradients
from torch import Tensor

Success = Callable[[Tensor], Tensor]
"""The adversaries' success, as a scalar, when a layer's nodes are multiplied by these gates."""

Criterion = Callable[[Success, Tensor], Tensor]
"""Given `Success` and a layer's gates all open, returns a score for each node."""


def integrated_gradients(success: Success, open_gates: Tensor, steps: int) -> Tensor:
    """Integrate from a silent layer to the real one. The scores add up to the success gained on the way."""
    method = IntegratedGradients(lambda rows: torch.stack([success(gates) for gates in rows]))
    # One step at a time: each holds the activations of a whole batch.
    return method.attribute(open_gates[None], n_steps=steps, internal_batch_size=1)[0].detach()
