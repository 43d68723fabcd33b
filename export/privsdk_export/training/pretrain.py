"""Train the extractor on all three tasks at once, until validation stops improving."""

import math
from collections.abc import Callable
from copy import deepcopy

import torch
from torch import Tensor

from privsdk._core import PrivsdkError
from privsdk_export.data.cache import Checkpoint, Tensors
from privsdk_export.jobs.progress import Report
from privsdk_export.settings.recipe import Pretraining
from privsdk_export.training.batches import Batch, Batches
from privsdk_export.training.gradnorm import gradient_norms, rebalance
from privsdk_export.training.multitask import Multitask


class Diverged(PrivsdkError):
    """To a search, this is only a bad candidate."""


def pretrain(
    net: Multitask,
    batches: Batches,
    validation_error: Callable[[Multitask], float],
    settings: Pretraining,
    checkpoint: Checkpoint,
    report: Report,
) -> list[float]:
    """Leave `net` as it was after its best epoch, and return each epoch's validation error."""
    optimiser = net.optimiser(settings.learning_rate)
    weights = torch.ones(3, device=net.device)
    best = deepcopy(net.state_dict())
    errors: list[float] = []
    if saved := checkpoint.load():
        parts, facts = saved
        net.load_state_dict(parts["net"])
        _restore_optimiser(optimiser, parts["optimiser"])
        weights, best, errors = parts["gradnorm"]["weights"].to(net.device), parts["best"], facts["errors"]
    while not has_converged(errors, settings):
        checkpoint.seed_randomness(len(errors))
        net.train()
        for _ in range(settings.steps_per_epoch):
            norms = _step(net, batches.draw(net.device), weights, optimiser)
            weights = rebalance(weights, norms, settings.gradnorm_rate)
        errors.append(validation_error(net))
        if errors[-1] == min(errors):
            best = deepcopy(net.state_dict())
        parts = {"net": net.state_dict(), "best": best, "optimiser": _optimiser_tensors(optimiser)}
        checkpoint.save(parts | {"gradnorm": {"weights": weights}}, errors=errors)
        report("pretraining", len(errors), settings.max_epochs)
    net.load_state_dict(best)
    return errors


def has_converged(errors: list[float], settings: Pretraining) -> bool:
    epochs_since_best = len(errors) - 1 - errors.index(min(errors)) if errors else 0
    return len(errors) >= settings.max_epochs or epochs_since_best >= settings.patience


def _step(net: Multitask, batch: Batch, weights: Tensor, optimiser: torch.optim.Optimizer) -> Tensor:
    """Update the net, and return how hard each weighted task pulled on the last shared layer."""
    summary = net.extractor.summarise(batch.features)
    outputs = net.extractor.output(summary)
    outputs.retain_grad()
    loss = weights @ net.losses(net.extractor.spread(outputs), batch)
    if not math.isfinite(loss.item()):
        raise Diverged("pretraining diverged; lower the recipe's learning rates")
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return gradient_norms(summary, outputs.grad, batch.sizes)


def _optimiser_tensors(optimiser: torch.optim.Optimizer) -> Tensors:
    state = optimiser.state_dict()["state"]
    return {f"{index}.{name}": value for index, named in state.items() for name, value in named.items()}


def _restore_optimiser(optimiser: torch.optim.Optimizer, tensors: Tensors) -> None:
    state: dict[int, Tensors] = {}
    for key, tensor in tensors.items():
        index, name = key.split(".")
        state.setdefault(int(index), {})[name] = tensor
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
