"""A backbone as it is stored: its weights, and a card that names the speakers behind them."""

import hashlib
from pathlib import Path

from safetensors.torch import load, save

from privsdk._core import PrivsdkError, reading
from privsdk_export.data.files import write_files
from privsdk_export.nets.extractor import Extractor
from privsdk_export.settings.backbone import BackboneRecipe
from privsdk_export.settings.backbone_card import CARD_FILE, BackboneCard, read_backbone_card
from privsdk_export.training.onnx_export import round_to_half

_WEIGHTS_FILE = "weights.safetensors"


def write_backbone(extractor: Extractor, recipe: BackboneRecipe, speakers: list[str], folder: Path) -> None:
    round_to_half(extractor)
    halves = {name: weights.detach().half() for name, weights in extractor.named_parameters()}
    weights = save({name: value.contiguous() for name, value in (extractor.state_dict() | halves).items()})
    sources = [corpus.model_dump(include={"name", "credit"}) for corpus in recipe.corpora]
    card = BackboneCard(
        id=recipe.id,
        hash=hashlib.sha256(weights).hexdigest(),
        licence=recipe.licence,
        extractor=recipe.extractor,
        sources=[*sources, {"name": "teacher", "credit": recipe.teacher.credit}],  # type: ignore[list-item]
        speakers=speakers,
    )
    write_files(folder, {_WEIGHTS_FILE: weights, CARD_FILE: card.model_dump_json(indent=1) + "\n"})


def load_backbone(folder: Path) -> Extractor:
    card = read_backbone_card(folder)
    with reading(folder / _WEIGHTS_FILE) as file:
        weights = file.read()
    if hashlib.sha256(weights).hexdigest() != card.hash:
        raise PrivsdkError(f"{folder}: its weights do not match the hash in {CARD_FILE}; copy it again")
    return Extractor(card.extractor, load(weights)).eval()
