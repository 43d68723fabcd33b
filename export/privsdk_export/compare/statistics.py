"""The paper's statistics: means over folds, the Wilcoxon test, and the empirical ε."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from privsdk_export.evaluation.bootstrap import Estimate

_TAIL = 0.025
_THRESHOLDS = np.linspace(0, 0.98, 50)

Trials = tuple[np.ndarray, np.ndarray]
"""A verifier's scores, and whether each compares a speaker with themselves."""


def over_folds(values: Sequence[float] | np.ndarray) -> Estimate:
    """Return the mean, with Student's interval."""
    mean = float(np.mean(values))
    reach = stats.t.isf(_TAIL, len(values) - 1) * stats.sem(values)
    return Estimate(value=mean, interval=(mean - reach, mean + reach))


def wilcoxon(first: ArrayLike, second: ArrayLike) -> float:
    """Return the two-sided p of the signed-rank test. Five folds cannot give less than 0.0625."""
    changes = np.subtract(first, second).round(12)
    return float(stats.wilcoxon(changes).pvalue) if changes.any() else 1.0


def empirical_epsilon(validation: Sequence[Trials], test: Sequence[Trials]) -> Estimate:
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
    value, low, high = np.maximum(_log_ratio(test[attacker], np.array([threshold]))[:, 0], 0)
    return Estimate(value=value, interval=(low, high))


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
