"""Finding, checking and running a model folder."""

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import ValidationError

from privsdk._core.card import CARD_FILE, EXTRACTOR_FILE, HEAD_FILE, Card, Detector
from privsdk._core.documents import read_json
from privsdk._core.errors import PrivsdkError, describe_invalid, refuse_newer
from privsdk._core.files import as_path, read_limited
from privsdk._core.graph import Graph
from privsdk._core.windows import DIMENSIONS, WINDOW_SAMPLES, Samples

BUNDLED = Path(__file__).parents[1] / "models"
_ONCE_NAMED = {"default": ("sealed-1", "sealed-2"), "paper": ("paper-1",)}
_CARD_VERSION = 1
_MAX_GRAPH_BYTES = 256 * 2**20
_BATCH_WINDOWS = 16
# In steps of a code, or in probability of speech. `benchmarks/batching.py` measures how far rounding goes.
_SAFE_MARGIN = 0.002
_WAY_OUT = "copy or export the model again"


@dataclass(frozen=True)
class Model:
    """A card, and the graphs that were checked against its hash."""

    card: Card
    folder: Path
    _extractor_bytes: bytes = field(repr=False)
    _head_bytes: bytes = field(repr=False)

    @property
    def graph_files(self) -> tuple[bytes, bytes]:
        """The contents of the extractor's file and the head's."""
        return self._extractor_bytes, self._head_bytes

    @cached_property
    def _extractor(self) -> Graph:
        return Graph(self._extractor_bytes, str(self.folder / EXTRACTOR_FILE))

    @cached_property
    def _head(self) -> Graph:
        return Graph(self._head_bytes, str(self.folder / HEAD_FILE))

    @property
    def _outputs(self) -> list[str]:
        return ["vectors"] if self.card.detector.learned_threshold is None else ["vectors", "speech"]

    def check(self) -> None:
        """Raise now, and not at the first speech, if the extractor graph breaks its contract."""
        silence = np.zeros((1, WINDOW_SAMPLES), np.float32)
        shapes = [output.shape for output in self._extractor.run(self._outputs, samples=silence)]
        if shapes != [(1, DIMENSIONS), (1,)][: len(shapes)]:
            raise PrivsdkError(f"{self.folder / EXTRACTOR_FILE}: returned the shapes {shapes}; {_WAY_OUT}")
        self.embed(silence)

    def embed(self, windows: Samples | list[Samples]) -> tuple[Samples, NDArray[np.bool_]]:
        """Return the `[n, 896]` vectors of `[n, 3200]` windows, and which pass the learned speech check.

        Each result is that of the window by itself. ONNX Runtime picks kernels by batch size, and they
        round differently, so a batch's result stands only where quantisation hides the difference.
        """
        outputs, threshold = self._outputs, self.card.detector.learned_threshold
        vectors = np.empty((len(windows), DIMENSIONS), np.float32)
        is_speech = np.ones(len(windows), bool)
        alone: Iterable[int] = range(len(windows))
        if len(windows) > 1 and self._can_batch:
            alone = self._embed_in_batches(np.asarray(windows), vectors, is_speech)
        for index in alone:
            vectors[index], *speech = self._extractor.run(outputs, samples=windows[index][None])
            if speech:
                is_speech[index] = speech[0].item() >= threshold
        if not np.isfinite(vectors).all():
            raise PrivsdkError(f"{self.folder / EXTRACTOR_FILE}: returned NaN or infinity; {_WAY_OUT}")
        return vectors, is_speech

    def _embed_in_batches(
        self, windows: Samples, vectors: Samples, is_speech: NDArray[np.bool_]
    ) -> list[int]:
        """Fill in `vectors` and `is_speech`, and return the windows whose result rounding could tip."""
        outputs, threshold = ["margin", *self._outputs], self.card.detector.learned_threshold
        margins = np.empty(len(windows), np.float32)
        for first in range(0, len(windows), _BATCH_WINDOWS):
            rows = slice(first, first + _BATCH_WINDOWS)
            margins[rows], vectors[rows], *speech = self._extractor.run(outputs, samples=windows[rows])
            if threshold is not None:
                is_speech[rows] = speech[0] >= threshold
                margins[rows] = np.minimum(margins[rows], np.abs(speech[0] - threshold))
        return np.flatnonzero(~(margins > _SAFE_MARGIN)).tolist()

    @cached_property
    def _can_batch(self) -> bool:
        """Whether the graph reports margins, and this processor expands a code alike in a batch and alone."""
        if "margin" not in self._extractor.outputs:
            return False
        windows = np.sin(np.outer([0.05, 0.08, 0.11], np.arange(WINDOW_SAMPLES)), dtype=np.float32)
        margins, together = self._extractor.run(["margin", "vectors"], samples=windows)
        alone = [self._extractor.run(["vectors"], samples=window[None])[0][0] for window in windows]
        return margins.shape == (len(windows),) and np.array_equal(together, alone)

    def score(self, vectors: ArrayLike) -> float:
        """Return the health head's probability for the `[n, 896]` vectors of one recording."""
        (score,) = self._head.run(["score"], vectors=np.asarray(vectors, np.float32))
        if score.size != 1 or not 0 <= score.item() <= 1:
            raise PrivsdkError(f"{self.folder / HEAD_FILE}: did not return one probability; {_WAY_OUT}")
        return float(score.item())

    def is_unfamiliar(self, vectors: ArrayLike) -> bool:
        """Say whether a recording is unlike those that trained the head. Not every head can tell."""
        if "distance" not in self._head.outputs:
            return False
        return not (self._head.run(["distance"], vectors=np.asarray(vectors, np.float32))[0] <= 1).all()


def content_hash(extractor: bytes, head: bytes, detector: Detector) -> str:
    """Return the SHA-256 of what decides a model's output.

    Detector settings at their default are left out, so that adding a setting changes no hash.
    """
    settings = json.dumps(detector.model_dump(exclude_defaults=True), sort_keys=True, separators=(",", ":"))
    parts = (extractor, head, settings.encode())
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def describe_model(model_id: str, model_hash: str) -> str:
    return f"{model_id} ({model_hash[:12]})"


def load_model(name_or_folder: str | os.PathLike[str] = "default") -> Model:
    """Load a bundled model by name or id, or else a folder. A `Path` is always a folder."""
    folder = _find(name_or_folder)
    card = _parse_card(folder / CARD_FILE)
    extractor, head = (read_limited(folder / name, _MAX_GRAPH_BYTES) for name in (EXTRACTOR_FILE, HEAD_FILE))
    if content_hash(extractor, head, card.detector) != card.hash:
        raise PrivsdkError(f"{folder}: its files do not match the hash in {CARD_FILE}; {_WAY_OUT}")
    return Model(card, folder, extractor, head)


def former_default(name_or_folder: str | os.PathLike[str], made_by: str | None) -> Model | None:
    """Return the model that a name meant when it made stored vectors, if that may not be today's."""
    once = _ONCE_NAMED.get(name_or_folder, ()) if isinstance(name_or_folder, str) else ()
    is_former = made_by in once and _find(str(made_by)) != _find(name_or_folder)
    return load_model(str(made_by)) if is_former else None


def _find(name_or_folder: str | os.PathLike[str]) -> Path:
    bundled = {card.parent.name: card.parent for card in BUNDLED.glob(f"*/{CARD_FILE}")}
    if bundled:
        names = read_json(BUNDLED / "names.json", "install privsdk again")
        bundled |= {name: BUNDLED / model_id for name, model_id in names.items()}
    if isinstance(name_or_folder, str) and name_or_folder in bundled:
        return bundled[name_or_folder]
    folder = as_path(name_or_folder)
    # Path.is_dir raises on a name that is too long, and takes an empty one for the current folder.
    if os.path.isdir(name_or_folder):  # noqa: PTH112
        return folder
    choices = ", ".join([*sorted(bundled), "a model folder"])
    raise PrivsdkError(f"{name_or_folder}: no such model; give one of: {choices}")


def _parse_card(path: Path) -> Card:
    fields = read_json(path, _WAY_OUT)
    refuse_newer(fields, _CARD_VERSION, path)
    try:
        return Card.model_validate(fields)
    except ValidationError as error:
        raise PrivsdkError(f"{path}: {describe_invalid(error)}; {_WAY_OUT}") from error
