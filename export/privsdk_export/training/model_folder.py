"""Write a trained model as the folder that the runtime loads."""

from pathlib import Path

import torch
from torch import nn

from privsdk._core import (
    CARD_FILE,
    EXTRACTOR_FILE,
    HEAD_FILE,
    Card,
    Detector,
    content_hash,
)
from privsdk_export.data.files import write_files
from privsdk_export.data.training_speakers import describe_training, write_training_speakers
from privsdk_export.nets.front_ends import FRONT_ENDS
from privsdk_export.nets.sealed import Sealed
from privsdk_export.settings.fields import CRITERION_TITLES
from privsdk_export.settings.recipe import Recipe
from privsdk_export.training.calibration import Calibration, Score
from privsdk_export.training.onnx_export import require_parity, to_onnx
from privsdk_export.training.run import Trained

_PRUNED_PRIVACY = (
    "Pruning alone does not stop a freshly trained attacker from recognising the speaker, "
    "their sex and spoken words. Treat these vectors as you would the recording."
)
_SEALED_PRIVACY = (
    "Sealing limits what a window can carry; it is not anonymity. The health signal is a clue to who "
    "speaks, and that clue grows with the amount of speech. Rely only on what an audit has measured."
)
# Rounding can tip a value that lies on the edge between two levels.
_ROWS_ON_AN_EDGE = 0.02


def write_model(
    trained: Trained, calibration: Calibration, recipe: Recipe, windows: torch.Tensor, folder: Path
) -> Card:
    """Export, check against torch on `[n, 3200]` real `windows`, and write. The card comes last."""
    sealed = trained.sealed
    front_end = FRONT_ENDS[recipe.extractor.front_end]()
    with torch.no_grad():
        vectors = trained.extractor(front_end(windows))
    outputs = dict.fromkeys(["vectors", "code", "speech", "margin"] if sealed else ["vectors"], True)
    extractor = to_onnx(
        nn.Sequential(front_end, sealed or trained.extractor), windows[:2], "samples", outputs
    )
    difference = require_parity(extractor, windows, "samples", vectors, _ROWS_ON_AN_EDGE if sealed else 0)
    score = Score(trained.health, calibration).eval()
    head = to_onnx(score, vectors[:2], "vectors", {"score": False})
    require_parity(head, vectors, "vectors", score(vectors).detach())

    detector = Detector(learned_threshold=float(sealed.check.threshold) if sealed else None)
    figures = trained.figures | {"onnx_difference": difference}
    fields = {
        "id": recipe.id if trained.run.held_out is None else f"{recipe.id}-{trained.run.name}",
        "hash": content_hash(extractor, head, detector),
        "detector": detector,
        "method": _method(recipe),
        "privacy": _SEALED_PRIVACY if sealed else _PRUNED_PRIVACY,
        "licence": recipe.licence,
        "training": describe_training(recipe.corpora, trained.speakers, trained.run.seed, figures=figures),
        "health": recipe.health.model_dump() | {"threshold": calibration.threshold},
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


def _method(recipe: Recipe) -> str:
    pruned = (
        "PPA-Pruning: trained on health, speaker and words with GradNorm, then "
        f"{recipe.pruning.share:.0%} of the nodes removed by {CRITERION_TITLES[recipe.pruning.criterion]}."
    )
    if (sealing := recipe.sealing) is None:
        return pruned
    erased = f", and linear traces of {' and '.join(sealing.erase)} erased" if sealing.erase else ""
    source = pruned if sealing.reads_nodes else "Fixed measures of each window; no pruned layer is used."
    return (
        f"{source} Sealed to rank {sealing.rank} with {sealing.levels} levels, with a penalty of "
        f"{sealing.speaker_penalty:g} on the variation between speakers{erased}."
    )
