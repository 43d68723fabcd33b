"""The page Arms: who is in which arm, and `privsdk analyse` of each outcome."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from privsdk_server._results.analysis.plots import Plot, course_plot
from privsdk_server._results.analysis.series import Indices, Mean, Numbers, Series, mean_of_people
from privsdk_server._results.analysis.slopes import Analysis, analyse
from privsdk_server._results.person import Person
from privsdk_server._store.schema import participants
from privsdk_server._studies.study import Study
from privsdk_server._studies.text import natural_key

_ROWS_AT_ONCE = 500

Arms = dict[str, list[Person]]


class Outcomes(NamedTuple):
    """One person's sessions."""

    days: Indices
    baselines: Sequence[str]
    values: Numbers
    """`[sessions, outcomes]`, with NaN where one is absent."""


@dataclass(frozen=True)
class Comparison:
    title: str
    column: str
    """Its name in the export."""
    analysis: Analysis
    plot: Plot | None
    """None if no arm has a slope."""
    stray: tuple[Person, int] | None = None
    """Whose value of which day lies so far from their others that no result is shown."""


def group_people(people: Iterable[Person], column: str) -> Arms:
    """Those without an arm or a site come last, under an empty name."""
    groups = defaultdict(list)
    for person in people:
        groups[getattr(person.row, column) or ""].append(person)
    return {name: groups[name] for name in sorted(groups, key=lambda name: (not name, natural_key(name)))}


def mean_adherence(people: list[Person]) -> Mean:
    return mean_of_people(np.array([person.adherence().share for person in people], float))


def rows_by_person(connection: sa.Connection, study: Study, query: sa.Select) -> dict[str, list[tuple]]:
    """The query's first column is the participant's id."""
    rows, of_study = defaultdict(list), query.join(participants).where(participants.c.study_id == study.id)
    for part in connection.execute(of_study).partitions(_ROWS_AT_ONCE):
        for row in part:
            rows[row[0]].append(row[1:])
    return rows


def counted(person: Person, outcomes: Outcomes) -> Outcomes:
    """Blank the sessions that are dated outside the person's time in the study."""
    days = person.counted_days
    is_within = (days.start <= outcomes.days) & (outcomes.days < days.stop)
    return outcomes._replace(values=np.where(is_within[:, None], outcomes.values, np.nan))


def compare_arms(
    arms: Arms, control: str, read: Callable[[Person], Outcomes], titles: dict[str, str]
) -> list[Comparison]:
    """Analyse each outcome that anyone has. `titles` are by column, in the order of the values."""
    if not (theirs := [read(person) for people in arms.values() for person in people]):
        return []
    arm_of = [arm for arm, people in arms.items() for _ in people]
    person = np.repeat(np.arange(len(theirs)), [len(one.days) for one in theirs])
    baseline = np.concatenate([_numbered(one.baselines) for one in theirs])
    days = np.concatenate([one.days for one in theirs])
    values = np.ascontiguousarray(np.concatenate([one.values for one in theirs]).T)
    comparisons = []
    for (column, title), outcome in zip(titles.items(), values, strict=True):
        if np.isfinite(outcome).any():
            analysis = analyse(Series.of(person, baseline, days, outcome), arm_of, control)
            comparisons.append(
                Comparison(title, column, analysis, course_plot(analysis) if analysis.fitted else None)
            )
    return comparisons


def _numbered(names: Sequence[str]) -> Indices:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int64)
