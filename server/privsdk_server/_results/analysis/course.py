"""One person's slope, and whether it has levelled off."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from privsdk._change import student_t
from privsdk_server._results.analysis.series import Numbers, Series, centred, with_interval
from privsdk_server._studies.days import WEEK_DAYS

MIN_DAYS, MIN_WEEKS = 10, 4
# A page shows dozens of slopes, so a word needs far more evidence than one 95% interval.
_SURE = 0.998
_BENDS, _DAYS_EACH_SIDE, _MAX_LIKENESS = 12, 5, 0.9

Shape = Literal["no clear trend", "moving", "levelled off", "turned", "unsure"]


@dataclass(frozen=True)
class Course:
    per_week: float
    reach: float
    """Half of the 95% interval."""
    shape: Shape = "no clear trend"
    direction: int = 0
    """Of the move, or of its first part."""
    since: int | None = None
    """About the day on which it levelled off or turned."""

    @property
    def text(self) -> str:
        return with_interval(self.per_week, self.per_week - self.reach, self.per_week + self.reach)


@dataclass(frozen=True)
class _Fit:
    slopes: NDArray
    errors: Numbers
    freedom: float
    squares: float

    def reach(self, index: int, coverage: float = 0.95) -> float:
        return float(student_t(round(self.freedom), coverage) * self.errors[index])

    def direction(self, index: int, coverage: float) -> int:
        return int(np.sign(self.slopes[index])) * bool(abs(self.slopes[index]) > self.reach(index, coverage))


def course_of(series: Series) -> Course | None:
    """Take one person's series. Return None until it has `MIN_DAYS` over `MIN_WEEKS` within baselines.

    It has levelled off if a line with one bend moves at first, and afterwards surely at under half that rate.
    """
    weeks, within = series.weeks, centred(series.baseline, series.weeks)
    if len(weeks) - series.baseline.max(initial=0) < MIN_DAYS or np.ptp(within) < MIN_WEEKS:
        return None
    line = _fit(series, [weeks])
    slope, direction = (float(line.slopes[0]), line.reach(0)), line.direction(0, _SURE)
    ordered = np.sort(weeks)
    first, last = (
        max(ordered[_DAYS_EACH_SIDE - 1], 1),
        min(ordered[-_DAYS_EACH_SIDE], ordered[-1] - MIN_WEEKS),
    )
    bends = np.linspace(first, last, _BENDS if first < last else 0)
    fits = {bend: _fit(series, [np.minimum(weeks, bend), np.maximum(weeks, bend)]) for bend in bends}
    if not fits:
        return Course(*slope, "unsure", direction) if direction else Course(*slope)
    bend = min(fits, key=lambda bend: fits[bend].squares)
    fit, since = fits[bend], int(series.day.min() + bend * WEEK_DAYS)
    if early := fit.direction(0, _SURE):
        if fit.direction(1, _SURE) == -early:
            return Course(*slope, "turned", early, since)
        if abs(fit.slopes[1]) + fit.reach(1) < abs(fit.slopes[0]) / 2 and fit.direction(1, _SURE) != early:
            return Course(*slope, "levelled off", early, since)
    if not direction:
        return Course(*slope)
    # A step in the middle also looks like a steady move, so the latest third must move by itself.
    latest = weeks >= min(last, ordered[-1] * 2 / 3)
    part = Series.of(
        *(column[latest] for column in (series.person, series.baseline, series.day, series.value))
    )
    goes_on = _fit(part, [part.weeks]).direction(0, 0.9) == direction
    return Course(*slope, "moving" if goes_on else "unsure", direction)


def _fit(series: Series, terms: list[Numbers]) -> _Fit:
    """Least squares with an intercept for each baseline, and errors widened as far as days are alike."""
    design = np.column_stack([centred(series.baseline, term) for term in terms])
    values, days = centred(series.baseline, series.value), len(series.value)
    slopes, _, rank, _ = np.linalg.lstsq(design, values, rcond=None)
    residuals, fitted = values - design @ slopes, len(terms) + series.baseline.max() + 1
    squares = float(residuals @ residuals)
    if rank < len(terms) or days <= fitted:
        return _Fit(slopes, np.full(len(terms), math.inf), 1, math.inf)
    seen = residuals[1:] @ residuals[:-1] / squares if squares else 0
    # Residuals look less alike than the days are, by about this much.
    likeness = float(np.clip(seen + (fitted + (fitted + 2) * max(seen, 0)) / days, 0, _MAX_LIKENESS))
    crowding = (1 + likeness) / (1 - likeness)
    variances = np.linalg.inv(design.T @ design).diagonal() * squares / (days - fitted) * crowding
    return _Fit(slopes, np.sqrt(variances), max(1, (days - fitted) / crowding), squares)
