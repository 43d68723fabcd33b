"""Train one model: pretrain, prune and, if the recipe says so, seal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import nn

from privsdk_export.data.cache import Checkpoint
from privsdk_export.jobs.progress import Report
from privsdk_export.settings.recipe import Recipe
from privsdk_export.training.catalogue import Run
from privsdk_export.training.pruning.criteria import criterion_of
from privsdk_export.training.pruning.loop import prune
from privsdk_export.training.pruning.nodes import Nodes
from privsdk_export.training.sealing.stage import SealedModel, run_sealing
from privsdk_export.training.trainer import Trainer
from privsdk_export.training.utterances import Utterance, for_task
from privsdk_export.training.validation import evaluate


@dataclass(frozen=True)
class Trained:
    run: Run
    extractor: nn.Module
    """Features to `[windows, 896]`."""
    health: nn.Module
    """`[windows, 896]` to log-odds, `[windows, 1]`."""
    sealed: SealedModel | None
    speakers: list[str]
    unseen: list[Utterance]
    """The health recordings that can calibrate the score."""
    figures: dict[str, Any]


def train_run(
    run: Run, utterances: Sequence[Utterance], recipe: Recipe, start: Checkpoint, report: Report
) -> Trained:
    trainer = Trainer(run, utterances, recipe, start)
    net, validation, test = trainer.net, trainer.validation, trainer.test
    if run.held_out:
        test = [one for one in for_task(test, "health") if one.entry.part == run.held_out]

    def describe() -> dict[str, Any]:
        return {
            "widths": Nodes(net.extractor).widths,
            "parameters": sum(weights.numel() for weights in net.extractor.parameters()),
            "test": evaluate(net, test, trainer.tokeniser),
        }

    errors = trainer.pretrain(report)
    figures = {"pretrained": describe() | {"epochs": len(errors)}}

    if recipe.fold_seeds:
        trainer.add_stopping_fold()
    train = trainer.train

    checkpoint = trainer.checkpoint.then("pruning", recipe.pruning, bool(recipe.fold_seeds))
    prune(net, trainer.batches, criterion_of(recipe.pruning), recipe.pruning, checkpoint, report)
    figures["pruned"] = describe()

    speakers = sorted({speaker for one in train if (speaker := one.entry.recording.speaker)})
    unseen = test if recipe.fold_seeds else for_task(validation, "health")
    if recipe.sealing is None:
        net.cpu().eval()
        return Trained(run, net.extractor, net.health, None, speakers, unseen, figures)
    checkpoint = checkpoint.then("sealing", recipe.sealing)
    model = run_sealing(net, train, validation, recipe, recipe.sealing, checkpoint, report)
    return Trained(run, model.sealed, model.health, model, speakers, model.check.keep_speech(unseen), figures)
