"""One endpoint's values over time, and each person's own straight line through them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from privsdk._change import student_t
from privsdk_server._studies.days import WEEK_DAYS

MIN_PEOPLE = 3

Indices = NDArray[np.int64]
Numbers = NDArray[np.float64]


@dataclass(frozen=True)
class Series:
    """One entry for each person, baseline and day, in that order. People and baselines count from 0."""

    person: Indices
    baseline: Indices
    """No two people share one."""
    day: Indices
    value: Numbers
    sessions: Indices
    """How many the value is the mean of."""

    @classmethod
    def of(cls, person: ArrayLike, baseline: ArrayLike, day: ArrayLike, value: ArrayLike) -> "Series":
        """Take one entry a session, with NaN where it has no value. Baselines count within each person.

        Sessions of one day share that day's voice, so they are averaged.
        """
        values = np.asarray(value, float)
        kept = np.flatnonzero(np.isfinite(values))
        people, baselines, days = (np.asarray(key, np.int64)[kept] for key in (person, baseline, day))
        line = people * (baselines.max(initial=0) + 1) + baselines
        # One key sorts many times as fast as three, above all if the sessions are nearly in order.
        key = line * (days.max(initial=0) - days.min(initial=0) + 1) + days
        order = np.argsort(key, kind="stable")
        starts = _begins_run(key[order])
        entry, first = starts.cumsum() - 1, order[starts]
        numbered = _begins_run(line[first]).cumsum() - 1
        return cls(
            people[first], numbered, days[first], means(entry, values[kept[order]]), np.bincount(entry)
        )

    @cached_property
    def weeks(self) -> Numbers:
        """Since the person's first value."""
        first = np.full(self.person.max(initial=0) + 1, np.iinfo(np.int64).max)
        np.minimum.at(first, self.person, self.day)
        return (self.day - first[self.person]) / WEEK_DAYS


def _begins_run(keys: Indices) -> NDArray[np.bool_]:
    return np.diff(keys, prepend=keys[:1] - 1) != 0


@dataclass(frozen=True)
class Lines:
    """By person: the least-squares line with an intercept for each of their baselines."""

    slope: Numbers
    """A week. NaN if no baseline of theirs has two days."""
    information: Numbers
    """The sum of squared weeks around each baseline's mean. The slope's variance is a day's over this."""
    residual_squares: Numbers
    residual_freedom: Numbers


def fit_lines(series: Series, people: int) -> Lines:
    def total(terms: Numbers) -> Numbers:
        return np.bincount(series.person, terms, people).astype(float)

    weeks, values = centred(series.baseline, series.weeks), centred(series.baseline, series.value)
    information = total(weeks * weeks)
    slope = total(weeks * values) / np.where(information > 0, information, np.nan)
    residuals = values - np.nan_to_num(slope)[series.person] * weeks
    later_days = series.person[~_begins_run(series.baseline)]
    freedom = np.bincount(later_days, minlength=people).astype(float) - (information > 0)
    return Lines(slope, information, total(residuals * residuals), freedom)


@dataclass(frozen=True)
class Mean:
    """Arrays of one shape. The first two are NaN where too few people have a value."""

    value: Numbers
    reach: Numbers
    """Half of the 95% interval."""
    people: Indices


def mean_of_people(values: Numbers) -> Mean:
    """Return Student's interval along the first axis."""
    present = np.isfinite(values).sum(axis=0)
    people = np.where(present < MIN_PEOPLE, np.nan, present)
    mean = np.nansum(values, axis=0) / people
    variance = np.nansum((values - mean) ** 2, axis=0) / (people - 1)
    quantile = np.vectorize(student_t, otypes=[float])(np.maximum(present - 1, 1))
    return Mean(mean, quantile * np.sqrt(variance / people), present)


def with_interval(value: float, low: float, high: float) -> str:
    """Return `+0.53 (+0.41 to +0.65)`, with the decimals that two digits of the interval's reach need."""
    size = max((high - low) / 2, 1e-4 * abs(value)) or 1
    decimals = min(max(1 - math.floor(math.log10(size)), 0), 12)
    return f"{value:+.{decimals}f} ({low:+.{decimals}f} to {high:+.{decimals}f})"


def means(group: Indices, values: Numbers) -> Numbers:
    """By group. An empty one gets 0."""
    return np.bincount(group, values) / np.maximum(np.bincount(group), 1)


def centred(group: Indices, values: Numbers) -> Numbers:
    """Return each value less its group's mean: exactly 0, and no rounding error, if they are all alike."""
    any_one = np.zeros(group.max(initial=0) + 1)
    any_one[group] = values
    values = values - any_one[group]
    return values - means(group, values)[group]
