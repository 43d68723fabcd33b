"""`Voice`: what one person sounds like, learned from their speech."""

import json
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from privsdk._audio.signal import Converter, check_choice
from privsdk._audio.source import open_source
from privsdk._core.card import Detector
from privsdk._core.errors import PrivsdkError, describe_invalid, refuse_newer
from privsdk._core.files import FileKind, as_path, atomic_write, reading
from privsdk._core.model import describe_model
from privsdk._core.windows import HOP_SAMPLES, SAMPLE_RATE
from privsdk._voice.embedding import (
    NEWEST_SPEAKER_MODEL,
    Embedder,
    Embeddings,
    SpeakerModel,
    Window,
    load_speaker_model,
)

MIN_SECONDS = 20
"""Of detected speech, which is what 30 seconds of talk hold."""
MAX_SECONDS = 600
"""Of one recording. Its later speech is not heard."""
ONE_PERSON = 0.55
"""Two groups of speech with a lower cosine are two people. `benchmarks/voice.py --tuning` chose it."""
VOICE_FILE = FileKind("a voice", rb'\s*\{.*"voiceprint"')

_VERSION = 1
_MAX_BYTES = 2**16
_PIECE_WINDOWS = 8
_MIN_GROUP_SHARE = 0.2
_CHANCE = 0.6
"""Over the smaller group's number of pieces, this is how far chance lowers the cosine within one voice."""

_Recording = str | os.PathLike[str] | ArrayLike


class TwoPeople(PrivsdkError):
    """The speech that was to be enrolled falls into two voices."""


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, protected_namespaces=(), hide_input_in_errors=True)

    format_version: Literal[1] = 1
    model_id: str
    model_hash: str
    seconds: float = Field(gt=0, allow_inf_nan=False)
    voiceprint: list[Annotated[float, Field(ge=-1, le=1)]]
    coherence: float = Field(ge=0, le=1)
    """The mean cosine of the enrolled windows with the voiceprint, weighted by their lengths."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        dimensions = load_speaker_model(self.model_id).card.dimensions
        if len(self.voiceprint) != dimensions or abs(math.hypot(*self.voiceprint) - 1) > 1e-3:
            raise ValueError("its voiceprint does not fit the model")
        return self


class Voice:
    """One person's voiceprint, from `enrol` or `load`. It identifies them: keep it on the device."""

    def __init__(self, _stored: _Stored) -> None:
        self._stored = _stored

    @classmethod
    def enrol(
        cls,
        recordings: _Recording | Iterable[_Recording],
        sample_rate: int | None = None,
        *,
        track: int | None = None,
        channel: int | None = None,
    ) -> Self:
        """Learn a voice from about 30 seconds of one person's talk: a file or an array, or a list of them."""
        check_choice("recordings", track=track, channel=channel)
        is_one = isinstance(recordings, str | bytes) or hasattr(recordings, "__array__")
        is_list = isinstance(recordings, Iterable) and not is_one
        listed: list = list(recordings) if is_list else [recordings]  # type: ignore[arg-type]
        if listed and isinstance(listed[0], float | int | np.number):
            listed = [listed]
        if not listed:
            raise PrivsdkError("no recordings were given; give about 30 s of one person's talk")
        rows = np.concatenate([hear(each, sample_rate, track, channel) for each in listed])
        source = str(listed[0]) if isinstance(listed[0], str | os.PathLike) else "samples"
        return cls._from_rows(rows, source + (f" and {len(listed) - 1} more" if listed[1:] else ""))

    @property
    def seconds(self) -> float:
        """Of the speech that it was learned from."""
        return self._stored.seconds

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that only its owner can read."""
        VOICE_FILE.protect_others(path := as_path(path))
        with atomic_write(path) as temporary:
            temporary.write_text(self._to_json(), "utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        with reading(path := as_path(path)) as file:
            return cls._from_json(file.read(_MAX_BYTES), path)

    @classmethod
    def _from_rows(cls, rows: Embeddings, source: str, model_id: str = NEWEST_SPEAKER_MODEL) -> Self:
        if (seconds := seconds_of(rows)) < MIN_SECONDS:
            raise PrivsdkError(
                f"{source}: too little speech to learn a voice ({math.floor(seconds)} s of {MIN_SECONDS}); "
                "give about 30 s of one person's talk"
            )
        if unity(rows) < ONE_PERSON:
            raise TwoPeople(f"{source}: it sounds like two people; give speech of one person alone")
        return cls._unchecked(rows, model_id)

    @classmethod
    def _unchecked(cls, rows: Embeddings, model_id: str = NEWEST_SPEAKER_MODEL) -> Self:
        card, total = load_speaker_model(model_id).card, rows.sum(axis=0, dtype=np.float64)
        return cls(
            _Stored(
                model_id=card.id,
                model_hash=card.hash,
                seconds=seconds_of(rows),
                voiceprint=_unit(total).tolist(),
                coherence=min(float(np.linalg.norm(total) / np.linalg.norm(rows, axis=1).sum()), 1),
            )
        )

    def _to_json(self) -> str:
        return self._stored.model_dump_json()

    @classmethod
    def _from_json(cls, content: str | bytes, path: Path) -> Self:
        try:
            fields = json.loads(content)
            refuse_newer(fields, _VERSION, path)
            return cls(_Stored.model_validate(fields))
        except (ValueError, RecursionError) as error:
            cause = describe_invalid(error) if isinstance(error, ValidationError) else "it is not JSON"
            raise PrivsdkError(f"{path}: is not a voice: {cause}; make one with `privsdk voice`") from None


def checked_by(voice: Voice | None) -> str | None:
    """Return the id of the model that would check a recording against `voice`."""
    return None if voice is None else unpack(voice)[0].card.id


def unpack(voice: Voice) -> tuple[SpeakerModel, NDArray[np.float64], float]:
    """Return the model that made `voice`, the voiceprint and its coherence."""
    if not isinstance(voice, Voice):
        raise PrivsdkError(f"voice= cannot take a {type(voice).__name__}; give a Voice, as from Voice.load")
    stored = voice._stored
    if (model := load_speaker_model(stored.model_id)).card.hash != stored.model_hash:
        made_by = describe_model(stored.model_id, stored.model_hash)
        raise PrivsdkError(f"the voice was made by {made_by}, which this release lacks; enrol it again")
    return model, np.array(stored.voiceprint), stored.coherence


class Enrolling:
    """The embeddings of the speech in one recording, which arrives in chunks."""

    def __init__(self, sample_rate: int, source: str, model_id: str = NEWEST_SPEAKER_MODEL) -> None:
        model = load_speaker_model(model_id)
        self._converter, self._embedder = Converter(sample_rate, source), Embedder(model, Detector())
        self._dimensions = model.card.dimensions
        self._rows: list[NDArray[np.float32]] = []

    @property
    def is_full(self) -> bool:
        return seconds_of(self._rows) >= MAX_SECONDS

    def push(self, chunk: ArrayLike) -> None:
        if not self.is_full:
            self._keep(self._embedder.push(self._converter.push(chunk)))

    def flush(self) -> Embeddings:
        self._keep(self._embedder.push(self._converter.flush(), last=True))
        return np.array(self._rows, np.float32).reshape(-1, self._dimensions)

    def _keep(self, blocks: list[list[Window]]) -> None:
        for block in blocks:
            if not self.is_full:
                self._rows += [window.embedding for window in block if window.embedding is not None]


def hear(
    audio: _Recording,
    sample_rate: int | None = None,
    track: int | None = None,
    channel: int | None = None,
    model_id: str = NEWEST_SPEAKER_MODEL,
) -> Embeddings:
    """Return the embeddings of the speech in a file or an array."""
    with open_source(audio, sample_rate, track, channel) as source:
        enrolling = Enrolling(source.sample_rate, source.name, model_id)
        for block in source.blocks():
            enrolling.push(block)
            if enrolling.is_full:
                break
    return enrolling.flush()


def seconds_of(rows: Embeddings | list[NDArray[np.float32]]) -> float:
    return len(rows) * HOP_SAMPLES / SAMPLE_RATE


def unity(rows: Embeddings) -> float:
    """Part the speech in two along the direction in which it varies most. Return the lowest cosine.

    A piece counts by the length of its embedding, which is short for breath and noise. A few pieces differ
    from the rest by their words alone, so a small group's cosine is raised.
    """
    whole = len(rows) // _PIECE_WINDOWS * _PIECE_WINDOWS
    pieces = rows[:whole].reshape(-1, _PIECE_WINDOWS, rows.shape[1]).sum(axis=1, dtype=np.float64)
    weights = (lengths := np.linalg.norm(pieces, axis=1)) / lengths.mean()
    axis = np.linalg.svd(pieces - np.outer(weights, pieces.mean(axis=0)), full_matrices=False)[2][0]
    order = np.argsort(_unit(pieces) @ axis)
    firsts, first_weights = pieces[order].cumsum(axis=0)[:-1], weights[order].cumsum()[:-1]
    smaller = np.minimum(first_weights, len(pieces) - first_weights)
    cosines = (_unit(firsts) * _unit(pieces.sum(axis=0) - firsts)).sum(axis=1) + _CHANCE / smaller
    return float(cosines[smaller >= _MIN_GROUP_SHARE * len(pieces)].min(initial=1))


def _unit(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
