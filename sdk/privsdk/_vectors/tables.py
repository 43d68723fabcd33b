"""The tables of vectors and of scores, with one row a recording."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from privsdk._audio.inputs import is_audio, is_folder, walk
from privsdk._audio.signal import Converter
from privsdk._audio.source import Source
from privsdk._core.errors import PrivsdkError
from privsdk._core.features import Features, Meta, Settings, Vad, format_of
from privsdk._core.files import FileKind
from privsdk._core.model import Model, former_default, load_model
from privsdk._core.windows import DIMENSIONS
from privsdk._tables.analysis import Analysis, Cells
from privsdk._tables.listing import Entry, Listing
from privsdk._tables.manifest import Recording
from privsdk._vectors.assessment import Assessment, assess
from privsdk._vectors.formats import is_replaceable, read_features
from privsdk._vectors.stream import Stream
from privsdk._voice.enrolment import Voice, checked_by

_MADE_BY = ["model_id", "model_hash"]
_VALUES = [f"v{index}" for index in range(DIMENSIONS)]
_SCORES = [
    "score",
    "flagged",
    "estimate",
    "reason",
    "windows",
    "warnings",
    "score_of",
    "estimate_of",
    *_MADE_BY,
]

_former_default = lru_cache(8)(former_default)


class _Extracting:
    def __init__(self, model: str | os.PathLike[str], voice: Voice | None, vad: Vad = "auto") -> None:
        self.model, self._voice = load_model(model), voice
        self._name = model if isinstance(model, str) else Path(model)
        self.model.check()
        self._settings = Settings(vad=vad, voice=checked_by(voice))

    def _stream(self, audio: Source) -> Stream:
        return Stream(self.model, self._settings, Converter(audio.sample_rate, audio.name), self._voice)

    def _made_by(self) -> Cells:
        return {"model_id": self.model.card.id, "model_hash": self.model.card.hash}


@dataclass(frozen=True)
class Pooled:
    mean: NDArray[np.float32] | None
    windows: int
    seconds_speech: float
    reason: str | None
    warnings: tuple[str, ...]


class Pooling(_Extracting, Analysis[Pooled]):
    kind = FileKind("a table of vectors", rb"[^\n]*,(privsdk_)*model_hash(,(privsdk_)*v\d+){896}\r?\n")
    doing, done = "Extracting", "extracted"
    digits = 9

    @property
    def columns(self) -> list[str]:
        return ["reason", "windows", "seconds_speech", "warnings", *_MADE_BY, *_VALUES]

    def listen(self, entry: Entry, audio: Source) -> "_Summing":
        return _Summing(self._stream(audio))

    def cells(self, entry: Entry, found: Pooled | None) -> Cells:
        if found is None:
            return self._made_by()
        values = {} if found.mean is None else dict(zip(_VALUES, found.mean.tolist(), strict=True))
        return {**self._made_by(), "windows": found.windows, "seconds_speech": found.seconds_speech, **values}


class _Summing:
    def __init__(self, stream: Stream) -> None:
        self._stream, self._sum = stream, np.zeros(DIMENSIONS)

    def push(self, chunk: NDArray) -> None:
        self._add(self._stream.push(chunk))

    def flush(self) -> Pooled:
        meta = self._add(self._stream.flush())
        mean = (self._sum / meta.windows).astype(np.float32) if meta.windows else None
        unchosen = ["speech detection was off, so the mean includes pauses"] * (meta.settings.vad == "off")
        return Pooled(mean, meta.windows, meta.seconds_speech, meta.reason, (*meta.warnings, *unchosen))

    def _add(self, features: Features) -> Meta:
        self._sum += features.vectors.sum(axis=0, dtype=np.float64)
        return features.meta


class Scoring(_Extracting, Analysis[Assessment]):
    """It also scores the feature files of `extract`."""

    kind = FileKind(
        "a table of scores",
        rb"[^\n]*,(privsdk_)*score_of(,(privsdk_)*(estimate_of|model_id|model_hash)){3}\r?\n",
    )
    doing, done = "Assessing", "scored"

    @property
    def columns(self) -> list[str]:
        return _SCORES

    def add_to(self, listing: Listing, given: Path) -> None:
        """Of a folder that holds feature files, only those are taken: its recordings may be their sources."""
        files = list(walk(given)) if is_folder(given) else [given]
        # A folder among them is one that could not be listed.
        stored = [path for path in files if is_folder(path) or _may_hold_features(path)]
        if all(map(is_folder, stored)):
            listing.add(given)
        else:
            listing.add_files(stored)
            listing.passed_over += [
                path for path in files if not (is_folder(path) or format_of(path)) and is_audio(path)
            ]

    def is_empty(self, found: Assessment) -> bool:
        return found.score is None

    def analyse(self, entries: Sequence[Entry]) -> list[Assessment | PrivsdkError]:
        recordings = [entry.recording for entry in entries if isinstance(entry.recording, Recording)]
        if format_of(recordings[0].path):
            return list(map(self._score_file, recordings))
        return super().analyse(entries)

    def _score_file(self, recording: Recording) -> Assessment | PrivsdkError:
        path = recording.path
        if recording.start or recording.end or recording.track or recording.channel or self._voice:
            return PrivsdkError(
                f"{path}: a feature file is scored whole; to choose a part, give the recording"
            )
        try:
            features = read_features(path)
            return assess(
                features, _former_default(self._name, features.meta.model_id) or self.model, str(path)
            )
        except PrivsdkError as error:
            return error

    def listen(self, entry: Entry, audio: Source) -> "_Assessing":
        return _Assessing(self._stream(audio), self.model, audio.name)

    def cells(self, entry: Entry, found: Assessment | None) -> Cells:
        if found is None:
            return self._made_by()
        copied = {
            name: getattr(found, name) for name in ("score", "flagged", "estimate", "windows", *_MADE_BY)
        }
        return copied | {"score_of": found.condition, "estimate_of": found.scale}


class _Assessing:
    def __init__(self, stream: Stream, model: Model, source: str) -> None:
        self._stream, self._model, self._source = stream, model, source
        self._parts: list[Features] = []

    def push(self, chunk: NDArray) -> None:
        self._parts.append(self._stream.push(chunk))

    def flush(self) -> Assessment:
        return assess(Features.join([*self._parts, self._stream.flush()]), self._model, self._source)


def _may_hold_features(path: Path) -> bool:
    """A folder may hold other tables, such as a manifest. What cannot be read is kept, to be reported."""
    try:
        return bool(format_of(path) and is_replaceable(path))
    except PrivsdkError:
        return True
