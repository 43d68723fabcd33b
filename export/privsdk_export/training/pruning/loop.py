"""Score, remove, adapt, and repeat."""

import math
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from privsdk_export.data.cache import Checkpoint
from privsdk_export.jobs.progress import Report
from privsdk_export.nets.descent import descend
from privsdk_export.settings.recipe import Pruning
from privsdk_export.training.batches import Batch, Batches
from privsdk_export.training.multitask import Multitask
from privsdk_export.training.nodes import MIN_WIDTH, Nodes
from privsdk_export.training.pruning.criteria import Criterion


def prune(
    net: Multitask,
    batches: Batches,
    criterion: Criterion,
    settings: Pruning,
    checkpoint: Checkpoint,
    report: Report,
    unpruned: Sequence[int] = (),
) -> None:
    """Shrink `net` by `settings.share` of its nodes, or go on to that share of the `unpruned` widths."""
    unpruned = unpruned or Nodes(net.extractor).widths
    floors = [min(width, max(MIN_WIDTH, math.floor(width * settings.min_layer_share))) for width in unpruned]
    goal = min(round(sum(unpruned) * settings.share), sum(unpruned) - sum(floors))
    if saved := checkpoint.load():
        net.restore(saved[0]["net"])
    nodes = Nodes(net.extractor)
    while (removed := sum(unpruned) - sum(nodes.widths)) < goal:
        checkpoint.seed_randomness(removed)
        count = min(settings.nodes_per_round, goal - removed)
        scores = score_nodes(net, nodes, batches.draw(net.device), criterion, settings)
        for layer, chosen in enumerate(choose_nodes(scores, floors, count)):
            nodes.remove(layer, chosen)
        adapt(net, batches, settings, is_last=removed + count == goal)
        checkpoint.save({"net": net.state_dict()})
        report("pruning", removed + count, goal)
        nodes = Nodes(net.extractor)


def score_nodes(
    net: Multitask, nodes: Nodes, batch: Batch, criterion: Criterion, settings: Pruning
) -> list[Tensor]:
    net.eval()
    weights = torch.tensor([settings.speaker_weight, settings.words_weight], device=net.device)
    features = batch.features[batch.sizes[0] :]

    def success(layer: int, gates: Tensor) -> Tensor:
        with nodes.gated(layer, gates):
            return -weights @ net.adversary_losses(net.extractor(features), batch)

    return [
        criterion(partial(success, layer), torch.ones(width, device=net.device))
        for layer, width in enumerate(nodes.widths)
    ]


def choose_nodes(scores: Sequence[Tensor], floors: Sequence[int], count: int) -> list[list[int]]:
    """Return, for each layer, its nodes among the `count` highest that leave it at least its floor.

    Each layer's scores add up to about the same, so as they stand the narrowest layer would always go
    first. They are compared in units of their layer's mean size.
    """
    candidates = []
    for layer, (layer_scores, floor) in enumerate(zip(scores, floors, strict=True)):
        relative = layer_scores / layer_scores.abs().mean().clamp(min=1e-30)
        values, indices = relative.topk(max(0, len(relative) - floor))
        candidates += [
            (value, layer, node) for value, node in zip(values.tolist(), indices.tolist(), strict=True)
        ]
    highest = sorted(candidates, reverse=True)[:count]
    return [[node for _, owner, node in highest if owner == layer] for layer in range(len(scores))]


def adapt(net: Multitask, batches: Batches, settings: Pruning, *, is_last: bool) -> None:
    """Let the extractor follow the health loss while the adversaries catch up with what is left."""
    weights = torch.tensor([1.0, settings.speaker_weight, settings.words_weight], device=net.device)

    def loss() -> Tensor:
        batch, detach = batches.draw(net.device), not settings.adversaries_train_extractor
        return weights @ net.losses(net.extractor(batch.features), batch, detach_adversaries=detach)

    steps = settings.adaptation_steps
    if is_last and steps:
        steps = settings.last_adaptation_steps or steps
    descend(
        loss, net.train().optimiser(settings.learning_rate), steps, title="pruning", schedule=net.schedule
    )
