"""Train one model: pretrain, prune and, if the recipe says so, seal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from torch import nn

from privsdk_export.data.cache import Checkpoint
from privsdk_export.jobs.progress import Report
from privsdk_export.nets.prunable import Prunable
from privsdk_export.nets.speech_check import SpeechCheck
from privsdk_export.settings.backbone_card import read_backbone_card
from privsdk_export.settings.recipe import Recipe
from privsdk_export.training.catalogue import Entry, Run
from privsdk_export.training.familiarity import Familiarity, fit_familiarity
from privsdk_export.training.nodes import Nodes
from privsdk_export.training.onnx_export import round_to_half
from privsdk_export.training.pruning.criteria import criterion_of
from privsdk_export.training.pruning.loop import prune
from privsdk_export.training.sealing.groups import patient_groups
from privsdk_export.training.sealing.seal import fit_head
from privsdk_export.training.sealing.stage import run_sealing
from privsdk_export.training.speech_check import keep_speech, learn_speech_check
from privsdk_export.training.trainer import Trainer
from privsdk_export.training.utterances import Utterance, for_task, through
from privsdk_export.training.validation import evaluate, health_figures, scored_for_health


@dataclass(frozen=True)
class Trained:
    run: Run
    extractor: nn.Module
    """Features to `[windows, 896]`."""
    health: nn.Module
    """`[windows, 896]` to `[windows, outputs]`, of which the first rises with the condition."""
    check: SpeechCheck | None
    speakers: list[str]
    unseen: dict[Entry, float]
    """The mean first output for the health recordings that can calibrate the score."""
    figures: dict[str, Any]
    familiarity: Familiarity | None = None


def train_run(
    run: Run,
    utterances: Sequence[Utterance],
    recipe: Recipe,
    start: Checkpoint,
    report: Report,
    own: Prunable | None = None,
) -> Trained:
    trainer = Trainer(run, utterances, recipe, start, own)
    figures: dict[str, Any] = {"pretrained": {"epochs": len(trainer.pretrain(report))}}
    figures["pretrained"] |= _describe(trainer, run)
    if recipe.fold_seeds:
        trainer.add_stopping_fold()
    checkpoint = trainer.checkpoint.then("pruning", recipe.pruning, bool(recipe.fold_seeds))
    prune(trainer.net, trainer.batches, criterion_of(recipe.pruning), recipe.pruning, checkpoint, report)
    figures["pruned"] = _describe(trainer, run)

    net, train, check, familiarity = trainer.net.cpu().eval(), trainer.train, None, None
    test, validation = _tested(trainer, run), trainer.validation
    extractor: nn.Module = net.extractor
    health: nn.Module = net.health
    round_to_half(net)
    if recipe.finds_speech:
        check = learn_speech_check(train, validation, recipe, start, run)
        train, test, validation = (keep_speech(check, part) for part in (train, test, validation))
    if sealing := recipe.sealing:
        fitting = checkpoint.then("sealing", sealing.model_dump(exclude={"dither"}))
        sealed, health = run_sealing(net, train, recipe, sealing, fitting, report)
        sealed.dither, extractor = sealing.dither, sealed
    else:
        vectors = through((_few_copies(one) for one in for_task(train, "health")), extractor)
        familiarity = fit_familiarity(vectors)
        if penalty := recipe.health.linear_penalty:
            health = fit_head(patient_groups(vectors, recipe.health.matched_weight), penalty)

    # Dither is drawn as the held-out speakers are scored.
    checkpoint.seed_randomness(-2)
    network = nn.Sequential(extractor, health)
    tested = _mean_outputs(network, test)
    if sealing or recipe.health.linear_penalty:
        figures["sealed" if sealing else "with its linear head"] = {"test": health_figures(tested)}
    speakers = {speaker for one in trainer.train if (speaker := one.entry.recording.speaker)}
    speakers |= set(read_backbone_card(recipe.backbone).speakers if recipe.backbone else ())
    unseen = tested if recipe.fold_seeds else _mean_outputs(network, validation)
    return Trained(run, extractor, health, check, sorted(speakers), unseen, figures, familiarity)


def _few_copies(utterance: Utterance) -> Utterance:
    """Each window's vector takes 3.6 kB."""
    return replace(utterance, copies=utterance.copies[:5])


def _describe(trainer: Trainer, run: Run) -> dict[str, Any]:
    extractor = trainer.net.extractor
    return {
        "widths": Nodes(extractor).widths,
        "parameters": sum(weights.numel() for weights in extractor.parameters()),
        "test": evaluate(trainer.net, _tested(trainer, run), trainer.tokeniser),
    }


def _tested(trainer: Trainer, run: Run) -> list[Utterance]:
    if run.held_out is None:
        return trainer.test
    return [one for one in for_task(trainer.test, "health") if one.entry.part == run.held_out]


def _mean_outputs(network: nn.Module, utterances: Sequence[Utterance]) -> dict[Entry, float]:
    recorded = (replace(one, copies=[one.features]) for one in scored_for_health(utterances))
    return {one.entry: float(one.features[:, 0].mean()) for one in through(recorded, network)}
