"""Stored sessions: those that a redo has replaced, and those of a study's earlier measures."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from privsdk_server._store.schema import VALUE_TYPE, session_records
from privsdk_server._studies.models import PinnedMeasures

_VALUE_BYTES = np.dtype(VALUE_TYPE).itemsize


def mark_replaced(connection: sa.Connection, participant: str, days: Collection[int]) -> None:
    """A redo replaces the earlier usable sessions of its task, day and baseline, whichever arrives first."""
    own, later = session_records.c, session_records.alias().c
    same = (later[name] == own[name] for name in ("participant_id", "day", "task", "baseline"))
    is_redone = sa.exists().where(later.redo, later.position > own.position, *same)
    usable = session_records.update().filter_by(participant_id=participant, reason=None, replaced=None)
    connection.execute(
        usable.where(own.day.in_(days), is_redone).values(replaced=True, change=None, lasting=None)
    )


def padded(values: Sequence[float | None] | None, card: PinnedMeasures) -> list[float | None]:
    """Return a record's values with None for the measures that a later version has added."""
    return [*(values or []), *[None] * len(card.measures)][: len(card.measures)]


def unpack_changes(packed: Iterable[bytes], count: int) -> NDArray[np.float64]:
    """Return `[sessions, count]` from the column `change`, likewise."""
    # A number with every bit set is NaN.
    joined = b"".join([each.ljust(count * _VALUE_BYTES, b"\xff") for each in packed])
    return np.frombuffer(joined, VALUE_TYPE).reshape(-1, count)
