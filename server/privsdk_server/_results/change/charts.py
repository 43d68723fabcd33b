"""The charts of one participant's sessions of one task. One unit across is a day."""

import json
import math
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import numpy as np
import sqlalchemy as sa

from privsdk._change import Axis, Chart, Point, draw_chart, in_words
from privsdk._core import Measure
from privsdk._protocol import SessionRecord
from privsdk_server._results.analysis.course import Course, course_of
from privsdk_server._results.analysis.plots import TickedAxis
from privsdk_server._results.analysis.series import Series
from privsdk_server._results.change.stored import padded
from privsdk_server._results.change.summary import IN_TIME_ORDER
from privsdk_server._store.schema import session_records
from privsdk_server._studies.models import PinnedMeasures

USUAL_SPREADS = 2
_LEAST_SPREADS = 5
_LONGEST_JOINED_DAYS = 14
# A stroke of no length with round ends is a dot that stays round when the chart is stretched.
_MARKS = dict.fromkeys(("point", "conditions", "flagged", "improved"), "h0")


@dataclass(frozen=True)
class StoredSession:
    day: int
    record: SessionRecord
    lasting: dict[str, int]


_Values = list[tuple[StoredSession, float]]


@dataclass(frozen=True)
class MeasureChart:
    measure: Measure
    paths: Chart
    latest: float
    direction: int
    """Of a flag that names this measure, or 0."""
    absolute: tuple[float, float] | None
    course: Course | None

    @property
    def is_better(self) -> bool:
        return _is_better(self.measure, self.direction)


def read_sessions(connection: sa.Connection, participant: str, task: str, days: range) -> list[StoredSession]:
    query = sa.select(session_records).filter_by(participant_id=participant, task=task, replaced=None)
    rows = connection.execute(
        query.where(session_records.c.day.between(days.start, days.stop - 1)).order_by(*IN_TIME_ORDER)
    )
    return [
        StoredSession(
            row.day, SessionRecord.model_validate_json(row.content), json.loads(row.lasting or "{}")
        )
        for row in rows
    ]


def measure_charts(
    sessions: list[StoredSession], card: PinnedMeasures, days: range, flagged: list[str]
) -> list[MeasureChart]:
    """Return a chart for each measure that has a value, the `flagged` ones first."""
    order = sorted(enumerate(card.measures), key=lambda one: [*flagged, one[1].name].index(one[1].name))
    charts = []
    for index, measure in order:
        changes = ((one, padded(one.record.change, card)[index]) for one in sessions)
        if not (known := [(one, value) for one, value in changes if value is not None]):
            continue
        reach = max(_LEAST_SPREADS, *(math.ceil(abs(value)) for _, value in known))
        paths = _draw(known, measure, (USUAL_SPREADS, -USUAL_SPREADS), Axis(-reach, reach), days)
        signs = [one.lasting[measure.name] for one in sessions if measure.name in one.lasting]
        direction = signs[-1] if signs and measure.name in flagged else 0
        absolute = _usual_and_latest(sessions, card, index)
        charts.append(
            MeasureChart(measure, paths, known[-1][1], direction, absolute, _course(known, measure))
        )
    return charts


def endpoint_charts(
    sessions: list[StoredSession], endpoints: dict[str, Measure], days: range
) -> list[MeasureChart]:
    """In real units. `endpoints` are by their name in a record."""
    charts = []
    for name, measure in endpoints.items():
        sent = ((one, (one.record.endpoints or {}).get(name)) for one in sessions)
        if known := [(one, value) for one, value in sent if value is not None]:
            reach = TickedAxis.around(np.abs([value for _, value in known]), 100, 0).high
            paths = _draw(known, measure, (), Axis(-reach, reach), days)
            charts.append(MeasureChart(measure, paths, known[-1][1], 0, None, _course(known, measure)))
    return charts


def _draw(known: _Values, measure: Measure, band: tuple[float, ...], axis: Axis, days: range) -> Chart:
    points = [
        Point(one.day - days.start + 0.5, value, _kind(one, measure), _continues(before, one))
        for (before, _), (one, value) in zip(known[:1] + known, known, strict=False)
    ]
    return draw_chart(points, band, axis, len(days), _MARKS)


def _course(known: _Values, measure: Measure) -> Course | None:
    sound = [
        (one, value) for one, value in known if not (measure.sensitive and one.record.conditions_changed)
    ]
    _, baselines = np.unique([one.record.baseline for one, _ in sound], return_inverse=True)
    return course_of(
        Series.of(0 * baselines, baselines, [one.day for one, _ in sound], [value for _, value in sound])
    )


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


def new_baselines(sessions: list[StoredSession]) -> list[tuple[int, str | None]]:
    """Return the first day of each baseline but the first, and the measures that it moved to, if it did."""
    firsts: dict[str, StoredSession] = {}
    for one in sessions:
        firsts.setdefault(one.record.baseline, one)
    return [
        (one.day, None if one.record.model_id == before.record.model_id else one.record.model_id)
        for before, one in pairwise(firsts.values())
    ]


def _is_better(measure: Measure, direction: int) -> bool:
    return bool(direction) and in_words({measure.name: direction}, [measure]).outlook == "better"


def _kind(session: StoredSession, measure: Measure) -> str:
    if session.record.conditions_changed:
        return "conditions"
    direction = session.lasting.get(measure.name, 0)
    return "improved" if _is_better(measure, direction) else "flagged" if direction else "point"


def _continues(before: StoredSession, after: StoredSession) -> bool:
    return before.record.baseline == after.record.baseline and after.day - before.day <= _LONGEST_JOINED_DAYS


def _usual_and_latest(
    sessions: list[StoredSession], card: PinnedMeasures, index: int
) -> tuple[float, float] | None:
    """At the level measures, return the median of the newest baseline and the latest value."""
    line = [one.record for one in sessions if one.record.baseline == sessions[-1].record.baseline]
    values = [(one, value) for one in line if (value := padded(one.measures, card)[index]) is not None]
    usual, since = ([value for one, value in values if bool(one.change) == later] for later in (False, True))
    return (median(usual), since[-1]) if usual and since else None
