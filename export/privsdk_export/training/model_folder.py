"""Write a trained model as the folder that the runtime loads."""

from pathlib import Path

import torch
from torch import nn

from privsdk._card import CARD_FILE, EXTRACTOR_FILE, HEAD_FILE, Card, Corpus, Detector, Health, Training
from privsdk._files import atomic_write
from privsdk._model import content_hash
from privsdk_export.nets.front_ends import FRONT_ENDS
from privsdk_export.onnx_export import require_parity, to_onnx
from privsdk_export.recipe import Recipe
from privsdk_export.training.calibration import Calibration, Score
from privsdk_export.training.run import Trained

_PRUNED_PRIVACY = (
    "Not private. Pruning alone does not stop a freshly trained attacker from recognising the speaker, "
    "their sex and spoken words. Treat these vectors as you would the recording."
)


def write_model(
    trained: Trained, calibration: Calibration, recipe: Recipe, windows: torch.Tensor, folder: Path
) -> Card:
    """Export, check against torch on `[n, 3200]` real `windows`, and write. The card comes last."""
    extractor = nn.Sequential(FRONT_ENDS[recipe.extractor.front_end](), trained.extractor)
    extractor_graph = to_onnx(extractor, windows[:2], "samples", {"vectors": True})
    difference = require_parity(extractor, extractor_graph, windows, "samples", "vectors")
    vectors = extractor(windows).detach()
    score = Score(trained.health, calibration)
    head_graph = to_onnx(score, vectors[:2], "vectors", {"score": False})
    require_parity(score, head_graph, vectors, "vectors", "score")

    detector = Detector()
    card = Card(
        id=recipe.id if trained.run.held_out is None else f"{recipe.id}-{trained.run.name}",
        hash=content_hash(extractor_graph, head_graph, detector),
        detector=detector,
        method=(
            "PPA-Pruning: trained on health, speaker and words with GradNorm, then "
            f"{recipe.pruning.share:.0%} of the nodes removed by Integrated Gradients."
        ),
        privacy=_PRUNED_PRIVACY,
        licence=recipe.licence,
        training=Training(
            corpora=[Corpus(name=corpus.name, credit=corpus.credit) for corpus in recipe.corpora],
            speakers=trained.speakers,
            seed=trained.run.seed,
            figures=trained.figures | {"onnx_difference": difference},
        ),
        health=Health(
            condition=recipe.health.condition,
            min_windows=recipe.health.min_windows,
            threshold=calibration.threshold,
        ),
    )
    card_text = card.model_dump_json(indent=1) + "\n"
    files = {EXTRACTOR_FILE: extractor_graph, HEAD_FILE: head_graph, CARD_FILE: card_text.encode()}
    for name, content in files.items():
        with atomic_write(folder / name) as temporary:
            temporary.write_bytes(content)
    return card
