"""A backbone as it is stored: its weights, and a card that names the speakers behind them."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from safetensors.torch import load, save

from privsdk._core import PrivsdkError, reading
from privsdk_export.data.cache import Tensors
from privsdk_export.data.files import write_files
from privsdk_export.nets.extractor import Extractor
from privsdk_export.nets.speech_check import SpeechCheck
from privsdk_export.settings.backbone_card import CARD_FILE, BackboneCard, read_backbone_card
from privsdk_export.training.onnx_export import round_to_half

_WEIGHTS_FILE = "weights.safetensors"
_CHECK = "check."


def write_backbone(
    extractor: Extractor, check: SpeechCheck | None, about: Mapping[str, object], folder: Path
) -> None:
    """`about` holds the card's fields, but for those that the weights give."""
    round_to_half(extractor)
    tensors = extractor.state_dict() | {
        name: weights.half() for name, weights in extractor.named_parameters()
    }
    tensors |= check.state_dict(prefix=_CHECK) if check else {}
    weights = save({name: value.detach().contiguous() for name, value in tensors.items()})
    own = {"hash": hashlib.sha256(weights).hexdigest(), "extractor": extractor.architecture}
    card = BackboneCard.model_validate({**about, **own})
    write_files(folder, {_WEIGHTS_FILE: weights, CARD_FILE: card.model_dump_json(indent=1) + "\n"})


def load_backbone(folder: Path) -> Extractor:
    own = {name: tensor for name, tensor in _tensors(folder).items() if not name.startswith(_CHECK)}
    return Extractor(read_backbone_card(folder).extractor, own).eval()


def load_speech_check(folder: Path) -> SpeechCheck:
    tensors = _tensors(folder)
    own = {name.removeprefix(_CHECK): tensors[name] for name in tensors if name.startswith(_CHECK)}
    check = SpeechCheck(len(own["feature_mean"]))
    check.load_state_dict(own)
    return check.eval()


def _tensors(folder: Path) -> Tensors:
    with reading(folder / _WEIGHTS_FILE) as file:
        weights = file.read()
    if hashlib.sha256(weights).hexdigest() != read_backbone_card(folder).hash:
        raise PrivsdkError(f"{folder}: its weights do not match the hash in {CARD_FILE}; copy it again")
    return load(weights)
