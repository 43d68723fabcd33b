"""The records of a study that follows change: format versions 2 and 3 in `docs/reference/records.md`."""

import math
import secrets
from collections.abc import Sequence
from datetime import date
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from privsdk._protocol.noise import GRID, add_noise, clip_to_grid
from privsdk._protocol.record import (
    HOUR_SECONDS,
    MAX_VALUE,
    NEWEST_VERSION,
    Id,
    Missing,
    ModelHash,
    ModelId,
    Noise,
    PeriodHours,
    RecordError,
    Strict,
    TaskName,
    read_fields,
    reason_in,
    validate_fields,
)

FORMAT_VERSION = 2
MAX_ENDPOINTS = 3
MAX_CHANGE = 20
MAX_ORDER = 9999
CHANGE_CLIP = 10.0
"""The radius that a study gets by default, in own spreads. It holds five measures that each moved by two."""
_MAX_MEASURES = 64
_MAX_BYTES = {FORMAT_VERSION: 1000, NEWEST_VERSION: 2000}

ChangeLevel = Literal["change", "measures"]


def _is_a_date(day: str) -> str:
    date.fromisoformat(day)
    return day


_Day = Annotated[str, Field(pattern=r"^20[0-9]{2}-[0-9]{2}-[0-9]{2}$"), AfterValidator(_is_a_date)]
_Spreads = Annotated[float, Field(ge=-MAX_CHANGE, le=MAX_CHANGE)]
_Absolute = Annotated[float, Field(ge=-MAX_VALUE, le=MAX_VALUE)]
_EndpointName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,47}_(percent|difference)$")]
_EACH_MEASURE = Field(min_length=1, max_length=_MAX_MEASURES)


class _Common(Strict):
    format_version: int = Field(default=FORMAT_VERSION, ge=FORMAT_VERSION, le=NEWEST_VERSION)
    id: Id
    model_id: ModelId
    model_hash: ModelHash
    level: ChangeLevel
    baseline: Id

    @model_validator(mode="after")
    def _is_small(self) -> Self:
        if len(self.to_json().encode()) >= (limit := _MAX_BYTES[self.format_version]):
            raise ValueError(f"a record is under {limit} bytes")
        return self

    def to_json(self) -> str:
        return self.model_dump_json(exclude_none=True)


class Progress(Strict):
    filled: int = Field(ge=1)
    needed: int = Field(ge=3, le=100)


class SessionRecord(_Common):
    """One session: its change, or the baseline's progress, or why it was unusable."""

    day: _Day
    order: int = Field(ge=0, le=MAX_ORDER)
    task: TaskName | None = None
    """None for unprompted listening."""
    change: Annotated[list[_Spreads | None], _EACH_MEASURE] | None = None
    distance: float | None = Field(default=None, ge=0, le=MAX_VALUE)
    conditions_changed: bool | None = None
    progress: Progress | None = None
    reason: Missing | None = None
    measures: Annotated[list[_Absolute | None], _EACH_MEASURE] | None = None
    others_percent: int | None = Field(default=None, ge=0, le=100, multiple_of=10)
    redo: bool | None = None
    """True if it replaces the earlier sessions of its task, day and baseline."""
    endpoints: dict[_EndpointName, _Absolute] | None = Field(
        default=None, min_length=1, max_length=MAX_ENDPOINTS
    )

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if [self.change, self.progress, self.reason].count(None) != 2:
            raise ValueError("a record has one of change, progress and reason")
        if not (self.change is None) == (self.distance is None) == (self.conditions_changed is None):
            raise ValueError("change, distance and conditions_changed go together")
        if self.progress and self.progress.filled > self.progress.needed:
            raise ValueError("filled is more than needed")
        if (self.measures is not None) != (self.level == "measures" and self.reason is None):
            raise ValueError("measures belong with a usable session at the level measures, and only there")
        if self.redo is not None and not (self.redo and self.task and self.reason is None):
            raise ValueError("redo is true, and only for a task's usable session")
        if self.endpoints and self.change is None:
            raise ValueError("endpoints belong with a change")
        is_new = self.redo or self.endpoints or self.reason != reason_in(FORMAT_VERSION, self.reason)
        if is_new and self.format_version < NEWEST_VERSION:
            raise ValueError("redo, endpoints and this reason need version 3")
        return self

    @property
    def unusual(self) -> bool | None:
        return None if self.distance is None else self.distance > 1


class NoisyChangeRecord(_Common):
    """One period's mean change, with noise."""

    level: Literal["change"]
    period_start: int = Field(ge=0, lt=2**32)
    period_hours: PeriodHours
    noise: Noise
    units: Annotated[list[Annotated[int, Field(ge=-(2**31), lt=2**31)]], _EACH_MEASURE]

    @model_validator(mode="after")
    def _is_aligned(self) -> Self:
        if self.period_start % (self.period_hours * HOUR_SECONDS):
            raise ValueError("period_start is not a multiple of the period")
        return self

    @property
    def change(self) -> list[float]:
        """In own spreads."""
        return [unit * self.noise.clip / GRID for unit in self.units]


ChangeRecord = SessionRecord | NoisyChangeRecord


def parse_change_record(source: object) -> ChangeRecord:
    """Read JSON text or bytes, or what a JSON parser made of them. Raises only `RecordError`."""
    fields = read_fields(source)
    if not isinstance(fields, dict) or fields.get("format_version") not in (*_MAX_BYTES,):
        raise RecordError("the record's format version is not 2 or 3, which this study takes")
    if fields.get("noise") is None:
        return validate_fields(SessionRecord, fields)
    return validate_fields(NoisyChangeRecord, fields)


def check_change_record(record: ChangeRecord, measures_id: str, measures_hash: str, count: int) -> None:
    """Raise `RecordError` unless these `count` measures can have made `record`."""
    if (record.model_id, record.model_hash) != (measures_id, measures_hash):
        raise RecordError(f"the record's measures are unknown; expected {measures_id} ({measures_hash[:12]})")
    for values in (record.change, record.measures if isinstance(record, SessionRecord) else None):
        if values is not None and len(values) != count:
            raise RecordError(f"the record holds {len(values)} values, and {measures_id} gives {count}")


def noisy_change_record(
    sessions: Sequence[Sequence[float | None]], count: int, noise: Noise, **fields: Any
) -> NoisyChangeRecord:
    """Release the mean of each of `count` measures over a period's sessions. One without a value counts as 0.

    `fields` are `model_id`, `model_hash`, `baseline`, `period_start` and `period_hours`.
    """
    values = np.array(sessions, np.float64).reshape(len(sessions), count)
    present = np.isfinite(values)
    mean = np.where(present, values, 0).sum(axis=0) / np.maximum(present.sum(axis=0), 1)
    units = add_noise(clip_to_grid(mean, noise.clip), noise.epsilon).tolist()
    return NoisyChangeRecord(id=secrets.token_hex(16), level="change", noise=noise, units=units, **fields)


def round_distance(distance: float) -> float:
    """Round up, so that a session just past the limit of 1 stays unusual."""
    return math.ceil(distance * 1000) / 1000
