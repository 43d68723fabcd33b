"""The paper's statistics: means over folds, the Wilcoxon test, and the empirical ε."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

_TAIL = 0.025
_THRESHOLDS = np.linspace(0, 0.98, 50)

Trials = tuple[np.ndarray, np.ndarray]
"""A verifier's scores, and whether each compares a speaker with themselves."""


@dataclass(frozen=True)
class Figure:
    value: float
    low: float
    high: float
    """With `low`, the 95% interval."""
    folds: Sequence[float] = ()

    @property
    def standard_error(self) -> float | None:
        return float(stats.sem(self.folds)) if len(self.folds) > 1 else None


def over_folds(values: Sequence[float]) -> Figure:
    """Return the mean, with Student's interval."""
    mean = float(np.mean(values))
    reach = float(stats.t.isf(_TAIL, len(values) - 1) * stats.sem(values))
    return Figure(mean, mean - reach, mean + reach, list(values))


def difference(first: Figure, second: Figure) -> Figure:
    """Return first minus second, paired by fold."""
    return over_folds([one - other for one, other in zip(first.folds, second.folds, strict=True)])


def wilcoxon(first: Figure, second: Figure) -> float:
    """Return the two-sided p of the signed-rank test. Five folds cannot give less than 0.0625."""
    changes = np.round(difference(first, second).folds, 12)
    return float(stats.wilcoxon(changes).pvalue) if changes.any() else 1.0


def empirical_epsilon(validation: Sequence[Trials], test: Sequence[Trials]) -> Figure:
    """Return the log of true accepts over false accepts on `test`, with Clopper-Pearson bounds.

    Each sequence holds the same attackers. The attacker and the threshold are those with the highest lower
    bound on `validation`. This is an estimate of one attack's success, and no guarantee.
    """
    choices = []
    for attacker, (scores, same) in enumerate(validation):
        thresholds = np.quantile(scores[same], _THRESHOLDS, method="lower")
        lows = _log_ratio((scores, same), thresholds)[1]
        choices.append((lows.max(), attacker, thresholds[lows.argmax()]))
    _, attacker, threshold = max(choices)
    return Figure(*np.maximum(_log_ratio(test[attacker], np.array([threshold]))[:, 0], 0).tolist())


def _log_ratio(trials: Trials, thresholds: np.ndarray) -> np.ndarray:
    """Return [estimate, low, high] for each threshold."""
    scores, same = trials
    true, false = (_accept_rate(scores[side], thresholds) for side in (same, ~same))
    with np.errstate(divide="ignore"):
        return np.log(true) - np.log(false[[0, 2, 1]])


def _accept_rate(scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    count = len(scores)
    accepted = count - np.searchsorted(np.sort(scores), thresholds)
    low = np.where(accepted > 0, stats.beta.ppf(_TAIL, accepted, count - accepted + 1), 0)
    high = np.where(accepted < count, stats.beta.isf(_TAIL, accepted + 1, count - accepted), 1)
    # Half a count keeps the estimate finite when no impostor is accepted.
    return np.array([np.clip(accepted, 0.5, count) / count, low, high])
