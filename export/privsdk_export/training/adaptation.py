"""Fit a sealed projection, or a health head, on the frozen backbone from one manifest."""

import re
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
import torch

from privsdk._core import SAMPLE_RATE, Card, PrivsdkError
from privsdk._tables import Recording
from privsdk_export.data.split import FOLD_SHARES, FOLDS, make_split, write_split
from privsdk_export.evaluation.bootstrap import Estimate
from privsdk_export.jobs.progress import Report
from privsdk_export.nets.extractor import Extractor
from privsdk_export.nets.sealed import Sealed
from privsdk_export.nets.speech_check import SpeechCheck
from privsdk_export.settings.backbone_card import NEWEST, BackboneCard, find_backbone, read_backbone_card
from privsdk_export.settings.recipe import Corpus
from privsdk_export.settings.sealing import Sealing
from privsdk_export.training.backbone.folder import load_backbone, load_speech_check
from privsdk_export.training.calibration import agreement, chance_for
from privsdk_export.training.catalogue import Entry, Run
from privsdk_export.training.familiarity import fit_familiarity
from privsdk_export.training.model_folder import Description, refuse_to_overwrite, write_models
from privsdk_export.training.own_recordings import OwnRecordings
from privsdk_export.training.run import Trained
from privsdk_export.training.sealing.groups import patient_groups
from privsdk_export.training.sealing.seal import fit_head, seal
from privsdk_export.training.speech_check import keep_speech
from privsdk_export.training.utterances import Utterance, read_utterances, through

# The ridge is this over the number of speakers. It is fixed, so the user's speakers choose no setting.
_RIDGE_SPEAKERS = 2500
_MOST_COPIES, _MOST_COPIED_SECONDS = 4, 4 * 3600
_MOST_HOURS = 20
_FEWEST_KEPT = 0.85
# One manifest holds one kind of task, so its limit can be tighter than that of a recipe's several corpora.
_FAMILIAR_SHARE, _MOST_DIRECTIONS, _SPEAKERS_PER_DIRECTION = 0.95, 32, 6
# From this AUC or rank correlation, a trait alone follows the labels or the ratings.
_CONFOUNDING = {"AUC": 0.6, "rank correlation": 0.3}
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
    figure: str
    """What `agreements` are."""
    agreements: dict[str, Estimate]
    """Of the model, out of fold, and of each baseline that the manifest allows."""
    warnings: list[str]
    speakers: int
    without_speech: int


def adapt(own: OwnRecordings, folder: Path, report: Report, *, sealed: bool = True) -> Adapted:
    refuse_to_overwrite(folder)
    seconds = {recording: len(recording.read()) / SAMPLE_RATE for recording in own.recordings}
    if (total := sum(seconds.values())) > 3600 * _MOST_HOURS:
        raise PrivsdkError(
            f"{own.manifest}: holds over {_MOST_HOURS} hours of audio; keep fewer rows for each speaker"
        )
    copies = min(_MOST_COPIES, int(_MOST_COPIED_SECONDS / max(total, 1)))
    corpus = Corpus(
        name="own recordings",
        manifest=own.manifest,
        tasks=["health"],
        altered_copies=copies,
        balance_age=True,
    )
    source = find_backbone(NEWEST)
    backbone, backbone_card = load_backbone(source), read_backbone_card(source)
    front_end = backbone_card.extractor.front_end
    utterances, check = _speech(
        read_utterances(own.entries(corpus), front_end, report), load_speech_check(source)
    )
    heard = [utterance.entry for utterance in utterances]
    own.require_both_groups(heard, " with audible speech")

    # Patients are dealt out last, so that a speaker who has both labels counts as one.
    sides = [one.recording.model_copy(update={"label": str(one.positive), "matched": None}) for one in heard]
    split = make_split(sorted(sides, key=lambda one: str(one.label)), FOLD_SHARES, seed=0)
    split |= make_split([one for one in own.recordings if one.group not in split], FOLD_SHARES, seed=0)
    write_split(split, folder / "split.csv")
    inputs = [
        Utterance(replace(one.entry, part=split[one.speaker]), one.copies)
        for one in through(utterances, backbone.summarise)
    ]
    runs, models = [Run(0), *(Run(0, fold) for fold in FOLDS)], []
    for run in runs:
        trained = _fit(run, backbone, check, inputs, sealed)
        models.append(replace(trained, speakers=sorted({*trained.speakers, *backbone_card.speakers})))
        report("fitting", len(models), len(runs))

    final, *folds = models
    figure = "rank correlation" if own.health.rating else "AUC"
    agreements = _compare({entry: score for fold in folds for entry, score in fold.unseen.items()}, seconds)
    warnings = _warnings(agreements, figure, heard, backbone_card)
    found = {name: each.model_dump(mode="json") for name, each in agreements.items()}
    speakers, windows = len({one.speaker for one in heard}), np.median([len(one.features) for one in inputs])
    about = Description(
        id=re.sub(r"[^A-Za-z0-9._-]+", "-", folder.resolve().name).strip("-._")[:48] or "adapted",
        method=" ".join(
            [_method(backbone_card.id, sealed, speakers, figure, agreements["model"]), *warnings]
        ),
        privacy=_SEALED if sealed else _UNSEALED,
        licence="Not stated",
        front_end=front_end,
        health=own.health.model_copy(update={"min_windows": min(5, int(windows))}),
        corpora=[corpus.model_copy(update={"credit": f"{speakers} speakers, {total / 60:.0f} minutes"})],
        backbone=backbone_card,
        min_snr_db=backbone_card.min_snr_db if check else None,
        directions=[own.health.condition],
    )
    figures = {f"cross_validated_{figure.lower().replace(' ', '_')}": found}
    card = write_models(replace(final, figures=figures), folds, about, utterances, folder)
    return Adapted(card, figure, agreements, warnings, speakers, len(own.recordings) - len(heard))


def _speech(detected: list[Utterance], check: SpeechCheck) -> tuple[list[Utterance], SpeechCheck | None]:
    """Use the backbone's speech check, unless it drops much of what webrtcvad keeps of these voices."""
    checked = keep_speech(check, detected)
    before, after = (sum(len(one.features) for one in own) for own in (detected, checked))
    return (checked, check) if after >= _FEWEST_KEPT * before else (detected, None)


@torch.no_grad()
def _fit(
    run: Run, backbone: Extractor, check: SpeechCheck | None, inputs: Sequence[Utterance], sealed: bool
) -> Trained:
    train = [one for one in inputs if one.entry.part != run.held_out]
    left_out = [one for one in inputs if one.entry.part == run.held_out]
    speakers = sorted({one.speaker for one in train})
    ridge = _RIDGE_SPEAKERS / len(speakers)
    if sealed:
        settings = Sealing(weight_penalty=ridge / 10)
        narrow = Sealed(deepcopy(backbone), settings).eval()
        head = seal(narrow, train, settings)
        unseen = {
            one.entry: float(head.from_code(narrow.code_and_margin(one.features)[0]).mean())
            for one in left_out
        }
        return Trained(run, narrow, head, check, speakers, unseen, {})

    def last_layer(summary: torch.Tensor) -> torch.Tensor:
        return backbone.spread(backbone.output(summary))

    vectors = through(train, last_layer)
    directions = int(np.clip(len(speakers) // _SPEAKERS_PER_DIRECTION, 2, _MOST_DIRECTIONS))
    familiarity = fit_familiarity(vectors, directions, _FAMILIAR_SHARE)
    linear = fit_head(patient_groups(vectors, 1), ridge)
    unseen = {one.entry: float(linear(last_layer(one.features)).mean()) for one in left_out}
    return Trained(run, backbone, linear, check, speakers, unseen, {}, familiarity)


def _compare(scores: dict[Entry, float], seconds: dict[Recording, float]) -> dict[str, Estimate]:
    """A baseline is read in whichever direction suits it better, on the rows that have it."""
    columns = {
        "model": list(scores.values()),
        "duration": [seconds[entry.recording] for entry in scores],
        "age": [entry.recording.age for entry in scores],
        "sex": [entry.recording.sex and entry.recording.sex == "f" for entry in scores],
    }
    agreements = {}
    for name, column in columns.items():
        known = np.isfinite(values := np.array(column, float))
        if len({entry.positive for entry in compress(scores, known)}) == 2:
            agreements[name] = agreement(
                list(compress(scores, known)), values[known], either_way=name != "model"
            )
    return agreements


def _warnings(
    agreements: dict[str, Estimate], figure: str, heard: Sequence[Entry], backbone: BackboneCard
) -> list[str]:
    warnings, speakers = [], {entry.speaker for entry in heard}
    if unknown := [trait for trait in ("age", "sex") if trait not in agreements]:
        warnings.append(
            f"The manifest gives no {' or '.join(unknown)}, so the groups may differ in that alone."
        )
    if apart := [
        name for name, one in agreements.items() if name != "model" and one.value >= _CONFOUNDING[figure]
    ]:
        warnings.append(f"The groups are not matched for {' or '.join(apart)}, which may confound the label.")
    if agreements["model"].low <= chance_for(heard):
        warnings.append("The interval includes chance, so no health signal is established.")
    if rated := speakers.intersection(backbone.labelled_speakers):
        warnings.append(
            f"The backbone learned from {len(rated)} of these speakers' ratings, which flatters the figure."
        )
    if known := speakers.intersection(backbone.speakers) - rated:
        warnings.append(f"The backbone has heard {len(known)} of these speakers, without their labels.")
    return warnings


def _method(backbone: str, sealed: bool, speakers: int, figure: str, found: Estimate) -> str:
    fitted = "a projection sealed to rank 1 with 4 levels" if sealed else "a linear health head"
    value = "{:.2f} ({:.2f} to {:.2f})".format(*found.with_ends)
    return (
        f"{backbone}, frozen, with {fitted}. In five folds of the same {speakers} speakers, "
        f"the {figure} is {value}. They chose no setting, and nobody else was scored."
    )
