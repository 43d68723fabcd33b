"""How much the sessions of a weekly task resemble each other, as a study's earlier sessions tell.

A session keeps the likeness with which it was first judged. So others' uploads and withdrawals never move a
flag, and nobody is judged again for them.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, pairwise

import numpy as np
import sqlalchemy as sa

from privsdk._change import MIN_GAP_DAYS, CohortLikeness
from privsdk_server._results.adherence import DaySet
from privsdk_server._results.change.stored import unpack_changes
from privsdk_server._results.change.summary import IN_TIME_ORDER
from privsdk_server._store.schema import participants, session_records
from privsdk_server._studies.study import Study

# What is kept outlasts a withdrawal, so it is of several people, and rounded.
_MIN_PEOPLE, _ROUNDED_TO = 5, 0.05
_UNTIL_KNOWN = 0.3
# A day's own period and the one before are read, for so many people, whatever the study's age and size.
_PERIOD_DAYS, _MAX_PEOPLE = 182, 50
# Those of the four days that a flag needs. One holiday does not make a daily task a weekly one.
_LATEST_GAPS = 3

Likenesses = dict[str, float]
"""By the record's id."""


class Cohorts:
    """For one round of judging, in which each task's sessions are read only once."""

    def __init__(self) -> None:
        self._read: dict[tuple[str, str, int], CohortLikeness] = {}

    def likenesses(
        self,
        connection: sa.Connection,
        study: Study,
        rows: Sequence[sa.Row],
        earlier: Mapping[str, DaySet],
        measures: int,
    ) -> Likenesses:
        """Return those that one person's `rows` have, and new ones for those that have never been judged.

        `earlier` are each task's days with a usable session, before the rows.
        """
        return {row.id: row.likeness for row in rows if row.likeness is not None} | {
            row.id: self._before(connection, study.id, row.task, row.day, measures)
            for row in _spaced(rows, earlier, study.schedule)
            if row.change and row.lasting is None
        }

    def _before(self, connection: sa.Connection, study: str, task: str, day: int, measures: int) -> float:
        if (key := (study, task, day // _PERIOD_DAYS)) not in self._read:
            self._read[key] = _read_cohort(connection, *key, measures)
        cohort = self._read[key]
        if sum(first < day for first in cohort.first_days) < _MIN_PEOPLE:
            return _UNTIL_KNOWN
        return round(max(round(float(cohort.before(day)) / _ROUNDED_TO), 0) * _ROUNDED_TO, 2)


def _spaced(
    rows: Sequence[sa.Row], earlier: Mapping[str, DaySet], schedule: Mapping[str, int]
) -> Iterator[sa.Row]:
    """Yield the usable sessions that are due days apart, or have lately been done so."""
    latest: dict[str, list[int]] = {}
    for row in (row for row in rows if not row.reason):
        if row.task not in latest:
            latest[row.task] = sorted(islice(earlier.get(row.task, DaySet()).before(row.day), _LATEST_GAPS))
        days = latest[row.task] = sorted({*latest[row.task], row.day})[-_LATEST_GAPS - 1 :]
        long_gaps = sum(after - before >= MIN_GAP_DAYS for before, after in pairwise(days))
        if long_gaps == _LATEST_GAPS or schedule.get(row.task, 1) >= MIN_GAP_DAYS:
            yield row


def _read_cohort(
    connection: sa.Connection, study: str, task: str, period: int, measures: int
) -> CohortLikeness:
    own = session_records.c
    within = own.day.between((period - 1) * _PERIOD_DAYS, (period + 1) * _PERIOD_DAYS - 1)
    compared = within, own.task == task, own.change.is_not(None)
    has_any = sa.exists().where(own.participant_id == participants.c.id, *compared)
    # Ids are random, so the first ones are a fair sample.
    sample = sa.select(participants.c.id).filter_by(study_id=study).where(has_any).order_by(participants.c.id)
    people = connection.scalars(sample.limit(_MAX_PEOPLE)).all()
    query = sa.select(*own["participant_id", "baseline", "day", "change"]).order_by(*IN_TIME_ORDER)
    lines: dict[str, dict[str, list[tuple[int, bytes]]]] = defaultdict(lambda: defaultdict(list))
    for person, baseline, day, change in connection.execute(
        query.where(own.participant_id.in_(people), *compared)
    ):
        lines[person][baseline].append((day, change))
    # Another baseline has another zero. Only the one with the most sessions is taken, so each counts once.
    longest = (zip(*max(theirs.values(), key=len), strict=True) for theirs in lines.values())
    return CohortLikeness(
        ((np.array(days), unpack_changes(changes, measures)) for days, changes in longest),
        has_baselines=False,
    )
