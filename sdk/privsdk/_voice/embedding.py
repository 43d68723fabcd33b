"""The speaker model, and the windows of a recording as it hears them."""

from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from privsdk._audio.detector import SpeechDetector
from privsdk._core.card import Detector, Training
from privsdk._core.errors import PrivsdkError, describe_invalid
from privsdk._core.files import reading
from privsdk._core.graph import Graph
from privsdk._core.graph_files import BUNDLED, read_graph
from privsdk._core.windows import HOP_SAMPLES, Samples, cut_windows

NEWEST_SPEAKER_MODEL = "voice-1"

Embeddings = NDArray[np.float32]
"""`[windows, dimensions]`."""

SPEAKER_CARD_FILE, SPEAKER_GRAPH_FILE = "voice.json", "voice.onnx"
# Rounding depends on the size of a batch. Batches on a fixed grid do not depend on the size of a chunk.
_BLOCK_WINDOWS = 8


class SpeakerCard(BaseModel):
    format_version: Literal[1]
    id: str
    hash: str
    dimensions: int
    method: str = ""
    licence: str = ""
    training: Training | None = None


class SpeakerModel(NamedTuple):
    card: SpeakerCard
    graph: Graph


@cache
def load_speaker_model(model_id: str = NEWEST_SPEAKER_MODEL) -> SpeakerModel:
    if model_id not in {card.parent.name for card in BUNDLED.glob(f"*/{SPEAKER_CARD_FILE}")}:
        raise PrivsdkError(f"the speaker model {model_id!r} is not in this release; upgrade privsdk")
    return read_speaker_model(BUNDLED / model_id)


def read_speaker_model(folder: Path) -> SpeakerModel:
    try:
        with reading(folder / SPEAKER_CARD_FILE) as file:
            card = SpeakerCard.model_validate_json(file.read())
    except ValidationError as error:
        raise PrivsdkError(f"{folder}: {describe_invalid(error)}; install privsdk again") from error
    graph = read_graph(folder, SPEAKER_GRAPH_FILE)
    if graph.sha256 != card.hash:
        raise PrivsdkError(f"{graph.path}: does not match the hash in its card; install privsdk again")
    return SpeakerModel(card, Graph(graph.content, str(graph.path)))


class Window(NamedTuple):
    number: int
    samples: Samples
    embedding: NDArray[np.float32] | None
    """None unless it is speech."""


class Embedder:
    """One recording at 16 kHz, in blocks of windows."""

    def __init__(self, model: SpeakerModel, detector: Detector) -> None:
        self.windows = 0
        self.rest = np.empty(0, np.float32)
        """The samples from the start of the next window."""
        self._graph, self._detector = model.graph, SpeechDetector(detector)

    def push(self, samples: Samples, *, last: bool = False) -> list[list[Window]]:
        """Return the blocks that `samples` completed. Only the `last` may be short."""
        rest = np.concatenate([self.rest, samples])
        windows = cut_windows(rest)
        if not last:
            windows = windows[: len(windows) // _BLOCK_WINDOWS * _BLOCK_WINDOWS]
        if not len(windows):
            self.rest = rest
            return []
        self.rest, is_speech = rest[len(windows) * HOP_SAMPLES :].copy(), self._detector.detect(windows)
        blocks = (slice(at, at + _BLOCK_WINDOWS) for at in range(0, len(windows), _BLOCK_WINDOWS))
        return [self._embed(windows[block], is_speech[block]) for block in blocks]

    def _embed(self, windows: Samples, is_speech: NDArray[np.bool_]) -> list[Window]:
        (speech,) = is_speech.nonzero()
        rows = self._graph.run(["embedding"], samples=windows[speech])[0] if len(speech) else windows[:0]
        by_place, first = dict(zip(speech.tolist(), rows, strict=True)), self.windows
        self.windows += len(windows)
        return [Window(first + place, samples, by_place.get(place)) for place, samples in enumerate(windows)]
