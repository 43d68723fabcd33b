"""Finding, checking and running a model folder."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import ValidationError

from privsdk._core.card import CARD_FILE, CARD_VERSION, EXTRACTOR_FILE, HEAD_FILE, Card, Detector
from privsdk._core.documents import read_json
from privsdk._core.errors import PrivsdkError, describe_invalid, refuse_newer
from privsdk._core.files import as_path
from privsdk._core.graph import Graph
from privsdk._core.graph_files import BUNDLED, read_graph
from privsdk._core.windows import DIMENSIONS, WINDOW_SAMPLES, Samples

_ONCE_NAMED = {"default": ("sealed-1", "sealed-2", "sealed-5"), "paper": ("paper-1", "paper-3")}
_BATCH_WINDOWS = 16
# In steps of a code, or in probability of speech. `benchmarks/batching.py` measures how far rounding goes.
_SAFE_MARGIN = 0.002
_WAY_OUT = "copy or export the model again"


class Embedded(NamedTuple):
    vectors: Samples
    """`[n, 896]`."""
    is_speech: NDArray[np.bool_]
    """Which windows pass the learned speech check; all, if there is none."""
    levels_db: NDArray[np.float32]
    """`[n, 2]`, or zeros if the graph has no `levels`."""


@dataclass(frozen=True)
class Model:
    """A card, and the graphs that were checked against its hash."""

    card: Card
    folder: Path
    _extractor_bytes: bytes = field(repr=False)
    _head_bytes: bytes = field(repr=False)
    is_converted: bool = False
    """Whether its graphs are in ORT format."""

    def __reduce__(self) -> tuple[Callable[..., "Model"], tuple[object, ...]]:
        """A pickle holds the graphs themselves, so it means the same model on any machine, in any release."""
        return _shared, (
            self._card_json,
            self.folder,
            self._extractor_bytes,
            self._head_bytes,
            self.is_converted,
        )

    @cached_property
    def _card_json(self) -> str:
        return self.card.model_dump_json()

    @property
    def graph_files(self) -> tuple[bytes, bytes]:
        """The contents of the extractor's file and the head's."""
        if self.is_converted:
            raise PrivsdkError(
                f"{self.folder}: was converted for a phone, which cannot check such graphs against the hash; "
                "give the original model"
            )
        return self._extractor_bytes, self._head_bytes

    @cached_property
    def _extractor(self) -> Graph:
        return Graph(self._extractor_bytes, str(self.folder / EXTRACTOR_FILE))

    @cached_property
    def _head(self) -> Graph:
        return Graph(self._head_bytes, str(self.folder / HEAD_FILE))

    @cached_property
    def _outputs(self) -> list[str]:
        detector = self.card.detector
        optional = {"speech": detector.learned_threshold, "levels": detector.min_snr_db}
        return ["vectors", *(name for name, setting in optional.items() if setting is not None)]

    @cached_property
    def _threshold(self) -> NDArray[np.float64]:
        return np.array([self.card.detector.learned_threshold or 0], np.float64)

    def check(self) -> None:
        """Raise now, and not at the first speech, if the extractor graph breaks its contract."""
        silence = np.zeros((1, WINDOW_SAMPLES), np.float32)
        shapes = [output.shape for output in self._extractor.run(self._outputs, samples=silence)]
        if shapes != [(1, DIMENSIONS), (1,), (1, 2)][: len(shapes)]:
            raise PrivsdkError(f"{self.folder / EXTRACTOR_FILE}: returned the shapes {shapes}; {_WAY_OUT}")
        self.embed(silence)

    def embed(self, windows: Samples | list[Samples]) -> Embedded:
        """Run the extractor on `[n, 3200]` windows.

        Each result is that of the window by itself. ONNX Runtime picks kernels by batch size, and they
        round differently, so a batch's result stands only where quantisation hides the difference.
        """
        # A live stream brings one window at a time, and then each call of numpy counts.
        if len(windows) == 1:
            vectors, *rest = self._extractor.run(self._outputs, samples=np.asarray(windows))
            speech = rest[0] if rest else np.ones(1, np.float32)
            levels = rest[1] if rest[1:] else np.zeros((1, 2), np.float32)
        else:
            vectors, speech, levels = self._embed_many(windows)
        if (
            np.count_nonzero(np.isfinite(vectors)) + np.count_nonzero(np.isfinite(levels))
            < vectors.size + levels.size
        ):
            raise PrivsdkError(f"{self.folder / EXTRACTOR_FILE}: returned NaN or infinity; {_WAY_OUT}")
        return Embedded(vectors, speech >= self._threshold, levels)

    def _embed_many(self, windows: Samples | list[Samples]) -> tuple[Samples, Samples, Samples]:
        count, threshold = len(windows), self.card.detector.learned_threshold
        vectors, levels = np.empty((count, DIMENSIONS), np.float32), np.zeros((count, 2), np.float32)
        speech, margins = np.ones(count, np.float32), np.zeros(count, np.float32)
        results = {"vectors": vectors, "speech": speech, "levels": levels, "margin": margins}

        def run(outputs: list[str], rows: slice) -> None:
            found = self._extractor.run(outputs, samples=np.asarray(windows[rows]))
            for name, values in zip(outputs, found, strict=True):
                results[name][rows] = values

        alone: Iterable[int] = range(count)
        if count > 1 and self._can_batch:
            for first in range(0, count, _BATCH_WINDOWS):
                run(["margin", *self._outputs], slice(first, first + _BATCH_WINDOWS))
            if threshold is not None:
                margins = np.minimum(margins, np.abs(speech - threshold))
            alone = np.flatnonzero(~(margins > _SAFE_MARGIN)).tolist()
        for index in alone:
            run(self._outputs, slice(index, index + 1))
        return vectors, speech, levels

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

    def estimate(self, vectors: ArrayLike) -> float | None:
        """Return the rating that the head expects for one recording, if the card has a scale."""
        if not (scale := self.card.health.scale):
            return None
        (estimate,) = self._head.run(["estimate"], vectors=np.asarray(vectors, np.float32))
        if estimate.size != 1 or not np.isfinite(estimate).all():
            raise PrivsdkError(f"{self.folder / HEAD_FILE}: did not return one estimate; {_WAY_OUT}")
        return min(max(float(estimate.item()), scale.lowest), scale.highest)

    def is_unfamiliar(self, vectors: ArrayLike) -> bool:
        """Say whether a recording is unlike those that trained the head. Not every head can tell."""
        if "distance" not in self._head.outputs:
            return False
        return not (self._head.run(["distance"], vectors=np.asarray(vectors, np.float32))[0] <= 1).all()


@lru_cache(4)
def _shared(card: str, folder: Path, extractor: bytes, head: bytes, is_converted: bool) -> Model:
    """Starting a graph takes as long as a minute of speech, so the same contents give the same object."""
    return Model(Card.model_validate_json(card), folder, extractor, head, is_converted)


def content_hash(extractor: bytes, head: bytes, detector: Detector) -> str:
    """Return the SHA-256 of what decides a model's output.

    Detector settings at their default are left out, so that adding a setting changes no hash.
    """
    return _hash_of_digests(hashlib.sha256(extractor).hexdigest(), hashlib.sha256(head).hexdigest(), detector)


def _hash_of_digests(extractor: str, head: str, detector: Detector) -> str:
    settings = json.dumps(detector.model_dump(exclude_defaults=True), sort_keys=True, separators=(",", ":"))
    digests = extractor + head + hashlib.sha256(settings.encode()).hexdigest()
    return hashlib.sha256(bytes.fromhex(digests)).hexdigest()


def describe_model(model_id: str, model_hash: str) -> str:
    return f"{model_id} ({model_hash[:12]})"


def load_model(name_or_folder: str | os.PathLike[str] = "default") -> Model:
    """Load a bundled model by name or id, or else a folder. A `Path` is always a folder."""
    folder = find_model(name_or_folder)
    card = _parse_card(folder / CARD_FILE)
    extractor, head = (read_graph(folder, name) for name in (EXTRACTOR_FILE, HEAD_FILE))
    if _hash_of_digests(extractor.sha256, head.sha256, card.detector) != card.hash:
        raise PrivsdkError(f"{folder}: its files do not match the hash in {CARD_FILE}; {_WAY_OUT}")
    return _shared(card.model_dump_json(), folder, extractor.content, head.content, extractor.is_converted)


def former_default(name_or_folder: str | os.PathLike[str], made_by: str | None) -> Model | None:
    """Return the model that a name meant when it made stored vectors, if that may not be today's."""
    once = _ONCE_NAMED.get(name_or_folder, ()) if isinstance(name_or_folder, str) else ()
    is_former = made_by in once and find_model(str(made_by)) != find_model(name_or_folder)
    return load_model(str(made_by)) if is_former else None


def find_model(name_or_folder: str | os.PathLike[str]) -> Path:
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
    refuse_newer(fields, CARD_VERSION, path)
    try:
        return Card.model_validate(fields)
    except ValidationError as error:
        raise PrivsdkError(f"{path}: {describe_invalid(error)}; {_WAY_OUT}") from error
