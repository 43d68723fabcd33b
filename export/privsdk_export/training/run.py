"""Train one model: pretrain, prune and, if the recipe says so, seal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sklearn.metrics import roc_auc_score
from torch import nn

from privsdk_export.data.cache import Checkpoint
from privsdk_export.jobs.progress import Report
from privsdk_export.settings.backbone_card import read_backbone_card
from privsdk_export.settings.recipe import Recipe
from privsdk_export.training.catalogue import Entry, Run
from privsdk_export.training.familiarity import Familiarity, fit_familiarity
from privsdk_export.training.onnx_export import round_to_half
from privsdk_export.training.pruning.criteria import criterion_of
from privsdk_export.training.pruning.loop import prune
from privsdk_export.training.pruning.nodes import Nodes
from privsdk_export.training.sealing.groups import patient_groups
from privsdk_export.training.sealing.seal import fit_head
from privsdk_export.training.sealing.stage import SealedModel, run_sealing
from privsdk_export.training.trainer import Trainer
from privsdk_export.training.utterances import Utterance, for_task, through
from privsdk_export.training.validation import evaluate, scored_for_health


@dataclass(frozen=True)
class Trained:
    run: Run
    extractor: nn.Module
    """Features to `[windows, 896]`."""
    health: nn.Module
    """`[windows, 896]` to log-odds, `[windows, 1]`."""
    sealed: SealedModel | None
    speakers: list[str]
    unseen: dict[Entry, float]
    """The mean log-odds of the health recordings that can calibrate the score."""
    figures: dict[str, Any]
    familiarity: Familiarity | None = None


def train_run(
    run: Run, utterances: Sequence[Utterance], recipe: Recipe, start: Checkpoint, report: Report
) -> Trained:
    trainer = Trainer(run, utterances, recipe, start)
    checkpoint, figures = pretrain_and_prune(trainer, run, recipe, report)
    net, train, sealed, familiarity = trainer.net.cpu().eval(), trainer.train, None, None
    test, validation = _tested(trainer, run), trainer.validation
    extractor: nn.Module = net.extractor
    health: nn.Module = net.health
    if recipe.backbone:
        round_to_half(net.extractor)
    if recipe.sealing:
        checkpoint = checkpoint.then("sealing", recipe.sealing)
        sealed = run_sealing(net, train, validation, recipe, recipe.sealing, checkpoint, report)
        extractor, health = sealed.sealed, sealed.health
        if sealed.check:
            test, validation = sealed.check.keep_speech(test), sealed.check.keep_speech(validation)
    else:
        vectors = through(for_task(train, "health"), extractor)
        familiarity = fit_familiarity(vectors)
        if penalty := recipe.health.linear_penalty:
            health = fit_head(patient_groups(vectors, recipe.health.matched_weight), penalty)

    network = nn.Sequential(extractor, health)
    tested = _log_odds(network, test)
    if sealed or recipe.health.linear_penalty:
        labels = [entry.positive for entry in tested]
        auc = (
            {"health_auc": float(roc_auc_score(labels, list(tested.values())))}
            if len(set(labels)) > 1
            else {}
        )
        figures["sealed" if sealed else "with its linear head"] = {"test": auc}
    speakers = {speaker for one in train if (speaker := one.entry.recording.speaker)}
    speakers |= set(read_backbone_card(recipe.backbone).speakers if recipe.backbone else ())
    unseen = tested if recipe.fold_seeds else _log_odds(network, validation)
    return Trained(run, extractor, health, sealed, sorted(speakers), unseen, figures, familiarity)


def pretrain_and_prune(
    trainer: Trainer, run: Run, recipe: Recipe, report: Report
) -> tuple[Checkpoint, dict[str, Any]]:
    """Leave `trainer.net` pruned. Return its checkpoint, and the heads' figures before and after."""
    net = trainer.net

    def describe() -> dict[str, Any]:
        return {
            "widths": Nodes(net.extractor).widths,
            "parameters": sum(weights.numel() for weights in net.extractor.parameters()),
            "test": evaluate(net, _tested(trainer, run), trainer.tokeniser),
        }

    errors = trainer.pretrain(report)
    figures = {"pretrained": describe() | {"epochs": len(errors)}}
    if recipe.fold_seeds:
        trainer.add_stopping_fold()
    checkpoint = trainer.checkpoint.then("pruning", recipe.pruning, bool(recipe.fold_seeds))
    prune(net, trainer.batches, criterion_of(recipe.pruning), recipe.pruning, checkpoint, report)
    return checkpoint, figures | {"pruned": describe()}


def _tested(trainer: Trainer, run: Run) -> list[Utterance]:
    if run.held_out is None:
        return trainer.test
    return [one for one in for_task(trainer.test, "health") if one.entry.part == run.held_out]


def _log_odds(network: nn.Module, utterances: Sequence[Utterance]) -> dict[Entry, float]:
    recorded = (replace(one, copies=[one.features]) for one in scored_for_health(utterances))
    return {one.entry: float(one.features.mean()) for one in through(recorded, network)}
