"""Finding, checking and running a model folder."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError

from privsdk._card import CARD_FILE, EXTRACTOR_FILE, HEAD_FILE, Card, Detector
from privsdk._errors import PrivsdkError, describe_invalid, refuse_newer
from privsdk._onnx import Graph

BUNDLED = Path(__file__).parent / "models"
_CARD_VERSION = 1
_WAY_OUT = "copy or export the model again"


@dataclass(frozen=True)
class Model:
    """A card, and the graphs that were checked against its hash."""

    card: Card
    folder: Path
    _extractor_bytes: bytes = field(repr=False)
    _head_bytes: bytes = field(repr=False)

    @cached_property
    def extractor(self) -> Graph:
        return Graph(self._extractor_bytes, str(self.folder / EXTRACTOR_FILE))

    @cached_property
    def _head(self) -> Graph:
        return Graph(self._head_bytes, str(self.folder / HEAD_FILE))

    def score(self, vectors: ArrayLike) -> float:
        """Return the health head's probability for the `[n, 896]` vectors of one recording."""
        (score,) = self._head.run(["score"], vectors=np.asarray(vectors, np.float32))
        return float(score.item())


def content_hash(extractor: bytes, head: bytes, detector: Detector) -> str:
    """Return the SHA-256 of what decides a model's output.

    Detector settings at their default are left out, so that adding a setting changes no hash.
    """
    settings = json.dumps(detector.model_dump(exclude_defaults=True), sort_keys=True, separators=(",", ":"))
    parts = (extractor, head, settings.encode())
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def load_model(name_or_folder: str | os.PathLike[str] = "default") -> Model:
    """Load a bundled model by name or id, or else a folder. A `Path` is always a folder."""
    folder = _find(name_or_folder)
    card = _parse_card(folder / CARD_FILE)
    extractor, head = _read(folder / EXTRACTOR_FILE), _read(folder / HEAD_FILE)
    if content_hash(extractor, head, card.detector) != card.hash:
        raise PrivsdkError(f"{folder}: its files do not match the hash in {CARD_FILE}; {_WAY_OUT}")
    return Model(card, folder, extractor, head)


def _find(name_or_folder: str | os.PathLike[str]) -> Path:
    bundled = {card.parent.name: card.parent for card in BUNDLED.glob(f"*/{CARD_FILE}")}
    if bundled:
        names = json.loads(_read(BUNDLED / "names.json"))
        bundled |= {name: BUNDLED / model_id for name, model_id in names.items()}
    if isinstance(name_or_folder, str) and name_or_folder in bundled:
        return bundled[name_or_folder]
    if os.path.isdir(name_or_folder):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        return Path(name_or_folder)
    choices = ", ".join([*sorted(bundled), "a model folder"])
    raise PrivsdkError(f"{name_or_folder}: no such model; give one of: {choices}")


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise PrivsdkError(f"{path}: cannot read ({error.strerror}); {_WAY_OUT}") from error


def _parse_card(path: Path) -> Card:
    try:
        fields = json.loads(_read(path))
        refuse_newer(fields, _CARD_VERSION, path)
        return Card.model_validate(fields)
    except ValidationError as error:
        raise PrivsdkError(f"{path}: {describe_invalid(error)}; {_WAY_OUT}") from error
    except ValueError as error:
        raise PrivsdkError(f"{path}: is not JSON; {_WAY_OUT}") from error
