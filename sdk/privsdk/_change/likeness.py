"""How much sessions that lie days apart resemble each other, learned from everyone who does one task.

Half a year of one person's weekly sessions is too little to tell that from a step.
"""

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

_RUN_DAYS = 7
# Closer sessions are taken to be alike anyway, and say nothing of weekly ones.
_MIN_GAP_DAYS = 3
# A run counts only after so many more days with sessions, as it may hold the very step that is being judged.
_SETTLING_DAYS = 3
# In a run this short, `_runs` gives this share of the true correlation.
_SEEN_SHARE = 0.55
# Each measure's run counts as one. So many of them weigh as much as the assumption that there is no likeness.
_PRIOR_RUNS = 30


class CohortLikeness:
    def __init__(self, people: Iterable[tuple[NDArray, NDArray]]) -> None:
        """Take each one's day numbers in order, and their `[sessions, measures]` in any units."""
        days, sums, counts = np.concatenate([np.zeros((3, 0)), *(_runs(*each) for each in people)], axis=1)
        order = days.argsort(kind="stable")
        self._days = days[order]
        self._known = np.append(
            0, sums[order].cumsum() / (counts[order].cumsum() + _PRIOR_RUNS) / _SEEN_SHARE
        )

    def before(self, days: ArrayLike) -> NDArray:
        """Return the correlation of one session with the next, as far as earlier days tell."""
        return self._known[np.searchsorted(self._days, days)]


def _runs(days: NDArray, values: NDArray) -> NDArray:
    """Return `[3, runs]`: the day that each counts from, its summed correlations, and their number."""
    days, firsts = np.unique(days, return_index=True)
    runs = np.arange(len(days) - _RUN_DAYS - _SETTLING_DAYS + 1)
    runs = runs[days[runs + _RUN_DAYS - 1] - days[runs] >= _MIN_GAP_DAYS * (_RUN_DAYS - 1)]
    if not len(runs):
        return np.zeros((3, 0))
    counts = np.add.reduceat(np.isfinite(values), firsts, dtype=float)
    means = np.add.reduceat(np.nan_to_num(values), firsts) / np.where(counts > 0, counts, np.nan)
    windows = sliding_window_view(means, _RUN_DAYS, axis=0)[runs]
    steps = np.square(np.diff(windows)).mean(axis=2)
    # Von Neumann's ratio, which is 1 on average for days in any order, however they are distributed.
    ratios = steps / np.where(steps > 0, 2 * windows.var(axis=2, ddof=1), np.nan)
    known_on = days[runs + _RUN_DAYS - 1 + _SETTLING_DAYS]
    return np.stack([known_on, np.nansum(1 - ratios, axis=1), np.isfinite(ratios).sum(axis=1)])
