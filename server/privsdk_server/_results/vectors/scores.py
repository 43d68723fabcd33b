"""The scores of a study of vectors, day by day. Days are counted from 1970, in UTC."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from privsdk._core import Model
from privsdk._protocol import HOUR_SECONDS
from privsdk_server._results.person import Person
from privsdk_server._store.schema import VALUE_TYPE, participants, records
from privsdk_server._studies.days import DAY_SECONDS, WEEK_DAYS
from privsdk_server._studies.study import Study

_LONGEST_PERIOD_SECONDS = 744 * HOUR_SECONDS
_MIN_AVERAGED = 2
_FIRST_MONDAY = 4
# 95% of one Laplace draw lies within 2.12 deviations. A mean of several is nearer a Gaussian's 1.96.
_DEVIATIONS_FOR_95 = 2.12

DayState = Literal["scored", "noisy", "unscored", "missing"]


@dataclass(frozen=True)
class NoisyWeek:
    """The score of the week's mean coefficients, and a 95% interval for the added noise alone."""

    first_day: int
    last_day: int
    records: int
    score: float
    low: float
    high: float


@dataclass
class DailyScores:
    states: dict[int, DayState] = field(default_factory=dict)
    """Has no entry for a day before enrolment, or one for which no record is due."""
    reasons: dict[int, str] = field(default_factory=dict)
    scores: dict[int, float] = field(default_factory=dict)
    """The mean of each day's scores, weighted by seconds of speech. Records with noise are left out."""
    weeks: list[NoisyWeek] = field(default_factory=list)
    future_records: int = 0

    @property
    def days_by_reason(self) -> Counter[str]:
        """A muted microphone counts even on a day with a score."""
        shown = (why for day, why in self.reasons.items() if why == "no signal" or day not in self.scores)
        return Counter("muted microphone" if why == "no signal" else why for why in shown)

    def count(self, state: DayState) -> int:
        return sum(value == state for value in self.states.values())


def read_scores(connection: sa.Connection, model: Model, person: Person, days: range) -> DailyScores:
    """`days` ends with today."""
    daily, study = DailyScores(), person.study
    theirs = records.c.participant_id == person.id
    # A record may be a day ahead without a wrong clock being at fault.
    future = records.c.period_start >= (days.stop + 1) * DAY_SECONDS
    daily.future_records = connection.execute(sa.select(sa.func.count()).where(theirs, future)).scalar_one()
    recent = records.c.period_start.between(
        days.start * DAY_SECONDS - _LONGEST_PERIOD_SECONDS, days.stop * DAY_SECONDS - 1
    )
    noisy = records.c.noise_deviation.is_not(None)
    _add_plain(daily, connection.execute(_by_period().where(theirs, recent, ~noisy)).all(), days)
    rows = connection.execute(_noisy_records(days).where(theirs)).all()
    daily.weeks = _noisy_weeks(rows, days, study, model)
    for day in (day for row in rows for day in _covered(row, days)):
        if daily.states.get(day) != "scored":
            daily.states[day] = "noisy"

    # The day of enrolment is a part of one, and a period's record is made only once the period has ended.
    period_seconds = study.period_hours * HOUR_SECONDS
    due_before = (days[-1] * DAY_SECONDS // period_seconds * period_seconds) // DAY_SECONDS
    if person.state == "budget spent" and person.last_day:
        due_before = min(due_before, person.last_day)
    for day in range(max(days.start, person.days.start), min(due_before, person.days.stop)):
        daily.states.setdefault(day, "missing")
    return daily


def read_cohort(
    connection: sa.Connection, study: Study, model: Model, people: list[Person], days: range
) -> DailyScores:
    """Return the weeks of the mean of all these people's records with noise."""
    query = _noisy_records(days).join(participants).where(participants.c.study_id == study.id)
    wanted = {person.id for person in people}
    rows = [row for row in connection.execute(query) if row.participant_id in wanted]
    return DailyScores(weeks=_noisy_weeks(rows, days, study, model))


def _by_period() -> sa.Select:
    period = records.c.period_start, records.c.period_hours, records.c.reason
    # A floor under the weight keeps a record that claims no speech from dividing by zero.
    weight = sa.case((records.c.score.is_not(None), records.c.speech_seconds + 1e-9))
    sums = sa.func.sum(records.c.score * weight).label("weighted"), sa.func.sum(weight).label("weight")
    return sa.select(*period, *sums).group_by(*period)


def _covered(row: sa.Row, days: range) -> range:
    last_second = row.period_start + row.period_hours * HOUR_SECONDS - 1
    return range(
        max(row.period_start // DAY_SECONDS, days.start), min(last_second // DAY_SECONDS + 1, days.stop)
    )


def _add_plain(daily: DailyScores, periods: Iterable[sa.Row], days: range) -> None:
    sums: dict[int, NDArray] = defaultdict(lambda: np.zeros(2))
    for period in periods:
        for day in _covered(period, days):
            if period.weight is None:
                daily.states[day] = "unscored"
                # A microphone that gave nothing needs attention, whatever else the day holds.
                if daily.reasons.get(day) != "no signal":
                    daily.reasons[day] = period.reason or "no score"
            else:
                sums[day] += period.weighted, period.weight
    for day, (weighted, weight) in sorted(sums.items()):
        daily.states[day] = "scored"
        daily.scores[day] = float(weighted / weight)


def _noisy_records(days: range) -> sa.Select:
    """With a margin, so that the first week is whole."""
    columns = "participant_id", "period_start", "period_hours", "noise_deviation", "noisy_coefficients"
    earliest = (days.start - WEEK_DAYS) * DAY_SECONDS - _MIN_AVERAGED * _LONGEST_PERIOD_SECONDS
    recent = records.c.period_start.between(earliest, days.stop * DAY_SECONDS - 1)
    return sa.select(*records.c[columns]).where(recent, records.c.noise_deviation.is_not(None))


def _noisy_weeks(rows: Iterable[sa.Row], days: range, study: Study, model: Model) -> list[NoisyWeek]:
    """Weeks run from Monday, whatever days are shown. Long periods share several, so none stands alone."""
    length = WEEK_DAYS * math.ceil(_MIN_AVERAGED * study.period_hours / 24 / WEEK_DAYS)
    by_start, weeks = defaultdict(list), []
    for row in rows:
        day = row.period_start // DAY_SECONDS
        by_start[day - (day - _FIRST_MONDAY) % length].append(row)
    for first, week in sorted(by_start.items()):
        if len(week) >= _MIN_AVERAGED and first + length > days.start:
            values = np.stack([np.frombuffer(row.noisy_coefficients, VALUE_TYPE) for row in week])
            deviations = np.array([row.noise_deviation for row in week])
            weeks.append(
                NoisyWeek(first, first + length - 1, len(week), *noisy_score(model, values, deviations))
            )
    return weeks


def noisy_score(model: Model, values: NDArray, deviations: NDArray) -> tuple[float, float, float]:
    """Return the score of the mean of `[n, k]` noisy coefficients, and its interval.

    The noise has mean zero in the coefficients, and not in their scores, so the mean is taken first.
    A sealed model's head is linear, so the interval lies along the one direction that moves the score.
    """
    assert model.card.sealing
    basis = np.asarray(model.card.sealing.basis)

    def score(code: NDArray) -> float:
        return model.score(code[None] @ basis)

    slope = np.array([score(step) - score(-step) for step in np.eye(len(basis)) * 0.01])
    reach = _DEVIATIONS_FOR_95 * np.linalg.norm(deviations) / len(deviations)
    shift = reach * slope / (np.linalg.norm(slope) or 1)
    mean = values.mean(axis=0)
    return score(mean), score(mean - shift), score(mean + shift)
