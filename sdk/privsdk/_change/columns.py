"""Measures that were made elsewhere. How much they usually vary is learned from the table's own baselines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from privsdk._change.comparing import Comparisons
from privsdk._change.trend import Trend
from privsdk._core.measures import load_measures

MAX_COLUMNS = 100

_USUAL_SPREADS = 2
# With fewer people, how the spread grows with the level cannot be told.
_MIN_PEOPLE_FOR_SLOPE = 8
_MIN_SHRINKAGE = 0.15
_CLIP = 3
# The variation is learned again when there are this many times as many baselines.
_GROWTH = 1.2
_MAX_VALUES_AT_ONCE = 2**21


@dataclass(frozen=True, eq=False)
class UsualVariation:
    """Of one task: each column's log spread as a line in its log level, and the columns' correlation."""

    names: Sequence[str]
    intercept: NDArray
    slope: NDArray
    correlation: NDArray

    def compare(self, baseline: NDArray, rows: NDArray) -> Comparisons:
        level = np.fmax.reduce(np.sort(baseline, axis=0)[: len(baseline) // 2 + 1])
        usual = np.exp(self.intercept + self.slope * np.log(np.where(level > 0, level, 1)))
        # A column that has never varied still has a spread, so that its first step is a large one.
        usual = np.where(np.isfinite(usual), usual, 1e-6 * np.maximum(abs(level), 1e-3))
        baseline, rows = (((part - level) / usual).clip(-1e9, 1e9) for part in (baseline, rows))
        measures, parts = load_measures(), []
        # The graph takes any number of columns, so sessions stand side by side.
        for some in np.array_split(
            rows, min(len(rows), rows.size * len(baseline) ** 2 // _MAX_VALUES_AT_ONCE + 1)
        ):
            wide = np.vstack([np.tile(baseline, len(some)), some.ravel()])
            parts.append(measures.run("scale", rows=wide, variances=np.ones_like(wide)))
        changes, centre, spread, surprise = np.hstack(parts).reshape(4, *rows.shape)
        distances = [
            measures.run("distance", surprise=part, correlation=self.correlation)[0]
            for part in ([surprise.ravel()] if measures.takes_many else surprise)
        ]
        bands = level + usual * (centre + np.multiply.outer([0, -_USUAL_SPREADS, _USUAL_SPREADS], spread))
        return Comparisons(changes, np.concatenate(distances), np.zeros(len(rows), bool), bands)


def learn_variation(
    names: Sequence[str], baselines: list[tuple[datetime, NDArray]]
) -> Iterator[tuple[datetime, UsualVariation]]:
    """Take each baseline and when it was full. Yield what is known from time to time, and from when."""
    levels, spreads, products = [], [], np.zeros((len(names), len(names)))
    freedom = learned = 0
    for time, together in groupby(sorted(baselines, key=lambda pair: pair[0]), lambda pair: pair[0]):
        for _, values in together:
            level, spread, scaled = _describe(values)
            levels.append(level)
            spreads.append(spread)
            products += np.einsum("sa,sb->ab", scaled, scaled)
            freedom += len(values) - 1
        if len(levels) >= _GROWTH * learned:
            learned = len(levels)
            intercept, slope = np.transpose(
                list(map(_spread_line, np.transpose(levels), np.transpose(spreads)))
            )
            sizes = np.sqrt(products.diagonal() + 1e-9)
            shrinkage = max(_MIN_SHRINKAGE, len(sizes) / (len(sizes) + freedom))
            correlation = (1 - shrinkage) * products / np.outer(sizes, sizes)
            np.fill_diagonal(correlation, 1)
            yield time, UsualVariation(names, intercept, slope, correlation)


class ColumnsTrend(Trend):
    usual: UsualVariation

    def _correlation(self) -> NDArray:
        places = [self.usual.names.index(name) for name in self._names]
        return self.usual.correlation[np.ix_(places, places)]


def _describe(baseline: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Return each column's level and spread, and the sessions in those spreads."""
    level, (first, second) = _median(baseline), np.triu_indices(len(baseline), 1)
    # The median gap between two sessions, which one bad session hardly moves.
    spread = 1.048 * _median(abs(baseline[first] - baseline[second]))
    spread = np.where(spread > 0, spread, np.sqrt(_mean(np.square(baseline - _mean(baseline)))))
    spread = np.where(spread > 1e-12 * abs(level), spread, np.nan)
    scaled = ((baseline - level) / spread).clip(-_CLIP, _CLIP)
    return level, spread, np.nan_to_num(scaled - _mean(scaled))


def _median(values: NDArray) -> NDArray:
    """Like `nanmedian`, which is slow on small arrays, and warns of an empty column."""
    count = np.isfinite(values).sum(axis=0)
    return np.take_along_axis(np.sort(values, axis=0), np.stack([(count - 1) // 2, count // 2]), 0).mean(
        axis=0
    )


def _mean(values: NDArray) -> NDArray:
    count = np.isfinite(values).sum(axis=0)
    return np.nansum(values, axis=0) / np.where(count, count, np.nan)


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
