"""Calibrate trained models, and write each as the folder that the runtime loads."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from privsdk._core import (
    CARD_FILE,
    EXTRACTOR_FILE,
    HEAD_FILE,
    Card,
    Detector,
    PrivsdkError,
    content_hash,
    cut_windows,
)
from privsdk_export.data.files import write_files
from privsdk_export.data.training_speakers import describe_training, write_training_speakers
from privsdk_export.nets.front_ends import FRONT_ENDS
from privsdk_export.nets.sealed import Sealed
from privsdk_export.settings.backbone_card import BackboneCard
from privsdk_export.settings.recipe import Corpus, Health
from privsdk_export.training.calibration import Calibration, Score, calibrate
from privsdk_export.training.onnx_export import require_parity, to_onnx
from privsdk_export.training.run import Trained
from privsdk_export.training.utterances import Utterance, for_task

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


def refuse_to_overwrite(folder: Path) -> None:
    if (folder / CARD_FILE).exists():
        raise PrivsdkError(f"{folder}: already holds a model; choose another folder")


def write_models(
    final: Trained,
    folds: Sequence[Trained],
    about: Description,
    utterances: Sequence[Utterance],
    folder: Path,
) -> Card:
    """Return the final model's card, which is written last. The graphs are checked on `utterances`."""
    unseen = [pair for trained in folds or [final] for pair in trained.unseen.items()]
    calibration = calibrate(
        [logit for _, logit in unseen], [entry.positive for entry, _ in unseen], about.health.sensitivity
    )
    recordings = [utterance.entry.recording for utterance in for_task(utterances, "health")[:8]]
    windows = torch.tensor(np.concatenate([cut_windows(recording.read())[:16] for recording in recordings]))
    for trained in folds:
        _write_model(trained, calibration, about, windows, folder / "folds" / trained.run.name)
    return _write_model(final, calibration, about, windows, folder)


@torch.no_grad()
def _write_model(
    trained: Trained, calibration: Calibration, about: Description, windows: torch.Tensor, folder: Path
) -> Card:
    sealed, front_end = trained.sealed, FRONT_ENDS[about.front_end]()
    vectors = trained.extractor(front_end(windows))
    outputs = dict.fromkeys(sealed.outputs if sealed else ["vectors"], True)
    extractor = to_onnx(
        nn.Sequential(front_end, sealed or trained.extractor), windows[:2], "samples", outputs
    )
    difference = require_parity(extractor, windows, "samples", vectors, _ROWS_ON_AN_EDGE if sealed else 0)
    outputs = dict.fromkeys(["score", "distance"] if trained.familiarity else ["score"], False)
    head = to_onnx(Score(trained.health, calibration, trained.familiarity), vectors[:2], "vectors", outputs)
    require_parity(head, vectors, "vectors", Score(trained.health, calibration).eval()(vectors))

    detector = Detector(learned_threshold=float(sealed.check.threshold) if sealed and sealed.check else None)
    figures = trained.figures | {"onnx_difference": difference}
    own = {corpus.name for corpus in about.corpora}
    inherited = (
        [source for source in about.backbone.sources if source.name not in own] if about.backbone else []
    )
    fields = {
        "id": about.id if trained.run.held_out is None else f"{about.id}-{trained.run.name}",
        "hash": content_hash(extractor, head, detector),
        "detector": detector,
        "method": about.method,
        "privacy": about.privacy,
        "licence": about.licence,
        "training": describe_training(
            [*about.corpora, *inherited], trained.speakers, trained.run.seed, figures=figures
        ),
        "health": about.health.model_dump() | {"threshold": calibration.threshold},
        "sealing": _sealing(sealed.sealed) if sealed else None,
    }
    card = Card.model_validate(fields)
    write_training_speakers(trained.speakers, card.hash, folder)
    write_files(
        folder, {EXTRACTOR_FILE: extractor, HEAD_FILE: head, CARD_FILE: card.model_dump_json(indent=1) + "\n"}
    )
    return card


def _sealing(sealed: Sealed) -> dict[str, object]:
    return {
        "rank": len(sealed.basis),
        "step": sealed.step,
        "levels": sealed.levels,
        "basis": sealed.basis.tolist(),
    }
