"""Train one model: pretrain, then prune."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from pydantic import JsonValue
from torch import nn

from privsdk_export.nets.extractor import Extractor
from privsdk_export.pruning.criteria import integrated_gradients
from privsdk_export.pruning.loop import prune
from privsdk_export.pruning.nodes import Nodes
from privsdk_export.recipe import Recipe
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
    extractor: Extractor
    health: nn.Module
    """`[windows, 896]` to log-odds, `[windows, 1]`."""
    speakers: list[str]
    unseen: list[Utterance]
    """The health recordings that can calibrate the score."""
    figures: dict[str, JsonValue]


def train_run(
    run: Run, utterances: Sequence[Utterance], recipe: Recipe, start: Checkpoint, report: Report
) -> Trained:
    train, validation, test = ([one for one in utterances if run.role(one.entry) == role] for role in ROLES)
    transcripts = [utterance.entry.recording.text or "" for utterance in for_task(train, "words")]
    tokeniser = Tokeniser(transcripts, recipe.heads.vocabulary)
    batches = Batches(train, recipe, tokeniser)

    checkpoint = start.then(
        "pretraining", run, recipe.health.matched_weight, recipe.extractor, recipe.heads, recipe.pretraining
    )
    checkpoint.seed_randomness(-1)
    net = Multitask(recipe, batches.speaker_count, tokeniser.size)
    net.extractor.standardise_to(torch.cat([batches.draw(net.device).features for _ in range(8)]))
    net.to("cuda" if torch.cuda.is_available() else "cpu")

    def validation_error(net: Multitask) -> float:
        return error_against_chance(evaluate(net, validation, tokeniser))

    def describe() -> dict[str, JsonValue]:
        return {
            "widths": list(Nodes(net.extractor).widths),
            "parameters": sum(weights.numel() for weights in net.extractor.parameters()),
            "validation": dict(evaluate(net, validation, tokeniser)),
            "test": dict(evaluate(net, test, tokeniser)),
        }

    errors = pretrain(net, batches, validation_error, recipe.pretraining, checkpoint, report)
    figures: dict[str, JsonValue] = {"pretrained": describe() | {"epochs": len(errors)}}

    unseen = for_task(validation, "health")
    if recipe.fold_seeds:
        # The held-out folds calibrate the score, so the fold that stopped pretraining can now be learned from.
        train = train + [
            one for one in unseen if one.entry.part != "validation" and one.entry.corpus.tasks == ["health"]
        ]
        unseen = [one for one in for_task(test, "health") if one.entry.part == run.held_out]
        batches = Batches(train, recipe, tokeniser)

    checkpoint = checkpoint.then("pruning", recipe.pruning, bool(recipe.fold_seeds))
    criterion = partial(integrated_gradients, steps=recipe.pruning.integration_steps)
    prune(net, batches, criterion, recipe.pruning, checkpoint, report)
    figures["pruned"] = describe()

    speakers = sorted({speaker for one in train if (speaker := one.entry.recording.speaker)})
    net.cpu().eval()
    return Trained(run, net.extractor, net.health, speakers, unseen, figures)
