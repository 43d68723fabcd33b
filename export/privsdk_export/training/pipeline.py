"""A recipe from end to end: check, read, train every run, calibrate, export."""

import shutil
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from privsdk._core import Card, PrivsdkError
from privsdk_export.data.split import write_split
from privsdk_export.jobs.progress import Report
from privsdk_export.nets.extractor import Extractor
from privsdk_export.nets.own import OwnExtractor
from privsdk_export.settings.architecture import Architecture
from privsdk_export.settings.backbone_card import read_backbone_card
from privsdk_export.settings.fields import CRITERION_TITLES
from privsdk_export.settings.recipe import Recipe
from privsdk_export.training import own_network
from privsdk_export.training.backbone.folder import write_backbone
from privsdk_export.training.catalogue import Run, plan_runs, read_catalogue, require_enough_speakers
from privsdk_export.training.model_folder import Description, refuse_to_overwrite, write_models
from privsdk_export.training.run import Trained, train_run
from privsdk_export.training.utterances import (
    features_checkpoint,
    for_task,
    load_utterances,
    with_labels,
)

_OWN_CHECKPOINTS = ".checkpoints"
_PRUNED_PRIVACY = (
    "Pruning alone does not stop a freshly trained attacker from recognising the speaker, "
    "their sex and spoken words. Treat these vectors as you would the recording."
)
_SEALED_PRIVACY = (
    "Sealing limits what a window can carry; it is not anonymity. The health signal is a clue to who "
    "speaks, and that clue grows with the amount of speech. Rely only on what an audit has measured."
)


def train(
    recipe: Recipe, folder: Path, checkpoints: Path | None, report: Report, own: OwnExtractor | None = None
) -> tuple[Card, int]:
    """Write the model into `folder`. Return its card, and how many recordings held no speech."""
    refuse_to_overwrite(folder)
    if suppressed := [corpus.name for corpus in recipe.corpora if corpus.suppress_noise]:
        raise PrivsdkError(
            f"{suppressed[0]}: the runtime does not suppress noise, so a model trained with suppress_noise "
            "cannot be exported; remove that setting, or study it with `privsdk compare`"
        )
    if own is not None:
        recipe = _for_own_network(recipe)
    entries, split = read_catalogue(recipe)
    write_split(split, folder / "split.csv")

    start = features_checkpoint(checkpoints or folder / _OWN_CHECKPOINTS, entries, recipe)
    utterances = load_utterances(entries, recipe, start, report)
    require_enough_speakers([utterance.entry for utterance in utterances], recipe)
    start = with_labels(start, recipe, train_run.__module__)
    if own is not None:
        start = start.then("network", own_network.identity(own))
    final, *folds = (
        train_run(run, utterances, recipe, start, _named(run, report), own) for run in plan_runs(recipe)
    )

    if folds:
        final = replace(final, figures=_with_out_of_fold_health(final.figures, folds))
    if recipe.keep_backbone and not recipe.sealing:
        labelled = {one.speaker for one in for_task(utterances, "health")}
        _keep_backbone(recipe.keep_backbone, final, labelled, recipe, folder)
    card = write_models(final, folds, _describe(recipe, own), utterances, folder)
    if checkpoints is None:
        shutil.rmtree(folder / _OWN_CHECKPOINTS)
    return card, len(entries) - len(utterances)


def _for_own_network(recipe: Recipe) -> Recipe:
    """Drop what describes the built-in network."""
    if recipe.backbone:
        raise PrivsdkError(
            f"{recipe.id}: starts from a backbone; remove that setting to train your own network"
        )
    front_end = "harmonicity and samples" if recipe.finds_speech else "samples"
    extractor = Architecture().model_copy(update={"front_end": front_end})
    return recipe.model_copy(update={"extractor": extractor, "keep_backbone": None})


def _keep_backbone(name: str, final: Trained, labelled: set[str], recipe: Recipe, folder: Path) -> None:
    assert isinstance(final.extractor, Extractor)
    about = {
        "id": name,
        "licence": recipe.licence,
        "sources": [corpus.model_dump(include={"name", "credit"}) for corpus in recipe.corpora],
        "speakers": final.speakers,
        "labelled_speakers": sorted(labelled.intersection(final.speakers)),
        "min_snr_db": recipe.min_snr_db,
    }
    write_backbone(final.extractor, final.check, about, folder / name)


def _named(run: Run, report: Report) -> Report:
    return lambda stage, done, total: report(f"{run.name}, {stage}", done, total)


def _with_out_of_fold_health(figures: dict[str, Any], folds: Sequence[Trained]) -> dict[str, Any]:
    """The final model has seen every fold, so its health figures are the mean of the fold models'."""
    figures = deepcopy(figures)
    for stage, own in figures.items():
        tests = [fold.figures[stage]["test"] for fold in folds]
        for name in ("health_auc", "rank_correlation"):
            if values := [test[name] for test in tests if name in test]:
                own[f"out_of_fold_{name}"] = fmean(values)
    return figures


def _describe(recipe: Recipe, own: OwnExtractor | None) -> Description:
    backbone = read_backbone_card(recipe.backbone) if recipe.backbone else None
    tasks = "health, speaker and words" if recipe.has_task("words") else "health and speaker"
    method = (
        f"PPA-Pruning{f' from {backbone.id}' if backbone else ''}: trained on {tasks} with GradNorm, then "
        f"{recipe.pruning.share:.0%} of the nodes removed by {CRITERION_TITLES[recipe.pruning.criterion]}."
    )
    if own is not None:
        method += f" {own_network.describe(own)}"
    directions = []
    if sealing := recipe.sealing:
        method += f" Sealed to rank {sealing.rank} with {sealing.levels} levels, "
        if sealing.through_levels:
            method += "through which the pruned layers were trained further."
            directions = recipe.health.columns[: sealing.rank]
        else:
            erased = f", and linear traces of {' and '.join(sealing.erase)} erased" if sealing.erase else ""
            method += (
                f"with a penalty of {sealing.speaker_penalty:g} on the variation between speakers{erased}."
            )
        if sealing.dither:
            method += f" Noise takes {sealing.dither:.0%} of each value's range."
    elif recipe.health.linear_penalty:
        method += " The health head is a ridge regression on a recording's mean vector."
    privacy = _SEALED_PRIVACY if sealing else _PRUNED_PRIVACY
    return Description(
        recipe.id,
        method,
        privacy,
        recipe.licence,
        recipe.extractor.front_end,
        recipe.health,
        recipe.corpora,
        backbone,
        recipe.min_snr_db,
        directions,
    )
