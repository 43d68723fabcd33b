"""Figures with a bootstrap over speakers.

A figure is an array of replicates. The first uses every speaker once, and is the figure itself. Equal
lists of speakers get equal draws, so replicates can be averaged over seeds or subtracted in pairs.
"""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AllowInfNan, BaseModel, ConfigDict
from scipy.special import betaincinv, ndtri, stdtrit

REPLICATES = 500
_ENDS = np.array([0.025, 0.975])


class Record(BaseModel):
    """A part of a stored result."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")


class Estimate(Record):
    value: float
    interval: tuple[float, Annotated[float, AllowInfNan()]] | None
    """95%."""

    @property
    def low(self) -> float:
        return self.interval[0] if self.interval else -np.inf

    @property
    def high(self) -> float:
        return self.interval[1] if self.interval else np.inf

    @property
    def with_ends(self) -> np.ndarray:
        """The value and its interval. An open end is put at the value, so that it can be drawn."""
        ends = np.array([self.value, self.low, self.high])
        return np.where(np.isfinite(ends), ends, self.value)


def estimate(replicates: np.ndarray, speakers: int, *, share: bool = False) -> Estimate:
    """`speakers` were drawn. A `share` is a figure that lies between 0 and 1, such as a rate or an AUC."""
    ends = interval(replicates, speakers, share=share)
    return Estimate(value=round(replicates[0], 6), interval=ends and (round(ends[0], 6), round(ends[1], 6)))


def speaker_weights(speakers: ArrayLike) -> np.ndarray:
    """Return how often each item's speaker is drawn, as [replicate, item]."""
    names, index = np.unique(speakers, return_inverse=True)
    count = len(names)
    draws = np.random.default_rng(count).multinomial(count, np.full(count, 1 / count), REPLICATES)
    return np.vstack([np.ones(count), draws])[:, index]


def interval(replicates: np.ndarray, speakers: int, *, share: bool = False) -> tuple[float, float] | None:
    """Return 95%, leaving out draws in which the figure is undefined.

    The draws' own percentiles are too close together when speakers are few, so the interval is Student's on
    the draws' variance. For a share it is Korn and Graubard's (1998): the exact binomial interval of as many
    independent cases as would give that variance.
    """
    value, draws = float(replicates[0]), replicates[1:][np.isfinite(replicates[1:])]
    if len(draws) < REPLICATES / 2 or speakers < 2:
        return None
    reach = stdtrit(speakers - 1, _ENDS[1]) * draws.std() * np.sqrt(speakers / (speakers - 1))
    if not share:
        low, high = np.quantile(draws, _ENDS)
        return float(min(low, value - reach)), float(max(high, value + reach))
    if np.isclose(value, (0, 1)).any():
        # Every draw agrees, which says only that no speaker differed.
        bound = float(_ENDS[0] ** (1 / speakers))
        return (0, 1 - bound) if value < 0.5 else (bound, 1)
    cases = value * (1 - value) * (ndtri(_ENDS[1]) / max(reach, 1e-6)) ** 2
    hits, misses = cases * value, cases * (1 - value)
    return float(betaincinv(hits, misses + 1, _ENDS[0])), float(betaincinv(hits + 1, misses, _ENDS[1]))


def divide(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Divide, with NaN where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.nan)


def ratio(top: ArrayLike, bottom: ArrayLike, weights: np.ndarray) -> np.ndarray:
    return divide(weights @ np.asarray(top, float), weights @ np.asarray(bottom, float))


def mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return ratio(values, np.ones(len(values)), weights)


def deviation(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    centred = values - values[0]
    return np.sqrt(np.maximum(mean(centred**2, weights) - mean(centred, weights) ** 2, 0))


def balanced_accuracy(truth: np.ndarray, guess: np.ndarray, weights: np.ndarray) -> np.ndarray:
    recalls = [ratio((truth == kind) & (guess == kind), truth == kind, weights) for kind in np.unique(truth)]
    return np.mean(recalls, axis=0)


def area_under_curve(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the chance that a positive outscores a negative. A tie counts half."""
    order = np.argsort(scores[~positive])
    negatives = scores[~positive][order]
    below = np.pad(np.cumsum(weights[:, ~positive][:, order], axis=1), ((0, 0), (1, 0)))
    beaten = sum(below[:, np.searchsorted(negatives, scores[positive], side)] for side in ("left", "right"))
    pairs = weights[:, positive].sum(axis=1) * below[:, -1]
    return divide((weights[:, positive] * beaten).sum(axis=1) / 2, pairs)


def rank_correlation(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return Spearman's, with each draw ranked anew. It is 0 where either side is constant."""

    def centred_ranks(values: np.ndarray) -> np.ndarray:
        place = np.unique(values, return_inverse=True)[1]
        counts = weights @ np.eye(place.max() + 1)[place]
        return (counts.cumsum(axis=1) - counts / 2)[:, place] - weights.sum(axis=1, keepdims=True) / 2

    one, other = centred_ranks(first), centred_ranks(second)
    spreads = np.sqrt((weights * one**2).sum(axis=1) * (weights * other**2).sum(axis=1))
    return np.nan_to_num(divide((weights * one * other).sum(axis=1), spreads))


def repeatability(
    first: np.ndarray, second: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return ICC(1,1) and the smallest change detectable at 95%, from two scores for each speaker."""
    within = mean((first - second) ** 2 / 2, weights)
    between = 2 * deviation((first + second) / 2, weights) ** 2 * len(first) / (len(first) - 1)
    return divide(between - within, between + within), 1.96 * np.sqrt(2 * within)
