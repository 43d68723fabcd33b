"""Error rates of a speaker verifier, with a bootstrap over the speakers on both sides of a trial."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array

from privsdk_export.evaluation.bootstrap import divide

_THRESHOLDS = 400


@dataclass(frozen=True)
class Trials:
    """A score for each comparison, and the numbers of the two speakers in it."""

    scores: np.ndarray
    enrolled: np.ndarray
    probed: np.ndarray


def join(parts: Sequence[Trials]) -> Trials:
    columns = zip(*((part.scores, part.enrolled, part.probed) for part in parts), strict=True)
    return Trials(*map(np.concatenate, columns))


def equal_error_rate(trials: Trials, weights: np.ndarray) -> np.ndarray:
    """Return the rate at which false accepts equal false rejects; 0.5 is chance.

    `weights` is [replicate, speaker number].
    """
    curves = zip(*_accept_rates(trials, weights), strict=True)
    return np.array([np.interp(1, false + true, false) for false, true in curves])


def plain_equal_error_rate(scores: np.ndarray, same_speaker: np.ndarray) -> float:
    """Return the figure alone, where no interval is needed and so the speakers do not matter."""
    trials = Trials(scores, np.zeros(len(scores), int), np.where(same_speaker, 0, 1))
    return float(equal_error_rate(trials, np.ones((1, 2)))[0])


def true_accepts(trials: Trials, weights: np.ndarray, false_accepts: float) -> np.ndarray:
    curves = zip(*_accept_rates(trials, weights), strict=True)
    return np.array([np.interp(false_accepts, false, true) for false, true in curves])


def _accept_rates(trials: Trials, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the false and true accepts, [replicate, threshold], as the threshold falls."""
    same = trials.enrolled == trials.probed
    levels = np.linspace(0, 1, _THRESHOLDS)
    sides = (trials.scores[~same], trials.scores[same])
    edges = np.unique([np.sort(side)[np.rint(levels * (len(side) - 1)).astype(int)] for side in sides])
    # A score on an edge gets a bin of its own, so that ties are cut in proportion.
    bins = 2 * len(edges) - edges.searchsorted(trials.scores) - edges.searchsorted(trials.scores, "right")
    speakers = weights.shape[1]
    rates = []
    for chosen in (~same, same):
        pairs, index = np.unique((trials.enrolled * speakers + trials.probed)[chosen], return_inverse=True)
        first, second = np.divmod(pairs, speakers)
        pair_weights = weights[:, first] * np.where(first == second, 1, weights[:, second])
        counts = coo_array((np.ones(len(index)), (index, bins[chosen])), (len(pairs), 2 * len(edges) + 1))
        accepted = np.cumsum(pair_weights @ counts.tocsr(), axis=1)
        rates.append(divide(accepted, accepted[:, -1:]))
    defined = np.isfinite(rates[0] + rates[1])
    return np.where(defined, rates[0], np.nan), np.where(defined, rates[1], np.nan)
