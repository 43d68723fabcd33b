"""Vectors, their times, and the record of what made them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer

from privsdk._core.errors import PrivsdkError

FORMAT_VERSION = 1

Vad = Literal["auto", "off"]
Reason = Literal["no signal", "too short", "no speech"]


class Format(StrEnum):
    npz = "npz"
    csv = "csv"
    jsonl = "jsonl"


def format_of(path: Path) -> Format | None:
    return Format.__members__.get(path.suffix[1:].lower())


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, protected_namespaces=())


class Settings(_Record):
    vad: Vad
    track: int | None = None
    channel: int | None = None
    """Like `track`, counted from 1, and stored only if it was chosen."""
    voice: str | None = None
    """The speaker model, if other people's speech was left out. Whose voice was kept is not stored."""

    @model_serializer(mode="wrap")
    def _without_unchosen(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {name: value for name, value in serialize(self).items() if value is not None}


class Meta(_Record):
    """Describes a recording, or a stream so far. It holds no file name, as names often identify people."""

    format_version: Literal[1] = 1
    model_id: str
    model_hash: str
    settings: Settings
    input_sample_rate: int
    input_sha256: str | None = None
    """Set by the command, which resumes a run only for inputs that have not changed."""
    windows: int = Field(ge=0)
    seconds_heard: float
    seconds_speech: float
    reason: Reason | None
    """Why there are no windows."""
    warnings: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Features:
    """One vector for each 200 ms window of speech."""

    vectors: NDArray[np.float32]
    """`[n, 896]`."""
    starts: NDArray[np.float64]
    """`[n]`, in seconds from the start of the recording."""
    meta: Meta

    @classmethod
    def join(cls, parts: Sequence["Features"]) -> "Features":
        """Join the consecutive results of one stream."""
        if not (parts := list(parts)) or not all(isinstance(part, Features) for part in parts):
            raise PrivsdkError("Features.join takes one or more results of a stream's push and flush")
        vectors = np.concatenate([part.vectors for part in parts])
        return cls(vectors, np.concatenate([part.starts for part in parts]), parts[-1].meta)
