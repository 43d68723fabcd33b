"""Finding lasting steps in one person's changes, for many sessions at once.

The latest days are set against the baseline and the usual days since. The evidence is a sum of likelihood
ratios, as in Shiryaev and Roberts's chart, over when the step began and in which measures. How much one
day resembles the next and how the measures move together are learned from the differences
between days, which a step hardly disturbs. Values are in own spreads, and NaN is an absent one.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

CLIP = 7
"""Beyond this, a value says only that the day was odd."""

# The lengths of the latest stretches that are tried, and for how many lengths each stands.
_WINDOWS = np.array([4, 5, 7, 10, 14, 20, 28, 40, 56])
_SPANS = np.diff(_WINDOWS, prepend=3)
_KEPT_DAYS = int(_WINDOWS[-1])
# How many measures may step together.
_TOGETHER = np.array([2, 4, 8])
# The step that is looked for, and how far three of the latest four days must still be from the usual ones.
_STEP, _HOLD = 2, 0.5
_MAX_GAIN = 1.6
_RESTLESS_FROM = 1.1
# Only the likeliest set of measures is scored, and sets like it would have added to its evidence.
_CHOICE_POWER = 0.9
# Days that resemble each other tell less about their own variation, so they must show more.
_CAUTION, _CAUTION_UP_TO = 9.5, 0.32
# That caution is for a likeness that one person's days tell. A cohort's is surer, so less of it is assumed.
_COHORT_SHARE = 0.75
_NAMED_FROM = 3
# In a change's first days, a measure that has moved a whole step needs less evidence to be named with it.
_NAMING_DAYS, _ALSO_NAMED_FROM = 7, 2.5
# A spread is shrunk towards everyone's, so it is seldom further off than this, and a huge step is soon sure.
_MAX_SPREAD_ERROR = 1.45
# What is assumed before a person's own days tell, and how many days that is worth.
_PRIOR_DAYS, _PRIOR_TOGETHER_DAYS, _MIN_VARIANCE = 4, 8, 0.5
_DAILY_LIKENESS, _ANY_LIKENESS, _MAX_LIKENESS, _PRIOR_LIKENESS_DAYS = 0.5, 0.05, 0.8, 10
# So many of the latest days are not learned from, as they may hold the very step that is being judged.
_SETTLING_DAYS = 4
_SESSIONS_AT_ONCE = 64


class _Contrast(NamedTuple):
    """Each is `[sessions, windows, measures]`."""

    scores: NDArray
    """The latest days' difference from the usual ones, as a normal deviate."""
    holds: NDArray
    """Whether the very latest days still show it."""
    expected: NDArray
    """What that would be for a step of `_STEP`."""
    usual: NDArray
    latest: NDArray
    spread: NDArray


class Steps:
    """It keeps the latest days, and only sums of the earlier ones."""

    def __init__(self, baseline_days: int) -> None:
        self._baseline_days = baseline_days
        self._days = 0
        self._naming_until = -1
        self.directions = np.empty(0, int)
        """Of each measure's lasting change, and 0 without one."""
        # The days of a lasting change are absent from `_usual`, so that they never become the usual.
        self._all, self._usual = np.empty((2, _KEPT_DAYS, 0))
        self._earlier, self._differences, self._ends = np.empty((3, 0)), np.empty((4, 0)), np.empty((2, 0))
        self._products = np.empty((0, 0))

    def widen(self, more: int) -> None:
        """Add measures."""
        growth = ((0, 0), (0, more))
        self._all, self._usual = (np.pad(x, growth, constant_values=np.nan) for x in (self._all, self._usual))
        self._earlier, self._differences, self._ends = (
            np.pad(x, growth) for x in (self._earlier, self._differences, self._ends)
        )
        self._products, self.directions = (
            np.pad(self._products, (0, more)),
            np.pad(self.directions, (0, more)),
        )

    def follow(
        self,
        today: NDArray,
        ends_day: NDArray,
        gaps: NDArray,
        likeness: NDArray,
        needed: NDArray,
        correlation: NDArray,
    ) -> NDArray:
        """Return `[sessions, measures]`: the direction of each lasting change that is seen at each session.

        `today` is `[1 + sessions, measures]`: the mean of the day so far, before them and after each.
        `ends_day` says of each session that it ends the day before it. `gaps` are the usual calendar days
        between sessions, and `needed` is the evidence for a flag. `likeness` of a session to the last, and
        the measures' `correlation`, are those of most people.
        """
        found, done = np.zeros((len(ends_day), today.shape[1]), int), 0
        assumed = np.maximum(
            _DAILY_LIKENESS**gaps, (_COHORT_SHARE * likeness).clip(_ANY_LIKENESS, _MAX_LIKENESS)
        )
        while done < len(found):
            part = slice(done, done + _SESSIONS_AT_ONCE)
            ended, passed = today[:-1][part][ends_day[part]], ends_day[part].cumsum()
            judged = self._judge(
                today[1:][part], ended, passed, gaps[part], assumed[part], needed[part], correlation
            )
            found[done : done + len(judged)] = judged
            done += len(judged)
        return found

    def _judge(
        self,
        today: NDArray,
        ended: NDArray,
        passed: NDArray,
        gaps: NDArray,
        assumed: NDArray,
        needed: NDArray,
        prior: NDArray,
    ) -> NDArray:
        """Judge up to the first session at which a change begins or ends, and take in the days before it.

        `ended` are the new whole days, of which `passed` lie before each session.
        """
        is_usual = self.directions == 0
        values = np.vstack([self._all, ended])
        usual = np.vstack([self._usual, np.where(is_usual, ended, np.nan)])
        differences, products = self._sum_differences(usual)
        recent, is_seen = _latest_values(values, _KEPT_DAYS + passed, today)
        likeness = _likeness(differences[passed], assumed, gaps)
        needed = needed * np.exp(_CAUTION * np.maximum(likeness, assumed).clip(max=_CAUTION_UP_TO))
        contrast = self._contrast(usual, np.where(is_usual, today, np.nan), passed, likeness, recent)
        begins, windows = np.zeros(today.shape, int), np.zeros(len(today), int)
        # Nearly all sessions can be passed over, as nothing in them stands out.
        rows = np.flatnonzero((contrast.holds & (abs(contrast.scores) > 2)).any(axis=(1, 2)))
        if len(rows):
            scores, holds, expected = (part[rows] for part in contrast[:3])
            evidence, windows[rows], named = _weigh(scores, holds, expected, products[passed[rows]], prior)
            begins[rows] = named * (evidence > needed[rows])[:, None]
        is_onset = begins.any(axis=1)
        is_naming = is_onset | (self._days + passed <= self._naming_until)
        begins = np.where(is_naming[:, None] & (begins == 0), _also_moved(contrast), begins)
        are_back = self.directions * (recent[:, :4] - self._ends[0]) < 0
        ends = (are_back.sum(axis=1) >= 3) | (self.directions * (_mean(recent) - self._ends[1]) < 0)
        events = np.flatnonzero((begins != 0).any(axis=1) | ends.any(axis=1))
        last = events[0] if len(events) else len(today) - 1

        found = np.tile(self.directions, (last + 1, 1))
        found[last] = self.directions = np.where(ends[last], 0, self.directions + begins[last])
        days = passed[last]
        self._earlier += _moments(usual[:days]).sum(axis=1)
        self._all, self._usual = (x[days : days + _KEPT_DAYS].copy() for x in (values, usual))
        self._differences, self._products = differences[days].copy(), products[days].copy()
        self._days += days
        if np.take(is_onset, last):
            self._naming_until = self._days + _NAMING_DAYS
        if (new := begins[last] != 0).any():
            before, after, spread = (part[last, windows[last], new] for part in contrast[3:])
            # It is over when three of four days, or the mean of eight, are most of the way back.
            size = abs(after - before) / spread
            self._ends[:, new] = before + begins[last, new] * spread * np.clip(
                [size - 2.5, 0 * size + 0.5], 0, 1
            )
            self._usual[1 - _WINDOWS[windows[last]] :, new] = np.nan
        return found * is_seen[: last + 1]

    def _sum_differences(self, usual: NDArray) -> tuple[NDArray, NDArray]:
        """Return, before the new days and after each, the sums over differences between days.

        They are the count and half the squares of those one day apart and of those three days apart, as
        `[days, 4, measures]`, and half the products of the first, as `[days, measures, measures]`.
        """
        new = np.arange(_KEPT_DAYS, len(usual)) - _SETTLING_DAYS
        steps = np.stack([usual[new] - usual[new - lag] for lag in (1, 3)], axis=1).clip(-CLIP, CLIP)
        counts, steps, squares = _moments(steps * math.sqrt(0.5))
        added = np.concatenate([counts, squares], axis=1)
        products = steps[:, 0, :, None] * steps[:, 0, None, :]
        return (
            np.concatenate([self._differences[None], added]).cumsum(axis=0),
            np.concatenate([self._products[None], products]).cumsum(axis=0),
        )

    def _contrast(
        self,
        usual: NDArray,
        today: NDArray,
        passed: NDArray,
        likeness: NDArray,
        recent: NDArray,
    ) -> _Contrast:
        sums = np.concatenate([np.zeros((3, 1, usual.shape[1])), _moments(usual)], axis=1).cumsum(axis=1)
        earlier = sums[:, (_KEPT_DAYS + passed)[:, None] - (_WINDOWS - 1)]
        after, sum_after, squares_after = (sums[:, _KEPT_DAYS + passed] + _moments(today))[
            :, :, None
        ] - earlier
        before, sum_before, squares_before = earlier + self._earlier[:, None, None]
        # The baseline's own days have a mean of 0 and a spread of 1.
        before, squares_before = before + self._baseline_days, squares_before + (self._baseline_days - 1)
        after, is_long = np.maximum(after, 1), after >= _WINDOWS[0]
        mean_after, mean_before = sum_after / after, sum_before / before

        likeness = likeness[:, None, None]
        crowding = _crowding(after, likeness), _crowding(before, likeness)
        freedom = after + before - crowding[0] - crowding[1] + _PRIOR_DAYS
        scatter = squares_after - sum_after * mean_after
        squares = scatter + squares_before - sum_before * mean_before
        spread = np.sqrt(np.maximum((squares + _PRIOR_DAYS) / freedom, _MIN_VARIANCE))
        # A few restless days, as in a loud room, scatter all measures, and some then seem to step.
        seen, due = (
            (part * is_long).sum(axis=2, keepdims=True) for part in (scatter / spread**2, after - crowding[0])
        )
        spread *= np.sqrt(np.maximum((seen + _PRIOR_DAYS) / (due + _PRIOR_DAYS) / _RESTLESS_FROM, 1))
        freedom *= (1 - likeness**2) / (1 + likeness**2)
        sharpness = 1 / np.sqrt(crowding[0] / after + crowding[1] / before)
        ways, squares = (
            np.sign(mean_after - mean_before),
            np.square(sharpness * (mean_after - mean_before) / spread),
        )
        # Student's t as a normal deviate, by Wallace's approximation.
        sizes = np.sqrt(freedom * np.log1p(squares / freedom)) * (1 - 2 / (8 * freedom + 3))
        sizes = np.maximum(sizes, np.sqrt(squares) / _MAX_SPREAD_ERROR)

        four = np.sort(recent[:, :4], axis=1)
        holds = ways * (np.where(ways > 0, four[:, 1:2], four[:, 2:3]) - mean_before) > _HOLD * spread
        # Of the windows that reach back past the first day, one is enough.
        is_tried = (self._days + passed + 1)[:, None] > _WINDOWS - _SPANS
        holds &= is_long & (ways * mean_after > 0) & is_tried[:, :, None]
        return _Contrast(ways * sizes, holds, _STEP * sharpness, mean_before, mean_after, spread)


def _also_moved(contrast: _Contrast) -> NDArray:
    """Return `[sessions, measures]`: the direction of each that has clearly moved a step in the last days."""
    is_clear = (
        contrast.holds
        & (abs(contrast.scores) > _ALSO_NAMED_FROM)
        & (abs(contrast.latest - contrast.usual) > _STEP)
    )
    return np.sign((contrast.scores * is_clear)[:, _WINDOWS <= 10].sum(axis=1)).astype(int)


def _moments(values: NDArray) -> NDArray:
    """Return `[3, ...]`: 1 for each value that is present, the value and its square; 0 for the others."""
    present = np.isfinite(values)
    values = np.where(present, values, 0)
    return np.stack([present, values, values * values])


def _mean(recent: NDArray) -> NDArray:
    count, total, _ = _moments(recent).sum(axis=2)
    return np.where(count > 0, total, np.nan) / np.maximum(count, 1)


def _latest_values(values: NDArray, ends: NDArray, today: NDArray) -> tuple[NDArray, NDArray]:
    """Return `[sessions, 8, measures]`: today's and those before `ends`, the latest first, without gaps.

    Also return whether each measure had a value in the latest four days.
    """
    present, has_today = np.isfinite(values), np.isfinite(today)
    packed = np.take_along_axis(values, np.argsort(~present, axis=0, kind="stable"), axis=0)
    counts = present.cumsum(axis=0)
    places = (counts[ends - 1] - 1 + has_today)[:, None] - np.arange(8)[:, None]
    latest = np.where(
        places >= 0, packed[places.clip(0, len(values) - 1), np.arange(values.shape[1])], np.nan
    )
    latest[:, 0] = np.where(has_today, today, latest[:, 0])
    return latest, has_today | (counts[ends - 1] > counts[ends - 4])


def _likeness(differences: NDArray, assumed: NDArray, gaps: NDArray) -> NDArray:
    """Return the correlation of one day with the next, pooled over the measures."""
    pairs, far_pairs, near, far = differences.transpose(1, 0, 2)
    # If each day is `likeness` times the last plus noise, this ratio is 1 + likeness + likeness ** 2.
    shares = (far_pairs > 0) / np.maximum(far_pairs, 1), (far_pairs > 0) / np.maximum(pairs, 1)
    ratio = ((far * shares[0]).sum(axis=1) + 1e-9) / ((near * shares[1]).sum(axis=1) + 1e-9)
    seen = np.sqrt(np.maximum(ratio - 0.75, 0)) - 0.5
    # Many measures tell more than one, though less than if they were unrelated.
    weight = far_pairs.mean(axis=1) * np.sqrt((far_pairs > 0).sum(axis=1)) / _PRIOR_LIKENESS_DAYS / gaps
    return ((assumed + weight * seen) / (1 + weight)).clip(_ANY_LIKENESS, _MAX_LIKENESS)


def _crowding(days: NDArray, likeness: NDArray) -> NDArray:
    """Return how many times as much the mean of these days varies as that of unrelated ones, nearly."""
    return np.maximum((1 + likeness) / (1 - likeness) - 2 * likeness / (1 - likeness) ** 2 / days, 1)


def _correlation(products: NDArray, prior: NDArray) -> NDArray:
    pooled = products + prior
    sizes = np.sqrt(pooled.diagonal(axis1=1, axis2=2))
    return pooled / (sizes[:, :, None] * sizes[:, None, :])


def _weigh(
    scores: NDArray, holds: NDArray, expected: NDArray, products: NDArray, prior: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """Return each session's evidence for a step, the likeliest window, and the directions in that."""
    count, held = scores.shape[2], scores * holds
    apart = _ratios_apart(scores, expected, products, prior) * holds
    singles = np.concatenate([_ratio(abs(scores), expected) * holds, apart], axis=2) / count
    together, patterns = _ratios_together(
        held, expected, _correlation(products, _PRIOR_TOGETHER_DAYS * prior)
    )
    ratios = np.concatenate([singles, together], axis=2) * (_SPANS[:, None] / (2 + together.shape[2]))
    each = np.arange(len(scores))
    window, likeliest = np.unravel_index(ratios.reshape(len(scores), -1).argmax(axis=1), ratios.shape[1:])
    members = np.concatenate([np.tile(np.eye(count), (len(scores), 2, 1)), patterns[each, window]], axis=1)
    best = held[each, window]
    is_named = (abs(best) > _NAMED_FROM) | (members[each, likeliest] != 0)
    return ratios.sum(axis=(1, 2)), window, (np.sign(best) * is_named).astype(int)


def _ratios_apart(scores: NDArray, expected: NDArray, products: NDArray, prior: NDArray) -> NDArray:
    """For a step in one measure, which those that usually move with it do not follow."""
    weights = np.linalg.inv(prior)
    # This person's measures may be less alike than most people's, which must not look like a step.
    cautious = _correlation(products, _PRIOR_DAYS * (prior + np.eye(len(prior))) / 2)
    spreads = np.sqrt((weights @ cautious * weights).sum(axis=2))[:, None]
    gains = np.minimum(weights.diagonal() / spreads, _MAX_GAIN)
    return _ratio(np.sign(scores) * (scores @ weights) / spreads, expected * gains)


def _ratios_together(scores: NDArray, expected: NDArray, correlation: NDArray) -> tuple[NDArray, NDArray]:
    """For a step in the two, four or eight measures that stand out most. Also return their directions."""
    count = scores.shape[2]
    sizes = _TOGETHER[: np.searchsorted(_TOGETHER, count, "right")]
    choices = np.array([math.comb(count, size) * 2.0**size for size in sizes.tolist()])
    ranks = np.argsort(np.argsort(-abs(scores), axis=2, kind="stable"), axis=2)
    patterns = np.sign(scores)[:, :, None] * (ranks[:, :, None] < sizes[:, None])
    flat = patterns.reshape(len(scores), len(_WINDOWS) * len(sizes), count)
    # Measures that usually move together count less, but those that part ways count no more for it.
    spreads = np.sqrt(np.maximum((flat @ correlation * flat).sum(axis=2).reshape(patterns.shape[:3]), sizes))
    seen = (patterns * scores[:, :, None]).sum(axis=3) / spreads
    gains = np.minimum(sizes / spreads, _MAX_GAIN) / sizes
    ratios = _ratio(seen, (abs(patterns) * expected[:, :, None]).sum(axis=3) * gains)
    return ratios * (abs(patterns).sum(axis=3) == sizes) / choices**_CHOICE_POWER, patterns


def _ratio(seen: NDArray, expected: NDArray) -> NDArray:
    """Return how much likelier a normal deviate is with that mean, or a larger one, than with none."""
    expected = np.maximum(expected, seen)
    return np.exp(np.minimum(expected * (seen - expected / 2), 300))
