"""The geometry of the charts. One unit across is a day or a step, and y runs from 0 at the top to 100."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from privsdk_server._results.arms import Course
from privsdk_server._results.change.charts import StoredSession, usual_and_latest
from privsdk_server._studies.models import PinnedMeasures

USUAL_SPREADS = 2
_LEAST_SPREADS = 5
_LONGEST_JOINED_DAYS = 14


@dataclass(frozen=True)
class Scale:
    low: float
    high: float

    def y(self, value: float) -> float:
        return round(100 * (self.high - value) / (self.high - self.low), 1)


@dataclass(frozen=True)
class MeasureChart:
    title: str
    unit: str
    scale: Scale
    line: str
    points: dict[str, str]
    """Paths, by their class."""
    latest: float
    direction: int
    """Of a flag that names this measure, or 0."""
    absolute: tuple[float, float] | None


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
    scale: Scale
    lines: dict[str, ArmLine]


def measure_charts(
    sessions: list[StoredSession], card: PinnedMeasures, days: range, flagged: list[str]
) -> list[MeasureChart]:
    """Return a chart for each measure that has a value, the `flagged` ones first."""
    order = sorted(enumerate(card.measures), key=lambda one: [*flagged, one[1].name].index(one[1].name))
    charts = []
    for index, measure in order:
        changes = ((one, one.record.change[index]) for one in sessions if one.record.change)
        if not (known := [(one, value) for one, value in changes if value is not None]):
            continue
        reach = max(_LEAST_SPREADS, *(math.ceil(abs(value)) for _, value in known))
        scale, line, before = Scale(-reach, reach), "", None
        points = dict.fromkeys(("point", "conditions", "flagged"), "")
        for one, value in known:
            place = f"{one.day - days.start + 0.5} {scale.y(value)}"
            line += f"{'L' if before and _continues(before, one) else 'M'}{place}"
            kind = "flagged" if measure.name in one.lasting else "point"
            points["conditions" if one.record.conditions_changed else kind] += f"M{place}h0"
            before = one
        signs = [one.lasting[measure.name] for one in sessions if measure.name in one.lasting]
        direction = signs[-1] if signs and measure.name in flagged else 0
        absolute = usual_and_latest(sessions, index)
        charts.append(
            MeasureChart(measure.title, measure.unit, scale, line, points, known[-1][1], direction, absolute)
        )
    return charts


def calendar(sessions: list[StoredSession]) -> dict[int, tuple[str, str]]:
    """Return each day's class and words. A usable session outweighs a failed try."""
    days = {}
    for one in sorted(sessions, key=lambda one: not one.record.reason):
        record = one.record
        if record.reason:
            days[one.day] = "unscored", str(record.reason)
        elif record.progress:
            days[one.day] = "filling", f"baseline, {record.progress.filled} of {record.progress.needed}"
        else:
            changed = ", another room or microphone" if record.conditions_changed else ""
            days[one.day] = "scored", f"distance {record.distance:.2f}{changed}"
    return days


def new_baselines(sessions: list[StoredSession]) -> list[int]:
    """Return the first day of each baseline but the first."""
    firsts: dict[str, int] = {}
    for one in sessions:
        firsts.setdefault(one.record.baseline, one.day)
    return list(firsts.values())[1:]


def arm_charts(
    courses: dict[str, Course], titles: list[str], limits: tuple[float, float] | None
) -> list[ArmChart]:
    """Without `limits`, all charts share one scale that holds every mean, and most of the intervals."""
    drawn = [course.by_step for course in courses.values()]
    extents = np.concatenate([[0], *((abs(mean.value) + mean.reach).ravel() for mean in drawn)])
    means = np.concatenate([[0], *(abs(mean.value).ravel() for mean in drawn)])
    reach = max(1, math.ceil(np.nanmax(means)), math.ceil(np.nanquantile(extents, 0.95)))
    scale = Scale(*limits or (-reach, reach))
    charts = []
    for index, title in enumerate(titles):
        lines = {arm: _arm_line(course, index, scale) for arm, course in courses.items()}
        if any(line.line for line in lines.values()):
            charts.append(ArmChart(title, scale, lines))
    return charts


def _arm_line(course: Course, index: int, scale: Scale) -> ArmLine:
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


def _continues(before: StoredSession, after: StoredSession) -> bool:
    return before.record.baseline == after.record.baseline and after.day - before.day <= _LONGEST_JOINED_DAYS
