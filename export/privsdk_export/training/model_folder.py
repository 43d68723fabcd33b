"""Calibrate trained models, and write each as the folder that the runtime loads."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from privsdk._core import (
    CARD_FILE,
    CARD_VERSION,
    EXTRACTOR_FILE,
    HEAD_FILE,
    Card,
    Detector,
    PrivsdkError,
    content_hash,
    cut_windows,
)
from privsdk_export.data.files import write_files
from privsdk_export.data.outputs import check_folder
from privsdk_export.data.training_speakers import describe_training, write_training_speakers
from privsdk_export.nets.front_ends import FRONT_ENDS
from privsdk_export.nets.own import OwnExtractor
from privsdk_export.nets.released import ReleasedGraph
from privsdk_export.nets.sealed import Sealed
from privsdk_export.settings.backbone_card import BackboneCard
from privsdk_export.settings.recipe import Corpus, Health
from privsdk_export.training.calibration import (
    Calibration,
    RatingLine,
    Score,
    agreement,
    calibrate,
    chance_for,
    fit_ratings,
)
from privsdk_export.training.onnx_export import require_parity, to_onnx
from privsdk_export.training.run import Trained
from privsdk_export.training.utterances import Utterance, for_task

AT_CHANCE = (
    "On speakers whom it never heard, it was not shown to be better than chance, so it gives no flags."
)
# Rounding can tip a value that lies on the edge between two levels.
_ROWS_ON_AN_EDGE = 0.02


@dataclass(frozen=True)
class Description:
    """What a model and its fold models have in common."""

    id: str
    method: str
    privacy: str
    licence: str
    front_end: str
    health: Health
    corpora: Sequence[Corpus]
    backbone: BackboneCard | None
    min_snr_db: float | None = None
    directions: Sequence[str] = ()
    """What each value of a sealed code follows."""


@dataclass(frozen=True)
class _Reading:
    """How the head's outputs are read, from the speakers whom the models never saw."""

    calibration: Calibration
    line: RatingLine | None
    usual_error: float
    better_than_chance: bool


def refuse_to_overwrite(folder: Path) -> None:
    if (folder / CARD_FILE).exists():
        raise PrivsdkError(f"{folder}: already holds a model; choose another folder")
    check_folder(folder, "train")


def write_models(
    final: Trained,
    folds: Sequence[Trained],
    about: Description,
    utterances: Sequence[Utterance],
    folder: Path,
) -> Card:
    """Return the final model's card, which is written last. The graphs are checked on `utterances`."""
    unseen = [pair for trained in folds or [final] for pair in trained.unseen.items()]
    entries, values, rating = (
        [entry for entry, _ in unseen],
        [value for _, value in unseen],
        about.health.rating,
    )
    line = fit_ratings(entries, np.array(values), rating) if rating else None
    reading = _Reading(
        calibrate(values, [entry.positive for entry in entries], about.health.sensitivity),
        line,
        line.usual_error(entries, np.array(values)) if line else 0,
        agreement(entries, np.array(values)).low > chance_for(entries),
    )
    recordings = [utterance.entry.recording for utterance in for_task(utterances, "health")[:8]]
    windows = torch.tensor(np.concatenate([cut_windows(recording.read())[:16] for recording in recordings]))
    for trained in folds:
        _write_model(trained, reading, about, windows, folder / "folds" / trained.run.name)
    return _write_model(final, reading, about, windows, folder)


@torch.no_grad()
def _write_model(
    trained: Trained, reading: _Reading, about: Description, windows: torch.Tensor, folder: Path
) -> Card:
    sealed, check = trained.extractor if isinstance(trained.extractor, Sealed) else None, trained.check
    released = ReleasedGraph(FRONT_ENDS[about.front_end](), trained.extractor, check).eval()
    vectors = released(windows)[0]
    extractor = to_onnx(released, windows[:2], "samples", dict.fromkeys(released.outputs, True))
    spared, is_own = _ROWS_ON_AN_EDGE if sealed else 0, isinstance(trained.extractor, OwnExtractor)
    difference = require_parity(extractor, windows, "samples", vectors, spared, relative=is_own)
    score = Score(trained.health, reading.calibration, reading.line, trained.familiarity).eval()
    head = to_onnx(score, vectors[:2], "vectors", dict.fromkeys(score.outputs, False))
    require_parity(head, vectors, "vectors", score(vectors)[0])

    detector = Detector()
    if check:
        detector = Detector(
            learned_threshold=float(check.threshold), graph_only=True, min_snr_db=about.min_snr_db
        )
    figures = trained.figures | {"onnx_difference": difference}
    own = {corpus.name for corpus in about.corpora}
    inherited = (
        [source for source in about.backbone.sources if source.name not in own] if about.backbone else []
    )
    fields = {
        "format_version": CARD_VERSION,
        "id": about.id if trained.run.held_out is None else f"{about.id}-{trained.run.name}",
        "hash": content_hash(extractor, head, detector),
        "detector": detector,
        "method": about.method if reading.better_than_chance else f"{about.method} {AT_CHANCE}",
        "privacy": about.privacy,
        "licence": about.licence,
        "training": describe_training(
            [*about.corpora, *inherited], trained.speakers, trained.run.seed, figures=figures
        ),
        "health": _health(about.health, reading),
        "sealing": _sealing(sealed, about.directions) if sealed else None,
    }
    card = Card.model_validate(fields)
    write_training_speakers(trained.speakers, card.hash, folder)
    write_files(
        folder, {EXTRACTOR_FILE: extractor, HEAD_FILE: head, CARD_FILE: card.model_dump_json(indent=1) + "\n"}
    )
    return card


def _health(health: Health, reading: _Reading) -> dict[str, object]:
    fields = health.model_dump(include={"condition", "min_windows"})
    fields |= {"threshold": reading.calibration.threshold, "better_than_chance": reading.better_than_chance}
    if rating := health.rating:
        scale = {"name": rating.name or rating.column, "usual_error": float(f"{reading.usual_error:.3g}")}
        fields["scale"] = scale | rating.model_dump(include={"lowest", "highest"})
    return fields


def _sealing(sealed: Sealed, directions: Sequence[str]) -> dict[str, object]:
    return {
        "rank": len(sealed.basis),
        "step": sealed.step,
        "levels": sealed.levels,
        "basis": sealed.basis.tolist(),
        "directions": list(directions),
    }
