"""The card of a DACS model folder, `dacs.json`, and the graphs that it vouches for."""

import hashlib
import json
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from privsdk._core import AuditFigure, Graph, PrivsdkError, Training, describe_invalid, reading, refuse_newer
from privsdk_export.data.files import file_hash

CARD_FILE = "dacs.json"
ENCODER_FILE, INT8_ENCODER_FILE = "encoder.onnx", "encoder-int8.onnx"
GATE_FILE, DECODER_FILE = "gate.onnx", "decoder.onnx"
MAX_P = 100
_MAX_CARD_BYTES = 16 * 2**20
_WAY_OUT = "give a folder that `privsdk dacs train` wrote"


class Card(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format_version: Literal[1] = 1
    id: str = Field(min_length=1)
    files: dict[str, str]
    """The SHA-256 of each graph. A device or a server needs only its own."""
    encoder: str
    hop_samples: int = Field(ge=1)
    width: int = Field(ge=1)
    """Of a frame that is sent."""
    tokens: list[str]
    """The text of each of the decoder's outputs. The blank's is empty."""
    p: int | None = Field(ge=-MAX_P, le=MAX_P)
    """At which the figures were measured. None if the model has no gate."""
    keeps_timing: bool = True
    """If not, the device sends the tokens of the text, and not one for each frame."""
    method: str
    privacy: str
    licence: str
    training: Training
    audit: list[AuditFigure] = []

    @property
    def hash(self) -> str:
        """Covers all that decides the embeddings and their transcript."""
        decisive = [sorted(self.files.items()), self.hop_samples, self.tokens, self.keeps_timing]
        return hashlib.sha256(json.dumps(decisive).encode()).hexdigest()


def read_card(folder: Path) -> Card:
    path = folder / CARD_FILE
    if not path.is_file():
        raise PrivsdkError(f"{folder}: holds no {CARD_FILE}; {_WAY_OUT}")
    try:
        with reading(path) as file:
            fields = json.loads(file.read(_MAX_CARD_BYTES))
        refuse_newer(fields, 1, path)
        return Card.model_validate(fields)
    except (ValueError, RecursionError) as error:
        cause = describe_invalid(error) if isinstance(error, ValidationError) else "is not JSON"
        raise PrivsdkError(f"{path}: {cause}; {_WAY_OUT}") from None


def open_graph(path: Path) -> Graph:
    return Graph(path, str(path))


def load_graph(folder: Path, name: str, card: Card) -> Graph:
    if file_hash(folder / name) != card.files.get(name):
        raise PrivsdkError(f"{folder / name}: does not match the hash in {CARD_FILE}; copy the model again")
    return open_graph(folder / name)
