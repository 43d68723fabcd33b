"""How much sessions that lie days apart resemble each other, learned from everyone who does one task.

Half a year of one person's weekly sessions is too little to tell that from a step.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

MIN_GAP_DAYS = 3
"""Closer sessions are taken to be alike anyway, and say nothing of weekly ones."""
# Each measure's run counts as one. So many of them weigh as much as the assumption that there is no likeness.
_PRIOR_RUNS = 30


class _Run(NamedTuple):
    days: int
    settling_days: int
    """It counts only after so many more days with sessions, as it may hold the very step being judged."""
    seen_share: float
    """In a run this short, `_runs` gives this share of the true correlation."""


_WITH_BASELINE = _Run(7, 3, 0.55)
# Changes begin only after the baseline, and the fourth can already be flagged, so there is no time to wait.
_WITHOUT_BASELINE = _Run(4, 0, 0.3)


class CohortLikeness:
    def __init__(self, people: Iterable[tuple[NDArray, NDArray]], *, has_baselines: bool = True) -> None:
        """Take each one's day numbers in order, and their `[sessions, measures]` in any units."""
        run = _WITH_BASELINE if has_baselines else _WITHOUT_BASELINE
        found = [_runs(*each, run) for each in people]
        days, sums, counts = np.concatenate([np.zeros((3, 0)), *found], axis=1)
        order = days.argsort(kind="stable")
        self._days = days[order]
        self._known = np.append(
            0, sums[order].cumsum() / (counts[order].cumsum() + _PRIOR_RUNS) / run.seen_share
        )
        self.first_days = [each[0, each[2] > 0].min(initial=np.inf) for each in found]
        """For each person, the day after which their sessions count. It is infinite if they never do."""

    def before(self, days: ArrayLike) -> NDArray:
        """Return the correlation of one session with the next, as far as earlier days tell."""
        return self._known[np.searchsorted(self._days, days)]


def _runs(days: NDArray, values: NDArray, run: _Run) -> NDArray:
    """Return `[3, runs]`: the day that each counts from, its summed correlations, and their number."""
    days, firsts = np.unique(days, return_index=True)
    runs = np.arange(len(days) - run.days - run.settling_days + 1)
    runs = runs[days[runs + run.days - 1] - days[runs] >= MIN_GAP_DAYS * (run.days - 1)]
    if not len(runs):
        return np.zeros((3, 0))
    counts = np.add.reduceat(np.isfinite(values), firsts, dtype=float)
    means = np.add.reduceat(np.nan_to_num(values), firsts) / np.where(counts > 0, counts, np.nan)
    windows = sliding_window_view(means, run.days, axis=0)[runs]
    steps = np.square(np.diff(windows)).mean(axis=2)
    # Von Neumann's ratio, which is 1 on average for days in any order, however they are distributed.
    ratios = steps / np.where(steps > 0, 2 * windows.var(axis=2, ddof=1), np.nan)
    known_on = days[runs + run.days - 1 + run.settling_days]
    return np.stack([known_on, np.nansum(1 - ratios, axis=1), np.isfinite(ratios).sum(axis=1)])
