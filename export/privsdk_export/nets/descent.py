"""The lab's one optimiser loop. With a checkpoint, a run that was stopped goes on to the same weights."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from privsdk._core import PrivsdkError
from privsdk_export.data.cache import Checkpoint, Tensors

Schedule = Callable[[float], float]
"""From the share of the steps that is done to a factor on the learning rates."""

_PEAK = "peak_lr"


class Diverged(PrivsdkError):
    """To a search, this is only a bad candidate."""


@dataclass(frozen=True)
class Saving:
    """Where `modules` and the optimiser are saved. A resumed run needs all draws to come from torch."""

    checkpoint: Checkpoint
    modules: Mapping[str, nn.Module]
    every_steps: int = 250


def steady(_progress: float) -> float:
    return 1


def one_cycle(progress: float) -> float:
    """Warm up over the first sixth, and then fall to zero along half a cosine."""
    return min(6 * progress, (1 + math.cos(math.pi * max(6 * progress - 1, 0) / 5)) / 2)


def descend(
    loss: Callable[[], Tensor],
    optimiser: torch.optim.Optimizer,
    steps: int,
    *,
    title: str,
    schedule: Schedule = steady,
    max_gradient: float | None = None,
    saving: Saving | None = None,
    after_step: Callable[[int], object] = lambda _done: None,
    on_saved: Callable[[int], object] = lambda _done: None,
    is_finished: Callable[[], bool] = lambda: False,
) -> None:
    """Take up to `steps` steps down `loss`. `title` names the stage if it diverges."""
    weights = [weight for group in optimiser.param_groups for weight in group["params"]]
    done = _resume(saving, optimiser) if saving else 0
    while done < steps and not is_finished():
        if saving and done % saving.every_steps == 0:
            saving.checkpoint.seed_randomness(done)
        for group in optimiser.param_groups:
            group["lr"] = group.setdefault(_PEAK, group["lr"]) * schedule((done + 0.5) / steps)
        optimiser.zero_grad()
        if not (value := loss()).isfinite():
            raise Diverged(f"{title}: the loss is not finite at step {done + 1}; lower its learning_rate")
        value.backward()
        if max_gradient:
            nn.utils.clip_grad_norm_(weights, max_gradient)
        optimiser.step()
        after_step(done := done + 1)
        if saving and (done % saving.every_steps == 0 or done == steps):
            parts = {name: module.state_dict() for name, module in saving.modules.items()}
            saving.checkpoint.save(parts | {"optimiser": _moments(optimiser)}, done=done)
            on_saved(done)


def _moments(optimiser: torch.optim.Optimizer) -> Tensors:
    state = optimiser.state_dict()["state"]
    return {f"{index}.{name}": value for index, named in state.items() for name, value in named.items()}


def _resume(saving: Saving, optimiser: torch.optim.Optimizer) -> int:
    """Load what was last saved, and return how many steps it had taken."""
    if not (saved := saving.checkpoint.load()):
        return 0
    parts, facts = saved
    for name, module in saving.modules.items():
        module.load_state_dict(parts[name])
    state: dict[int, Tensors] = {}
    for key, tensor in parts["optimiser"].items():
        index, name = key.split(".")
        state.setdefault(int(index), {})[name] = tensor
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return facts["done"]
