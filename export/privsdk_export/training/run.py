"""Train one model: pretrain, prune and, if the recipe says so, seal."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import nn

from privsdk_export.pruning.criteria import integrated_gradients
from privsdk_export.pruning.loop import prune
from privsdk_export.pruning.nodes import Nodes
from privsdk_export.recipe import Recipe
from privsdk_export.sealing.stage import SealedModel, run_sealing
from privsdk_export.training.batches import Batches
from privsdk_export.training.catalogue import ROLES, Run
from privsdk_export.training.checkpoint import Checkpoint
from privsdk_export.training.evaluation import error_against_chance, evaluate
from privsdk_export.training.multitask import Multitask
from privsdk_export.training.pretrain import pretrain
from privsdk_export.training.progress import Report
from privsdk_export.training.tokens import Tokeniser
from privsdk_export.training.utterances import Utterance, for_task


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
    train, validation, test = ([one for one in utterances if run.role(one.entry) == role] for role in ROLES)
    if run.held_out:
        test = [one for one in for_task(test, "health") if one.entry.part == run.held_out]
    transcripts = [utterance.entry.recording.text or "" for utterance in for_task(train, "words")]
    tokeniser = Tokeniser(transcripts, recipe.heads.vocabulary)
    batches = Batches(train, recipe, tokeniser)

    settings = (recipe.health.matched_weight, recipe.extractor, recipe.heads, recipe.pretraining)
    checkpoint = start.then("pretraining", run, *settings)
    checkpoint.seed_randomness(-1)
    net = Multitask(recipe, batches.speaker_count, tokeniser.size)
    net.extractor.standardise_to(torch.cat([batches.draw(net.device).features for _ in range(8)]))
    net.to("cuda" if torch.cuda.is_available() else "cpu")

    def validation_error(net: Multitask) -> float:
        return error_against_chance(evaluate(net, validation, tokeniser))

    def describe() -> dict[str, Any]:
        return {
            "widths": Nodes(net.extractor).widths,
            "parameters": sum(weights.numel() for weights in net.extractor.parameters()),
            "test": evaluate(net, test, tokeniser),
        }

    errors = pretrain(net, batches, validation_error, recipe.pretraining, checkpoint, report)
    figures = {"pretrained": describe() | {"epochs": len(errors)}}

    if recipe.fold_seeds:
        # Held-out folds will calibrate the score, so the fold that stopped pretraining can now teach.
        train += [one for one in validation if one.entry.part != "validation" and _only_health(one)]
        batches = Batches(train, recipe, tokeniser)

    checkpoint = checkpoint.then("pruning", recipe.pruning, bool(recipe.fold_seeds))
    criterion = partial(integrated_gradients, steps=recipe.pruning.integration_steps)
    prune(net, batches, criterion, recipe.pruning, checkpoint, report)
    figures["pruned"] = describe()

    speakers = sorted({speaker for one in train if (speaker := one.entry.recording.speaker)})
    unseen = test if recipe.fold_seeds else for_task(validation, "health")
    if recipe.sealing is None:
        net.cpu().eval()
        return Trained(run, net.extractor, net.health, None, speakers, unseen, figures)
    checkpoint = checkpoint.then("sealing", recipe.sealing)
    model = run_sealing(net, train, validation, recipe, recipe.sealing, checkpoint, report)
    return Trained(run, model.sealed, model.health, model, speakers, model.check.keep_speech(unseen), figures)


def _only_health(utterance: Utterance) -> bool:
    """A new speaker would not fit the speaker head, which has one class for each."""
    return utterance.entry.corpus.tasks == ["health"]
