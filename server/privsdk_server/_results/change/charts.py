"""One participant's sessions of one task, for their page."""

import json
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from privsdk._protocol import SessionRecord
from privsdk_server._results.change.summary import IN_TIME_ORDER
from privsdk_server._store.schema import session_records


@dataclass(frozen=True)
class StoredSession:
    day: int
    record: SessionRecord
    lasting: dict[str, int]


def read_sessions(connection: sa.Connection, participant: str, task: str, days: range) -> list[StoredSession]:
    query = sa.select(session_records).filter_by(participant_id=participant, task=task)
    rows = connection.execute(
        query.where(session_records.c.day.between(days.start, days.stop - 1)).order_by(*IN_TIME_ORDER)
    )
    return [
        StoredSession(
            row.day, SessionRecord.model_validate_json(row.content), json.loads(row.lasting or "{}")
        )
        for row in rows
    ]


def usual_and_latest(sessions: list[StoredSession], index: int) -> tuple[float, float] | None:
    """At the level measures, return the median of the newest baseline and the latest value."""
    line = [one.record for one in sessions if one.record.baseline == sessions[-1].record.baseline]
    usual, since = (
        _present(
            [record.measures[index] for record in line if record.measures and bool(record.change) == later]
        )
        for later in (False, True)
    )
    return (float(np.median(usual)), float(since[-1])) if len(usual) and len(since) else None


def _present(values: list[float | None]) -> NDArray:
    return np.array([value for value in values if value is not None])
