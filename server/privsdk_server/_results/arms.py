"""Each arm's mean with an interval, and its chart. A person counts once, however many sessions they have."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from privsdk._change import Axis, student_t
from privsdk_server._results.person import Person
from privsdk_server._store.schema import participants
from privsdk_server._studies.study import Study
from privsdk_server._studies.text import natural_key

MIN_PEOPLE = 3
MAX_STEPS = 160
"""Weeks from each person's start, or with noise the latest periods."""

Arms = dict[str, list[Person]]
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


@dataclass(frozen=True)
class ArmLine:
    band: str
    line: str
    mean: float
    reach: float
    people: int


@dataclass(frozen=True)
class ArmChart:
    title: str
    scale: Axis
    lines: dict[str, ArmLine]


def group_people(people: Iterable[Person], column: str) -> Arms:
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


def mean_adherence(people: list[Person]) -> Mean:
    return mean_of_people(np.array([person.adherence().share for person in people], float))


def _course(series: list[Series], steps: int, width: int) -> Course:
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


def rows_by_person(connection: sa.Connection, study: Study, query: sa.Select) -> dict[str, list[tuple]]:
    """The query's first column is the participant's id."""
    rows, of_study = defaultdict(list), query.join(participants).where(participants.c.study_id == study.id)
    for participant, *rest in connection.execute(of_study):
        rows[participant].append(tuple(rest))
    return rows


def weeks_of(person: Person, days: NDArray[np.int64]) -> NDArray[np.int64]:
    """From 0. A day that does not count gets -1."""
    return np.array([(person.week_of(day) or 0) - 1 for day in days.tolist()], np.int64)


def compare_arms(
    arms: Arms,
    read: Callable[[Person], Series],
    titles: list[str],
    limits: tuple[float, float] | None = None,
) -> dict[str, object]:
    """Return the number of `steps`, and `charts` with one for each of `titles` that has a mean."""
    series = {arm: [read(person) for person in people] for arm, people in arms.items()}
    last = max((int(step.max()) for each in series.values() for step, _ in each if len(step)), default=0)
    steps = min(max(last, 0), MAX_STEPS) + 1
    courses = {arm: _course(each, steps, len(titles)) for arm, each in series.items()}
    return {"steps": steps, "charts": _charts(courses, titles, limits)}


def _charts(
    courses: dict[str, Course], titles: list[str], limits: tuple[float, float] | None
) -> list[ArmChart]:
    """Without `limits`, all charts share one scale that holds every mean, and most of the intervals."""
    drawn = [course.by_step for course in courses.values()]
    extents = np.concatenate([[0], *((abs(mean.value) + mean.reach).ravel() for mean in drawn)])
    means = np.concatenate([[0], *(abs(mean.value).ravel() for mean in drawn)])
    reach = max(1, math.ceil(np.nanmax(means)), math.ceil(np.nanquantile(extents, 0.95)))
    scale = Axis(*limits or (-reach, reach))
    charts = []
    for index, title in enumerate(titles):
        lines = {arm: _arm_line(course, index, scale) for arm, course in courses.items()}
        if any(line.line for line in lines.values()):
            charts.append(ArmChart(title, scale, lines))
    return charts


def _arm_line(course: Course, index: int, scale: Axis) -> ArmLine:
    mean, reach = course.by_step.value[:, index], course.by_step.reach[:, index]
    band = line = ""
    for is_known, run in groupby(range(len(mean)), key=lambda step: math.isfinite(mean[step])):
        if is_known:
            steps = list(run)
            # Half a step more at each end, so that a lone step shows.
            places = [
                (steps[0], steps[0]),
                *((step + 0.5, step) for step in steps),
                (steps[-1] + 1, steps[-1]),
            ]
            line += _path((x, scale.y(mean[step])) for x, step in places)
            upper = [(x, scale.y(mean[step] + reach[step])) for x, step in places]
            lower = [(x, scale.y(mean[step] - reach[step])) for x, step in places]
            band += _path(upper + lower[::-1]) + "z"
    overall = course.overall
    return ArmLine(
        band, line, float(overall.value[index]), float(overall.reach[index]), int(overall.people[index])
    )


def _path(points: Iterable[tuple[float, float]]) -> str:
    return "M" + "L".join(f"{x} {y}" for x, y in points)
