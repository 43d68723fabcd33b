"""A person's usual voice, and a session's change from it."""

import json
import math
import os
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from privsdk._change import pooled
from privsdk._change.remeasuring import measured_with
from privsdk._change.session import Session, by_name
from privsdk._core.errors import PrivsdkError, describe_invalid, refuse_newer
from privsdk._core.features import Features
from privsdk._core.files import FileKind, as_path, atomic_write, reading
from privsdk._core.measures import in_real_units, load_measures
from privsdk._core.model import describe_model

MIN_SESSIONS, DEFAULT_SESSIONS, MAX_SESSIONS = 3, 7, 100

_VERSION = 1
_KIND = FileKind("a baseline", rb'\s*\{(?=.*"sessions")(?=.*"rows")')
_MAX_BYTES = 8 * 2**20
_Value = Annotated[float, Field(ge=-1e30, le=1e30)] | None
_Heard = TypeVar("_Heard", bound=Session | Features)


@dataclass(frozen=True, eq=False)
class Change:
    """How one session differs from the baseline. This is what may leave the device."""

    values: dict[str, float | None]
    """By name, in the person's own spreads. Empty for an extractor's features, which have no names."""
    vector: NDArray[np.float32]
    """`[896]`."""
    distance: float
    """About one usual session in twenty is above 1."""
    unusual: bool
    conditions_changed: bool
    """The room or the microphone differs. The measures that it can move are left out of `distance`."""


class _Source(BaseModel):
    """What made a session. A baseline compares like with like."""

    model_config = ConfigDict(frozen=True, protected_namespaces=())

    model_id: str
    model_hash: str
    task: str | None
    """None for an extractor's features."""

    def __str__(self) -> str:
        what = f"the task {self.task}" if self.task else "features"
        return f"{what} of {describe_model(self.model_id, self.model_hash)}"


class _Stored(BaseModel):
    format_version: Literal[1] = 1
    id: str = Field(default_factory=lambda: secrets.token_hex(16), pattern=r"^[0-9a-f]{32}$")
    sessions: int = Field(ge=MIN_SESSIONS, le=MAX_SESSIONS)
    source: _Source | None = None
    rows: list[list[_Value]] = []

    @model_validator(mode="after")
    def _rows_fit(self) -> Self:
        length = self.source and pooled.ROW_LENGTH
        if self.source and self.source.task:
            card = load_measures(self.source.model_id).card
            length = len(card.measures) + len(card.conditions) + 1
        if len(self.rows) > self.sessions or any(len(row) != length for row in self.rows):
            raise ValueError("its rows do not fit what made them")
        return self


class Baseline:
    """One person's first `sessions` usable sessions of one task. A voiceprint: keep it on the device."""

    def __init__(self, sessions: int = DEFAULT_SESSIONS) -> None:
        try:
            self._stored = _Stored(sessions=sessions)
        except ValidationError:
            raise PrivsdkError(
                f"sessions={sessions!r} cannot make a baseline; give {MIN_SESSIONS} to {MAX_SESSIONS}"
            ) from None

    @property
    def sessions(self) -> int:
        return self._stored.sessions

    @property
    def filled(self) -> int:
        return len(self._stored.rows)

    @property
    def ready(self) -> bool:
        return self.filled == self.sessions

    @property
    def id(self) -> str:
        """Random, and new after `reset`. Changes from different baselines cannot be joined."""
        return self._stored.id

    @property
    def measures_id(self) -> str | None:
        """Of the measures that made it. None while it is empty, or if it holds an extractor's features."""
        source = self._stored.source
        return source.model_id if source and source.task else None

    def add(self, session: Session | Features) -> bool:
        """Return whether the session was taken. An unusable one is not, and a full baseline never moves."""
        session = self._like_its_own(session)
        source = self._checked_source(session)
        if self.ready or _why_unusable(session):
            return False
        self._stored.source = source
        self._stored.rows.append(_row(session))
        return True

    def compare(self, session: Session | Features) -> Change:
        """Return the session's change, and leave the baseline as it was."""
        session = self._like_its_own(session)
        self._checked_source(session)
        if not self.ready:
            raise PrivsdkError(
                f"the baseline has {self.filled} of its {self.sessions} sessions; add more first"
            )
        if reason := _why_unusable(session):
            raise PrivsdkError(f"the session cannot be compared ({reason}); record it again")
        if isinstance(session, Session):
            values, vector, distances, changed, *_ = self._run(session)
            names, size = load_measures(session.measures_id).card.names, float(distances[0])
            return Change(by_name(names, values), vector, size, size > 1, bool(changed[0]))
        change, distance = pooled.compare_pooled(np.array([*self._stored.rows, _row(session)]))
        return Change({}, np.nan_to_num(change), distance, distance > 1, False)

    def endpoints(self, session: Session, names: Iterable[str]) -> dict[str, float]:
        """Return these measures' change in real units, as `NAME_percent` or `NAME_difference`.

        Beside the change in own spreads, each gives away how much the person usually varies.
        """
        change, own = self.compare(session), self._like_its_own(session)
        card = load_measures(own.measures_id).card
        usual, found = self._run(own)[4].astype(float), {}
        for measure in map(card.measure, [names] if isinstance(names, str) else names):
            if change.values[measure.name] is not None:
                value, centre = np.array([own.values[measure.name], usual[card.names.index(measure.name)]])
                found[measure.endpoint] = float(in_real_units(value, centre, measure.endpoint_unit))
        return {name: value for name, value in found.items() if math.isfinite(value)}

    def reset(self) -> None:
        """Start again, as after a new phone or a recovery."""
        self._stored = _Stored(sessions=self.sessions)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that only its owner can read."""
        _KIND.protect_others(as_path(path))
        with atomic_write(Path(path)) as temporary:
            temporary.write_text(self._to_json(), "utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        with reading(as_path(path)) as file:
            return cls._from_json(file.read(_MAX_BYTES), Path(path))

    def _to_json(self) -> str:
        return self._stored.model_dump_json()

    @classmethod
    def _from_json(cls, content: str | bytes, path: Path) -> Self:
        baseline = cls()
        try:
            fields = json.loads(content)
            refuse_newer(fields, _VERSION, path)
            baseline._stored = _Stored.model_validate(fields)
        except (ValueError, RecursionError) as error:
            cause = describe_invalid(error) if isinstance(error, ValidationError) else "it is not JSON"
            raise PrivsdkError(f"{path}: is not a baseline: {cause}; start a new one") from error
        return baseline

    def _run(self, session: Session) -> list[NDArray[np.float32]]:
        measures = load_measures(session.measures_id)
        inputs = measures.card.task(session.task).inputs
        return measures.run("compare", baseline=self._stored.rows, session=_row(session), **inputs)

    def _like_its_own(self, session: _Heard) -> _Heard:
        """Return the same recording under the measures that made this baseline."""
        source = self._stored.source
        if not (source and isinstance(session, Session) and source.task == session.task):
            return session
        if again := measured_with(session, own := source.model_id):
            return cast(_Heard, again)
        raise PrivsdkError(
            f"this baseline is of {own}, and the session of {session.measures_id} cannot be measured again; "
            "measure with measures=baseline.measures_id"
        )

    def _checked_source(self, session: Session | Features) -> _Source:
        if isinstance(session, Session):
            card = load_measures(session.measures_id).card
            source = _Source(model_id=session.measures_id, model_hash=card.hash, task=session.task)
        elif isinstance(session, Features):
            source = _Source(model_id=session.meta.model_id, model_hash=session.meta.model_hash, task=None)
        else:
            raise PrivsdkError(f"a baseline cannot take a {type(session).__name__}; give a Session")
        if self._stored.source not in (None, source):
            raise PrivsdkError(
                f"this baseline is of {self._stored.source}, and the session of {source}; keep one for each"
            )
        return source


def _row(session: Session | Features) -> list[float | None]:
    if isinstance(session, Features):
        return [*pooled.pool(session)]
    card = load_measures(session.measures_id).card
    return [
        *map(session.values.get, card.names),
        *map(session.conditions.get, card.conditions),
        session.seconds_speech,
    ]


def _why_unusable(session: Session | Features) -> str | None:
    if isinstance(session, Session):
        return session.reason
    if not np.isfinite(session.vectors).all():
        return "its vectors hold NaN or infinity"
    return None if len(session.vectors) >= pooled.MIN_WINDOWS else session.meta.reason or "too little speech"
