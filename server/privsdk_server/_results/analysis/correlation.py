"""Whether a clinical score moves with the voice within a person: the repeated-measures correlation."""

from dataclasses import dataclass

import numpy as np

from privsdk._change import student_t
from privsdk_server._results.analysis.series import Indices, Numbers, Series, centred

MAX_GAP_DAYS = 7
MIN_PAIRED_PEOPLE = 5
_NEARLY_ONE = 1 - 1e-12


@dataclass(frozen=True)
class Correlation:
    r: float
    low: float
    high: float
    people: int
    values: Numbers
    scores: Numbers
    """Both by pair, less their mean under that person's baseline."""


def correlate(voice: Series, scores: Series) -> Correlation | None:
    """Return None if both vary in too few people. A new baseline shifts the voice, so it has its own mean."""
    score_at, voice_at = _pair(voice, scores)
    repeated = np.bincount(voice.baseline[voice_at])[voice.baseline[voice_at]] > 1
    score_at, voice_at = score_at[repeated], voice_at[repeated]
    baseline, (_, person) = voice.baseline[voice_at], np.unique(voice.person[voice_at], return_inverse=True)
    x, y = centred(baseline, voice.value[voice_at]), centred(baseline, scores.value[score_at])
    sums = np.array([np.bincount(person, terms) for terms in (x * y, x * x, y * y)])
    informative = (sums[1] > 0) & (sums[2] > 0)
    if informative.sum() < MIN_PAIRED_PEOPLE:
        return None
    # One person's pairs are not independent, so the interval comes from leaving out each person in turn.
    people, whole = sums.shape[1], sums.sum(axis=1, keepdims=True)
    centre, without_one = _fisher(whole)[0], _fisher(whole - sums)
    reach = student_t(int(informative.sum()) - 1) * np.sqrt((people - 1) * without_one.var())
    r, low, high = np.tanh([centre, centre - reach, centre + reach]).tolist()
    return Correlation(r, low, high, people, x, y)


def _fisher(sums: Numbers) -> Numbers:
    return np.arctanh((sums[0] / np.sqrt(sums[1] * sums[2])).clip(-_NEARLY_ONE, _NEARLY_ONE))


def _pair(voice: Series, scores: Series) -> tuple[Indices, Indices]:
    """Give each score the person's nearest day with a value. Of two that want one day, the nearer wins."""
    apart = 2**32
    times, wanted = voice.person * apart + voice.day, scores.person * apart + scores.day
    order = np.argsort(times, kind="stable")
    around = order[(np.add.outer([-1, 0], np.searchsorted(times[order], wanted))).clip(0, len(order) - 1)]
    gaps = abs(times[around] - wanted)
    nearest, gap = around[gaps.argmin(axis=0), np.arange(len(wanted))], gaps.min(axis=0)
    close = np.argsort(gap, kind="stable")[: (gap <= MAX_GAP_DAYS).sum()]
    days, first = np.unique(nearest[close], return_index=True)
    return close[first], days
