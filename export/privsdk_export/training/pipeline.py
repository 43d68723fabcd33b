"""A recipe from end to end: check, read, train every run, calibrate, export."""

import shutil
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import nn

from privsdk._core import CARD_FILE, Card, PrivsdkError, cut_windows
from privsdk_export.data.split import write_split
from privsdk_export.jobs.progress import Report
from privsdk_export.settings.recipe import Recipe
from privsdk_export.training.calibration import calibrate
from privsdk_export.training.catalogue import Run, plan_runs, read_catalogue, require_enough_speakers
from privsdk_export.training.model_folder import write_model
from privsdk_export.training.run import Trained, train_run
from privsdk_export.training.utterances import (
    Utterance,
    features_checkpoint,
    for_task,
    load_utterances,
    with_labels,
)
from privsdk_export.training.validation import apply, scored_for_health

_OWN_CHECKPOINTS = ".checkpoints"


def train(recipe: Recipe, folder: Path, checkpoints: Path | None, report: Report) -> tuple[Card, int]:
    """Write the model into `folder`. Return its card, and how many recordings held no speech."""
    if (folder / CARD_FILE).exists():
        raise PrivsdkError(f"{folder}: already holds a model; choose another folder")
    if suppressed := [corpus.name for corpus in recipe.corpora if corpus.suppress_noise]:
        raise PrivsdkError(
            f"{suppressed[0]}: the runtime does not suppress noise, so a model trained with suppress_noise "
            "cannot be exported; remove that setting, or study it with `privsdk compare`"
        )
    entries, split = read_catalogue(recipe)
    write_split(split, folder / "split.csv")

    start = features_checkpoint(checkpoints or folder / _OWN_CHECKPOINTS, entries, recipe)
    utterances = load_utterances(entries, recipe, start, report)
    require_enough_speakers([utterance.entry for utterance in utterances], recipe)
    start = with_labels(start, recipe, train_run.__module__)
    final, *folds = (
        train_run(run, utterances, recipe, start, _named(run, report)) for run in plan_runs(recipe)
    )

    calibration = calibrate(*_unseen_logits(folds or [final]), recipe.health.sensitivity)
    if folds:
        final = replace(final, figures=_with_out_of_fold_health(final.figures, folds))

    windows = _example_windows(utterances)
    for trained in folds:
        write_model(trained, calibration, recipe, windows, folder / "folds" / trained.run.name)
    card = write_model(final, calibration, recipe, windows, folder)
    if checkpoints is None:
        shutil.rmtree(folder / _OWN_CHECKPOINTS)
    return card, len(entries) - len(utterances)


def _named(run: Run, report: Report) -> Report:
    return lambda stage, done, total: report(f"{run.name}, {stage}", done, total)


def _unseen_logits(models: Sequence[Trained]) -> tuple[list[float], list[bool]]:
    """Return each model's mean log-odds for the recordings that it never saw, and their labels."""
    logits, positive = [], []
    for trained in models:
        utterances = scored_for_health(trained.unseen)
        network = nn.Sequential(trained.extractor, trained.health)
        logits += [float(windows.mean()) for windows in apply(network, utterances, torch.device("cpu"))]
        positive += [utterance.entry.positive for utterance in utterances]
    return logits, positive


def _with_out_of_fold_health(figures: dict[str, Any], folds: Sequence[Trained]) -> dict[str, Any]:
    """The final model has seen every fold, so its health figures are the mean of the fold models'."""
    figures = deepcopy(figures)
    for stage, own in figures.items():
        own["out_of_fold_health_auc"] = fmean(fold.figures[stage]["test"]["health_auc"] for fold in folds)
    return figures


def _example_windows(utterances: Sequence[Utterance]) -> torch.Tensor:
    recordings = [utterance.entry.recording for utterance in for_task(utterances, "health")[:8]]
    return torch.tensor(np.concatenate([cut_windows(recording.read())[:16] for recording in recordings]))
