"""The trials that train one fold's networks. Every method starts from the same pretrained one."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from privsdk._core import PrivsdkError
from privsdk_export.compare.own_heads import measure
from privsdk_export.data.cache import Checkpoint, Tensors
from privsdk_export.settings.recipe import Pruning
from privsdk_export.training.catalogue import Run
from privsdk_export.training.dataset import Dataset, unreported
from privsdk_export.training.minimax import train_minimax
from privsdk_export.training.nodes import Nodes
from privsdk_export.training.pruning.criteria import criterion_of
from privsdk_export.training.pruning.loop import prune, score_nodes
from privsdk_export.training.trainer import Trainer

Result = dict[str, Any]


def saved_state(checkpoint: Checkpoint) -> Tensors:
    if (saved := checkpoint.load()) is None:
        raise PrivsdkError(f"{checkpoint.path}: is missing; delete the .json file of that name and run again")
    return saved[0].get("best") or saved[0]["net"]


def pretrain_fold(dataset: Dataset, run: Run) -> Result:
    trainer = dataset.trainer(run)
    return {"errors": trainer.pretrain(unreported)} | _describe(trainer)


def prune_fold(
    dataset: Dataset, run: Run, settings: Pruning, earlier: Sequence[Checkpoint], checkpoint: Checkpoint
) -> Result:
    """Go on to `settings.share` from the last of the `earlier` networks, of which the first is unpruned."""
    trainer = _resume(dataset, run, earlier[0])
    unpruned = Nodes(trainer.net.extractor).widths
    trainer.net.restore(saved_state(earlier[-1]))
    prune(trainer.net, trainer.batches, criterion_of(settings), settings, checkpoint, unreported, unpruned)
    # A share too small to take a node leaves no checkpoint.
    checkpoint.save({"net": trainer.net.state_dict()})
    return _describe(trainer)


def minimax_fold(
    dataset: Dataset, run: Run, weight: float, settings: Pruning, start: Checkpoint, checkpoint: Checkpoint
) -> Result:
    """Train for as many steps as pruning adapts on its way through the recipe's shares."""
    trainer = _resume(dataset, run, start)
    nodes = sum(Nodes(trainer.net.extractor).widths)
    goals = [0, *(round(nodes * share) for share in dataset.recipe.comparison.shares)]
    rounds = [math.ceil((goal - done) / settings.nodes_per_round) for done, goal in pairwise(goals)]
    last = settings.adaptation_steps and (settings.last_adaptation_steps or settings.adaptation_steps)
    steps = sum((count - 1) * settings.adaptation_steps + last for count in rounds if count)
    checkpoint.seed_randomness()
    train_minimax(trainer.net, trainer.batches, weight, steps, settings)
    checkpoint.save({"net": trainer.net.state_dict()})
    return _describe(trainer)


def attribute_fold(dataset: Dataset, run: Run, settings: Pruning, start: Checkpoint) -> Result:
    """Return the mean size of a node's attribution in each layer of the unpruned network."""
    trainer = _resume(dataset, run, start)
    start.seed_randomness(-2)
    nodes, batch = Nodes(trainer.net.extractor), trainer.batches.draw(trainer.net.device)
    scores = score_nodes(trainer.net, nodes, batch, criterion_of(settings), settings)
    return {name: float(layer.abs().mean()) for name, layer in zip(nodes.names, scores, strict=True)}


def _resume(dataset: Dataset, run: Run, checkpoint: Checkpoint) -> Trainer:
    trainer = dataset.trainer(run)
    trainer.net.restore(saved_state(checkpoint))
    trainer.add_stopping_fold()
    return trainer


def _describe(trainer: Trainer) -> Result:
    nodes = Nodes(trainer.net.extractor)
    return {"widths": dict(zip(nodes.names, nodes.widths, strict=True)), "figures": measure(trainer)}
