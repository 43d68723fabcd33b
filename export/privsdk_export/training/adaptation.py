"""Fit a health head, or a sealed projection, on the frozen backbone from one manifest."""

import re
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from privsdk._core import SAMPLE_RATE, Card, PrivsdkError, Recording, clean_name, read_manifest
from privsdk_export.data.split import FOLD_SHARES, FOLDS, make_split, write_split
from privsdk_export.evaluation.bootstrap import Estimate, area_under_curve, estimate, speaker_weights
from privsdk_export.jobs.progress import Report
from privsdk_export.nets.extractor import Extractor
from privsdk_export.nets.sealed import Sealed
from privsdk_export.settings.backbone_card import NEWEST, find_backbone, read_backbone_card
from privsdk_export.settings.recipe import Corpus, Health
from privsdk_export.settings.sealing import Sealing
from privsdk_export.training.backbone.folder import load_backbone
from privsdk_export.training.catalogue import Entry, Run
from privsdk_export.training.familiarity import fit_familiarity
from privsdk_export.training.model_folder import Description, refuse_to_overwrite, write_models
from privsdk_export.training.run import Trained
from privsdk_export.training.sealing.groups import patient_groups
from privsdk_export.training.sealing.seal import fit_head, seal
from privsdk_export.training.sealing.stage import SealedModel
from privsdk_export.training.utterances import Utterance, read_utterances, through

_FEWEST_SPEAKERS = len(FOLDS)
# The ridge is this over the number of speakers. It is fixed, so the user's speakers choose no setting.
_RIDGE_SPEAKERS = 300
_MOST_COPIES, _MOST_COPIED_SECONDS = 4, 3600
_MOST_HOURS = 20
# One manifest holds one kind of task, so its limit can be tighter than that of a recipe's several corpora.
_FAMILIARITY: dict[str, Any] = {"directions": 32, "share": 0.95}
# From this AUC, a trait alone tells the groups apart.
_CONFOUNDING = 0.6
_UNSEALED = (
    "It is not sealed: its vectors give away the speaker, their sex and words. Treat them as the recording."
)
_SEALED = (
    "Sealing limits a window to two bits; it is not anonymity. Nothing here penalised the variation between "
    "speakers, and the clue to who speaks grows with the amount of speech. Rely only on an audit's figures."
)


@dataclass(frozen=True)
class Adapted:
    card: Card
    aucs: dict[str, Estimate]
    """Of the model, out of fold, and of each baseline that the manifest allows."""
    warnings: list[str]
    speakers: int
    without_speech: int


def adapt(manifest: Path, positive: str, folder: Path, report: Report, *, sealed: bool = False) -> Adapted:
    """Every label but `positive` counts as a control."""
    refuse_to_overwrite(folder)
    recordings, positive = read_manifest(manifest, ("speaker", "label")), clean_name(positive).lower()
    _require_both_groups(recordings, positive, manifest)
    seconds = {recording: len(recording.read()) / SAMPLE_RATE for recording in recordings}
    if (total := sum(seconds.values())) > 3600 * _MOST_HOURS:
        raise PrivsdkError(
            f"{manifest}: holds over {_MOST_HOURS} hours of audio; keep fewer rows for each speaker"
        )
    copies = min(_MOST_COPIES, int(_MOST_COPIED_SECONDS / max(total, 1)))
    corpus = Corpus(
        name="own recordings", manifest=manifest, tasks=["health"], altered_copies=copies, balance_age=True
    )
    backbone_card = read_backbone_card(find_backbone(NEWEST))
    backbone, front_end = load_backbone(find_backbone(NEWEST)), backbone_card.extractor.front_end
    rows = [Entry(corpus.name, one, "train", corpus, one.label == positive) for one in recordings]
    utterances = read_utterances(rows, front_end, report)
    heard = [utterance.entry.recording for utterance in utterances]
    _require_both_groups(heard, positive, manifest, " with audible speech")

    # Patients are dealt out last, so that a speaker who has both labels counts as one.
    sides = [one.model_copy(update={"label": str(one.label == positive), "matched": None}) for one in heard]
    split = make_split(sorted(sides, key=lambda one: str(one.label)), FOLD_SHARES, seed=0)
    split |= make_split([one for one in recordings if one.group not in split], FOLD_SHARES, seed=0)
    write_split(split, folder / "split.csv")
    layers = Sealed(backbone, Sealing()).inputs if sealed else backbone.summarise
    inputs = [
        Utterance(replace(one.entry, part=split[one.speaker]), one.copies)
        for one in through(utterances, layers)
    ]
    runs, models = [Run(0), *(Run(0, fold) for fold in FOLDS)], []
    for run in runs:
        trained = _fit(run, backbone, inputs, sealed)
        models.append(replace(trained, speakers=sorted({*trained.speakers, *backbone_card.speakers})))
        report("fitting", len(models), len(runs))

    final, *folds = models
    scores = {entry: score for fold in folds for entry, score in fold.unseen.items()}
    aucs = _compare(scores, seconds)
    warnings = _warnings(aucs, {one.group for one in heard} & set(backbone_card.speakers))
    figures = {"cross_validated_auc": {name: auc.model_dump(mode="json") for name, auc in aucs.items()}}
    speakers = len({one.group for one in heard})
    about = Description(
        id=re.sub(r"[^A-Za-z0-9._-]+", "-", folder.resolve().name).strip("-._")[:48] or "adapted",
        method=" ".join([_method(backbone_card.id, sealed, speakers, aucs["model"]), *warnings]),
        privacy=_SEALED if sealed else _UNSEALED,
        licence="Not stated",
        front_end=front_end,
        health=Health(
            condition=positive, min_windows=min(5, int(np.median([len(one.features) for one in inputs])))
        ),
        corpora=[corpus.model_copy(update={"credit": f"{speakers} speakers, {total / 60:.0f} minutes"})],
        backbone=backbone_card,
    )
    card = write_models(replace(final, figures=figures), folds, about, utterances, folder)
    return Adapted(card, aucs, warnings, speakers, len(recordings) - len(heard))


def _require_both_groups(
    recordings: Sequence[Recording], positive: str, manifest: Path, kind: str = ""
) -> None:
    patients = {one.group for one in recordings if one.label == positive}
    if not patients and not kind:
        labels = ", ".join(sorted({str(one.label) for one in recordings})[:10])
        raise PrivsdkError(f"{manifest}: no row has the label {positive!r}; give one of: {labels}")
    controls = {one.group for one in recordings if one.label != positive}
    if min(len(patients), len(controls)) < _FEWEST_SPEAKERS:
        raise PrivsdkError(
            f"{manifest}: has {len(patients)} speakers{kind} labelled {positive!r} "
            f"and {len(controls)} others; give at least {_FEWEST_SPEAKERS} of each"
        )


@torch.no_grad()
def _fit(run: Run, backbone: Extractor, inputs: Sequence[Utterance], sealed: bool) -> Trained:
    train = [one for one in inputs if one.entry.part != run.held_out]
    left_out = [one for one in inputs if one.entry.part == run.held_out]
    speakers = sorted({one.speaker for one in train})
    ridge = _RIDGE_SPEAKERS / len(speakers)
    if sealed:
        settings = Sealing(weight_penalty=ridge / 10, node_penalty=0)
        narrow = Sealed(deepcopy(backbone), settings).eval()
        head = seal(narrow, train, settings)
        unseen = {
            one.entry: float(head.from_code(narrow.code_and_margin(one.features)[0]).mean())
            for one in left_out
        }
        return Trained(run, narrow, head, SealedModel(narrow, head, None), speakers, unseen, {})
    vectors = through(train, backbone.output)
    linear = fit_head(patient_groups(vectors, 1), ridge)
    unseen = {one.entry: float(linear(backbone.output(one.features)).mean()) for one in left_out}
    return Trained(
        run, backbone, linear, None, speakers, unseen, {}, fit_familiarity(vectors, **_FAMILIARITY)
    )


def _compare(scores: dict[Entry, float], seconds: dict[Recording, float]) -> dict[str, Estimate]:
    """A baseline is read in whichever direction suits it better, on the rows that have it."""
    columns = {
        "model": list(scores.values()),
        "duration": [seconds[entry.recording] for entry in scores],
        "age": [entry.recording.age for entry in scores],
        "sex": [entry.recording.sex and entry.recording.sex == "f" for entry in scores],
    }
    positive, speakers = np.array([one.positive for one in scores]), np.array([one.speaker for one in scores])
    aucs = {}
    for name, column in columns.items():
        known = np.isfinite(values := np.array(column, float))
        if len(set(positive[known])) == 2:
            auc = area_under_curve(positive[known], values[known], speaker_weights(speakers[known]))
            auc = 1 - auc if name != "model" and auc[0] < 0.5 else auc
            aucs[name] = estimate(auc, len(set(speakers[known])), share=True)
    return aucs


def _warnings(aucs: dict[str, Estimate], in_backbone: set[str]) -> list[str]:
    warnings = []
    if unknown := [trait for trait in ("age", "sex") if trait not in aucs]:
        warnings.append(
            f"The manifest gives no {' or '.join(unknown)}, so the groups may differ in that alone."
        )
    if apart := [name for name, auc in aucs.items() if name != "model" and auc.value >= _CONFOUNDING]:
        warnings.append(f"The groups are not matched for {' or '.join(apart)}, which may confound the label.")
    if aucs["model"].with_ends[1] <= 0.5:
        warnings.append("The interval includes chance, so no health signal is established.")
    if in_backbone:
        warnings.append(f"The backbone has heard {len(in_backbone)} of these speakers, without their labels.")
    return warnings


def _method(backbone: str, sealed: bool, speakers: int, auc: Estimate) -> str:
    fitted = "a projection sealed to rank 1 with 4 levels" if sealed else "a linear health head"
    return (
        f"{backbone}, frozen and not pruned, with {fitted}. In five folds of the same {speakers} speakers, "
        "the AUC is {:.2f} ({:.2f} to {:.2f}). They chose no setting, and nobody else was scored.".format(
            *auc.with_ends
        )
    )
