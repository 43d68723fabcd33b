"""Measures that were made elsewhere. How much they usually vary is learned from the table's own baselines."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from privsdk._change.baseline import Change
from privsdk._change.session import by_name
from privsdk._change.trend import Trend
from privsdk._core.measures import load_measures

MAX_COLUMNS = 100

_USUAL_SPREADS = 2
# With fewer people, how the spread grows with the level cannot be told.
_MIN_PEOPLE_FOR_SLOPE = 8
_MIN_SHRINKAGE = 0.15
_CLIP = 3

Rows = list[list[float | None]]


class UsualVariation:
    """The baselines that are full so far, of one task."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._levels: list[NDArray] = []
        self._spreads: list[NDArray] = []
        self._products = np.zeros((len(names), len(names)))
        self._freedom = 0

    def learn(self, baseline: Rows) -> None:
        values = np.ma.masked_invalid(np.array(baseline, float))
        level = np.ma.median(values, axis=0)
        first, second = np.triu_indices(len(values), 1)
        # The median gap between two sessions, which one bad session hardly moves.
        spread = 1.048 * np.ma.median(abs(values[first] - values[second]), axis=0)
        spread = np.ma.masked_equal(np.ma.where(spread > 0, spread, values.std(axis=0)), 0)
        scaled = ((values - level) / spread).clip(-_CLIP, _CLIP)
        scaled = (scaled - scaled.mean(axis=0)).filled(0)
        self._products += np.einsum("sa,sb->ab", scaled, scaled)
        self._freedom += len(values) - 1
        self._levels.append(level.filled(np.nan))
        self._spreads.append(spread.filled(np.nan))
        self.__dict__.pop("_fit", None)

    def compare(self, baseline: Rows, row: list[float | None]) -> tuple[Change, NDArray]:
        """Return the change, and `[3, columns]`: the usual value and the two ends of its band."""
        rows = np.array([*baseline, row], float)
        level = np.fmax.reduce(np.sort(rows[:-1], axis=0)[: len(baseline) // 2 + 1])
        intercept, slope, correlation = self._fit
        usual = np.exp(intercept + slope * np.log(np.where(level > 0, level, 1)))
        # A column that has never varied still has a spread, so that its first step is a large one.
        usual = np.where(np.isfinite(usual), usual, 1e-6 * np.maximum(abs(level), 1e-3))
        run = load_measures().run
        scaled = ((rows - level) / usual).clip(-1e9, 1e9)
        change, centre, spread, surprise = run("scale", rows=scaled, variances=np.ones_like(rows))
        distance = float(run("distance", surprise=surprise, correlation=correlation)[0][0])
        band = level + usual * (centre + np.outer([0, -_USUAL_SPREADS, _USUAL_SPREADS], spread))
        return Change(
            by_name(self._names, change), np.nan_to_num(change), distance, distance > 1, False
        ), band

    def correlation(self, names: Sequence[str]) -> NDArray:
        places = [self._names.index(name) for name in names]
        return self._fit[2][np.ix_(places, places)]

    @cached_property
    def _fit(self) -> tuple[NDArray, NDArray, NDArray]:
        """Return each column's log spread as a line in its log level, and the columns' correlation."""
        lines = map(_spread_line, np.transpose(self._levels), np.transpose(self._spreads))
        intercept, slope = np.transpose(list(lines))
        sizes = np.sqrt(self._products.diagonal() + 1e-9)
        shrinkage = max(_MIN_SHRINKAGE, len(sizes) / (len(sizes) + self._freedom))
        correlation = (1 - shrinkage) * self._products / np.outer(sizes, sizes)
        np.fill_diagonal(correlation, 1)
        return intercept, slope, correlation


class ColumnsTrend(Trend):
    def __init__(self, baseline_sessions: int, usual: UsualVariation) -> None:
        super().__init__(baseline_sessions)
        self._usual = usual

    def _correlation(self, names: list[str]) -> NDArray:
        return self._usual.correlation(names)


def _spread_line(levels: NDArray, spreads: NDArray) -> tuple[float, float]:
    """Many measures, such as jitter, vary in proportion to their size, and others do not."""
    known = np.isfinite(spreads)
    if not known.any():
        return np.nan, 0
    sizes = np.log(spreads[known])
    if known.sum() < _MIN_PEOPLE_FOR_SLOPE or np.nanmin(levels) <= 0 or not np.ptp(levels[known]):
        return np.median(sizes), 0
    places = np.log(levels[known])
    slope = np.clip(np.cov(places, sizes)[0, 1] / places.var(ddof=1), 0, 1)
    return np.median(sizes - slope * places), slope
