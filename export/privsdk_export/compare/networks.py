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
from privsdk_export.training.dataset import Material, unreported
from privsdk_export.training.minimax import oppose
from privsdk_export.training.pruning.criteria import criterion_of
from privsdk_export.training.pruning.loop import prune, score_nodes
from privsdk_export.training.pruning.nodes import Nodes
from privsdk_export.training.trainer import Lesson

Result = dict[str, Any]


def saved_state(checkpoint: Checkpoint) -> Tensors:
    if (saved := checkpoint.load()) is None:
        raise PrivsdkError(f"{checkpoint.path}: is missing; delete the .json file of that name and run again")
    return saved[0].get("best") or saved[0]["net"]


def pretrain_fold(material: Material, run: Run) -> Result:
    lesson = material.lesson(run)
    return {"errors": lesson.pretrain(unreported)} | _describe(lesson)


def prune_fold(
    material: Material, run: Run, settings: Pruning, earlier: Sequence[Checkpoint], checkpoint: Checkpoint
) -> Result:
    """Go on to `settings.share` from the last of the `earlier` networks, of which the first is unpruned."""
    lesson = _resume(material, run, earlier[0])
    unpruned = Nodes(lesson.net.extractor).widths
    lesson.net.restore(saved_state(earlier[-1]))
    prune(lesson.net, lesson.batches, criterion_of(settings), settings, checkpoint, unreported, unpruned)
    # A share too small to take a node leaves no checkpoint.
    checkpoint.save({"net": lesson.net.state_dict()})
    return _describe(lesson)


def oppose_fold(
    material: Material, run: Run, weight: float, settings: Pruning, start: Checkpoint, checkpoint: Checkpoint
) -> Result:
    """Train for as many steps as pruning adapts on its way through the recipe's shares."""
    lesson = _resume(material, run, start)
    nodes = sum(Nodes(lesson.net.extractor).widths)
    goals = [0, *(round(nodes * share) for share in material.recipe.comparison.shares)]
    rounds = sum(math.ceil((goal - done) / settings.nodes_per_round) for done, goal in pairwise(goals))
    checkpoint.seed_randomness()
    oppose(lesson.net, lesson.batches, weight, rounds * settings.adaptation_steps, settings)
    checkpoint.save({"net": lesson.net.state_dict()})
    return _describe(lesson)


def attribute_fold(material: Material, run: Run, settings: Pruning, start: Checkpoint) -> Result:
    """Return the mean size of a node's attribution in each layer of the unpruned network."""
    lesson = _resume(material, run, start)
    start.seed_randomness(-2)
    nodes, batch = Nodes(lesson.net.extractor), lesson.batches.draw(lesson.net.device)
    scores = score_nodes(lesson.net, nodes, batch, criterion_of(settings), settings)
    return {name: float(layer.abs().mean()) for name, layer in zip(nodes.names, scores, strict=True)}


def _resume(material: Material, run: Run, checkpoint: Checkpoint) -> Lesson:
    lesson = material.lesson(run)
    lesson.net.restore(saved_state(checkpoint))
    lesson.add_stopping_fold()
    return lesson


def _describe(lesson: Lesson) -> Result:
    nodes = Nodes(lesson.net.extractor)
    return {"widths": dict(zip(nodes.names, nodes.widths, strict=True)), "figures": measure(lesson)}
