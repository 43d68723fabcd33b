"""What the study page says about each participant. Days are counted from 1970, in UTC."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from privsdk._core import HOUR_SECONDS, Model
from privsdk_server._ingest import COEFFICIENT_TYPE
from privsdk_server._schema import participants, records, tokens
from privsdk_server._studies import DAY_SECONDS, Study

STOPPED_AFTER_SECONDS = 48 * HOUR_SECONDS
_LONGEST_PERIOD_SECONDS = 744 * HOUR_SECONDS
_WEEK_DAYS = 7
_FIRST_MONDAY = 4
# 95% of one Laplace draw lies within 2.12 deviations. A mean of several is nearer a Gaussian's 1.96.
_DEVIATIONS_FOR_95 = 2.12

Phone = Literal["stopped", "never connected", "revoked", "active"]
DayState = Literal["scored", "noisy", "unscored", "missing"]


@dataclass(frozen=True)
class Person:
    id: str
    pseudonym: str
    phone: Phone
    enrolled_at: int
    heartbeat_at: int | None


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
class Trend:
    states: dict[int, DayState] = field(default_factory=dict)
    """Has no entry for a day before enrolment, or one for which no record is due."""
    reasons: dict[int, str] = field(default_factory=dict)
    scores: dict[int, float] = field(default_factory=dict)
    """The mean of each day's scores, weighted by seconds of speech. Records with noise are left out."""
    weeks: list[NoisyWeek] = field(default_factory=list)
    future_records: int = 0
    budget_spent: bool = False

    @property
    def days_without_signal(self) -> int:
        return sum(reason == "no signal" for reason in self.reasons.values())

    def count(self, state: DayState) -> int:
        return sum(value == state for value in self.states.values())


def list_people(connection: sa.Connection, study: Study, now: int) -> tuple[list[Person], int]:
    """Return those who take part, stopped phones first, and the number who withdrew."""
    has_token = sa.exists().where(tokens.c.participant_id == participants.c.id, tokens.c.revoked_at.is_(None))
    query = sa.select(participants, has_token.label("has_token")).filter_by(study_id=study.id)
    rows = connection.execute(query).all()
    people = [
        Person(row.id, row.pseudonym, _phone(row, now), row.enrolled_at, row.heartbeat_at)
        for row in rows
        if row.withdrawn_at is None
    ]
    people.sort(key=lambda person: (person.phone != "stopped", person.pseudonym.casefold()))
    return people, len(rows) - len(people)


def _phone(row: sa.Row, now: int) -> Phone:
    if not row.has_token:
        return "revoked"
    if row.heartbeat_at is None:
        return "never connected"
    return "stopped" if now - row.heartbeat_at > STOPPED_AFTER_SECONDS else "active"


def read_trend(connection: sa.Connection, study: Study, model: Model, person: Person, days: range) -> Trend:
    """`days` ends with today."""
    trend = Trend()
    theirs = records.c.participant_id == person.id
    # A record may be a day ahead without a wrong clock being at fault.
    future = records.c.period_start >= (days.stop + 1) * DAY_SECONDS
    trend.future_records = connection.execute(sa.select(sa.func.count()).where(theirs, future)).scalar_one()
    recent = records.c.period_start.between(
        days.start * DAY_SECONDS - _LONGEST_PERIOD_SECONDS, days.stop * DAY_SECONDS - 1
    )
    noisy = records.c.noise_deviation.is_not(None)
    _add_plain(trend, connection.execute(_by_period().where(theirs, recent, ~noisy)).all(), days)
    columns = "period_start", "period_hours", "noise_deviation", "noisy_coefficients"
    rows = connection.execute(sa.select(*records.c[columns]).where(theirs, recent, noisy)).all()
    _add_noisy(trend, rows, days, model)

    # The day of enrolment is a part of one, and a period's record is made only once the period has ended.
    period_seconds = study.period_hours * HOUR_SECONDS
    due_before = (days[-1] * DAY_SECONDS // period_seconds * period_seconds) // DAY_SECONDS
    if preview := study.preview(model.card):
        sent = sa.select(sa.func.count(), sa.func.max(records.c.period_start)).where(theirs)
        count, last_start = connection.execute(sent).one()
        if count >= preview.records:
            trend.budget_spent = True
            due_before = min(due_before, last_start // DAY_SECONDS)
    for day in range(max(days.start, person.enrolled_at // DAY_SECONDS + 1), due_before):
        trend.states.setdefault(day, "missing")
    return trend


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


def _add_plain(trend: Trend, periods: Iterable[sa.Row], days: range) -> None:
    sums: dict[int, NDArray] = defaultdict(lambda: np.zeros(2))
    for period in periods:
        for day in _covered(period, days):
            if period.weight is None:
                trend.states[day] = "unscored"
                # A microphone that gave nothing needs attention, whatever else the day holds.
                if trend.reasons.get(day) != "no signal":
                    trend.reasons[day] = period.reason or "no score"
            else:
                sums[day] += period.weighted, period.weight
    for day, (weighted, weight) in sorted(sums.items()):
        trend.states[day] = "scored"
        trend.scores[day] = float(weighted / weight)


def _add_noisy(trend: Trend, rows: Iterable[sa.Row], days: range, model: Model) -> None:
    weeks = defaultdict(list)
    for row in rows:
        if covered := _covered(row, days):
            weeks[(covered.start - _FIRST_MONDAY) // _WEEK_DAYS].append((row, covered))
        for day in covered:
            if trend.states.get(day) != "scored":
                trend.states[day] = "noisy"
    for _, week in sorted(weeks.items()):
        values = np.stack([np.frombuffer(row.noisy_coefficients, COEFFICIENT_TYPE) for row, _ in week])
        deviations = np.array([row.noise_deviation for row, _ in week])
        first, last = min(span.start for _, span in week), max(span[-1] for _, span in week)
        trend.weeks.append(NoisyWeek(first, last, len(week), *noisy_score(model, values, deviations)))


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
