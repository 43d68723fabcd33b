"""Each arm's mean, with an interval. A person counts once, however many sessions they have."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from privsdk._change import student_t
from privsdk._protocol import HOUR_SECONDS
from privsdk_server._results.person import Person
from privsdk_server._store.schema import VALUE_TYPE, participants, records, session_records
from privsdk_server._studies.days import DAY_SECONDS
from privsdk_server._studies.models import PinnedMeasures
from privsdk_server._studies.study import Study
from privsdk_server._studies.text import natural_key

MIN_PEOPLE = 3
MAX_STEPS = 160
"""Weeks from each person's start, or with noise the latest periods."""

Series = tuple[NDArray[np.int64], NDArray[np.float64]]
"""One person's `[n]` steps and `[n, measures]` values, with NaN where one is absent."""


@dataclass(frozen=True)
class Mean:
    """Arrays of one shape. Both are NaN where too few people have a value."""

    value: NDArray[np.float64]
    reach: NDArray[np.float64]
    """Half of the 95% interval."""
    people: NDArray[np.int64]


@dataclass(frozen=True)
class Course:
    by_step: Mean
    """`[steps, measures]`"""
    overall: Mean
    """`[measures]`"""


def group_people(people: Iterable[Person], column: str) -> dict[str, list[Person]]:
    """Those without an arm or a site come last, under an empty name."""
    groups = defaultdict(list)
    for person in people:
        groups[getattr(person.row, column) or ""].append(person)
    return {name: groups[name] for name in sorted(groups, key=lambda name: (not name, natural_key(name)))}


def mean_of_people(values: NDArray[np.float64]) -> Mean:
    """Return Student's interval along the first axis."""
    present = np.isfinite(values)
    people = np.where(present.sum(axis=0) < MIN_PEOPLE, np.nan, present.sum(axis=0))
    mean = np.nansum(values, axis=0) / people
    variance = np.nansum((values - mean) ** 2, axis=0) / (people - 1)
    quantile = np.vectorize(student_t, otypes=[float])(np.maximum(present.sum(axis=0) - 1, 1))
    return Mean(mean, quantile * np.sqrt(variance / people), present.sum(axis=0))


def course(series: list[Series], steps: int, width: int) -> Course:
    """Overall, a person's value is the mean of their steps' means."""
    sums, counts = np.zeros((2, len(series), steps, width))
    for person, (step, values) in enumerate(series):
        within = (step >= 0) & (step < steps)
        np.add.at(sums[person], step[within], np.nan_to_num(values[within]))
        np.add.at(counts[person], step[within], np.isfinite(values[within]))
    with np.errstate(invalid="ignore"):
        means = sums / counts
        overall = np.nansum(means, axis=1) / np.count_nonzero(counts, axis=1)
    return Course(mean_of_people(means), mean_of_people(overall))


def weekly_changes(
    connection: sa.Connection, study: Study, card: PinnedMeasures, task: str
) -> Callable[[Person], Series]:
    """Another room or microphone is no change in the person, so what it can move is left out."""
    query = sa.select(*session_records.c["participant_id", "day", "change", "conditions_changed"])
    compared = query.where(session_records.c.task == task, session_records.c.change.is_not(None))
    rows, sensitive = _by_person(connection, study, compared), [one.sensitive for one in card.measures]

    def series(person: Person) -> Series:
        days, values, changed = _arrays(rows[person.id], len(sensitive))
        return _weeks(person, days), np.where(np.outer(changed, sensitive), np.nan, values)

    return series


def noisy_changes(
    connection: sa.Connection, study: Study, card: PinnedMeasures, now: int
) -> tuple[Callable[[Person], Series], int]:
    """Also return when the first step begins, in seconds since 1970."""
    period = study.period_hours * HOUR_SECONDS
    shown = records.c.period_start.between((now // period - MAX_STEPS) * period, now)
    query = sa.select(*records.c["participant_id", "period_start", "noisy_coefficients"], sa.false())
    rows = _by_person(connection, study, query.where(shown))
    first = min((row[0] for theirs in rows.values() for row in theirs), default=now)

    def series(person: Person) -> Series:
        starts, values, _ = _arrays(rows[person.id], len(card.measures))
        return (starts - first) // period, values

    return series, first


def weekly_scores(connection: sa.Connection, study: Study) -> Callable[[Person], Series]:
    period = records.c.participant_id, records.c.period_start
    scored = records.c.score.is_not(None), records.c.noise_deviation.is_(None)
    query = sa.select(*period, sa.func.avg(records.c.score)).where(*scored).group_by(*period)
    rows = _by_person(connection, study, query)

    def series(person: Person) -> Series:
        starts, scores = np.array(rows[person.id]).reshape(-1, 2).T
        return _weeks(person, starts.astype(np.int64) // DAY_SECONDS), scores[:, None]

    return series


def _weeks(person: Person, days: NDArray[np.int64]) -> NDArray[np.int64]:
    """From 0. A day that does not count gets -1."""
    return np.array([(person.week_of(day) or 0) - 1 for day in days.tolist()], np.int64)


def _by_person(connection: sa.Connection, study: Study, query: sa.Select) -> dict[str, list[tuple]]:
    """The query's first column is the participant's id."""
    rows = defaultdict(list)
    for participant, *rest in connection.execute(
        query.join(participants).where(participants.c.study_id == study.id)
    ):
        rows[participant].append(tuple(rest))
    return rows


def _arrays(rows: list[tuple], width: int) -> tuple[NDArray, NDArray, NDArray]:
    times, packed, marks = zip(*rows, strict=True) if rows else ((), (), ())
    values = np.frombuffer(b"".join(packed), VALUE_TYPE).reshape(-1, width)
    return np.array(times, np.int64), values, np.array(marks, bool)
