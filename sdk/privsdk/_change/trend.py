"""Whether a person's change has lasted."""

import math
from collections.abc import Hashable, Mapping

import numpy as np
from numpy.typing import NDArray

from privsdk._core.measures import load_measures

_MIN_DAYS, _MAX_DAYS = 4, 24
# In own spreads: the step that is looked for, the size beyond which a value says only that the day was odd,
# and how far all but one of the latest days must still be from the baseline.
_STEP, _CLIP, _HOLD = 2, 3.5, 0.7
# What everyone's usual variation adds to a baseline's days.
_PRIOR_DAYS = 4
_MIN_VARIANCE = 0.5
_RELATED = 0.25
_MAX_GAIN = 1.5
_NAMED_FROM = 2
# How much likelier a step must be than none. `benchmarks/change_over_days.py` shows the false alarms.
_EVIDENCE, _EVIDENCE_DAYS = 130, 25


class Trend:
    """One person's changes from one baseline, in order of time. A server can run it: it needs no voice."""

    def __init__(self, baseline_sessions: int = 7) -> None:
        self._baseline_days = max(baseline_sessions, 1)
        self._card = load_measures().card
        self._names: list[str] = []
        self._day: Hashable | None = None
        self._today: list[dict[str, float]] = []
        self._values = np.empty((0, 0))
        self._is_usual = np.empty((0, 0), bool)
        # Those two hold the latest days. Of earlier ones, only the moments of the usual values are kept.
        self._earlier = np.empty((3, 0))
        self._days = 0

    def add(
        self,
        values: Mapping[str, float | None],
        *,
        conditions_changed: bool = False,
        day: Hashable | None = None,
    ) -> dict[str, int]:
        """Take a `Change.values`. Return the measures whose change has lasted: 1 for up, -1 for down.

        Sessions with the same `day` count as one.
        """
        ignored = {
            measure.name for measure in self._card.measures if measure.sensitive and conditions_changed
        }
        self._record(
            {name: value for name, value in values.items() if value is not None and name not in ignored}, day
        )
        present = np.isfinite(self._values)
        columns = np.flatnonzero((present.sum(axis=0) >= _MIN_DAYS) & present[-_MIN_DAYS:].any(axis=0))
        if not len(columns):
            return {}
        names = [self._names[column] for column in columns]
        steps = _score_steps(
            self._values[:, columns],
            self._is_usual[:, columns],
            self._earlier[:, columns],
            self._baseline_days,
        )
        # A long study gives chance more tries, so each must show more.
        needed = _EVIDENCE * math.sqrt(max(self._days / _EVIDENCE_DAYS, 1))
        days, directions = _choose_step(*steps, self._correlation(names), needed)
        self._is_usual[-days:, columns[directions != 0]] = False
        return {name: int(way) for name, way in zip(names, directions, strict=True) if way}

    def _record(self, known: dict[str, float], day: Hashable | None) -> None:
        is_new_day = day is None or day != self._day
        self._day, self._today = day, [known] if is_new_day else [*self._today, known]
        if added := [name for name in known if name not in self._names]:
            self._names += added
            growth = ((0, 0), (0, len(added)))
            self._values = np.pad(self._values, growth, constant_values=np.nan)
            self._is_usual = np.pad(self._is_usual, growth, constant_values=True)
            self._earlier = np.pad(self._earlier, growth)
        if is_new_day:
            self._days += 1
            if len(self._values) == _MAX_DAYS:
                self._earlier += _moments(self._values[0]) * self._is_usual[0]
            self._values = np.vstack([self._values[1 - _MAX_DAYS :], np.full(len(self._names), np.nan)])
            self._is_usual = np.vstack([self._is_usual[1 - _MAX_DAYS :], np.full(len(self._names), True)])
        for column, name in enumerate(self._names):
            if today := [
                min(max(session[name], -_CLIP), _CLIP) for session in self._today if name in session
            ]:
                self._values[-1, column] = sum(today) / len(today)

    def _correlation(self, names: list[str]) -> NDArray:
        """Return how the measures usually move together, which is known for the card's."""
        card, known = self._card, self._card.names
        if not {*names} <= {*known}:
            return np.eye(len(names))
        places = [known.index(name) for name in names]
        task = max(card.tasks, key=lambda task: (len({*names} & {*task.measures}), -len(task.measures)))
        return np.array(task.correlation)[np.ix_(places, places)]


def _moments(values: NDArray) -> NDArray:
    """Return `[3, ...]`: 1 for each value that is present, the value and its square; 0 for the others."""
    present = np.isfinite(values)
    return np.where(present, [present, values, values * values], 0)


def _score_steps(
    values: NDArray, is_usual: NDArray, earlier: NDArray, baseline_days: int
) -> tuple[NDArray, NDArray, NDArray]:
    """Set the latest days against the baseline and the usual days since.

    Return, each as `[latest days, columns]`: the difference as a normal deviate, what that would be for a
    step of `_STEP`, and whether it still holds.
    """
    present, moments = np.isfinite(values), _moments(values)
    after, sum_after, squares_after = moments[:, ::-1].cumsum(axis=1)
    usual = (moments * is_usual)[:, ::-1].cumsum(axis=1)
    before, sum_before, squares_before = earlier[:, None] + usual[:, -1:] - usual
    # The baseline's own days have a mean of 0 and a spread of 1.
    before, squares_before = before + baseline_days, squares_before + baseline_days - 1 + _PRIOR_DAYS
    mean_after, mean_before = sum_after / np.maximum(after, 1), sum_before / before
    freedom = before + after - 2 + _PRIOR_DAYS
    squares = squares_after - sum_after * mean_after + squares_before - sum_before * mean_before
    spread = np.sqrt(np.maximum(squares / freedom, _MIN_VARIANCE))
    sharpness = np.sqrt(after * before / (after + before))
    scores = sharpness * (mean_after - mean_before) / spread
    # Student's t as a normal deviate, by Wallace's approximation.
    sizes = np.sqrt(freedom * np.log1p(scores * scores / freedom)) * (8 * freedom + 1) / (8 * freedom + 3)

    latest = np.sort([column[known][-_MIN_DAYS:] for column, known in zip(values.T, present.T, strict=True)])
    holds = np.where(scores > 0, latest[:, 1], -latest[:, -2]) > _HOLD * spread
    return np.sign(scores) * sizes, _STEP * sharpness, holds & (after >= _MIN_DAYS)


def _choose_step(
    scores: NDArray, expected: NDArray, holds: NDArray, correlation: NDArray, needed: float
) -> tuple[int, NDArray]:
    """Return the likeliest step's age in days and each column's direction, all 0 if the evidence is short.

    The evidence is Shiryaev and Roberts's sum of likelihood ratios, for a step on any of the latest days,
    in any one measure, either alone or with those that usually move with it.
    """
    patterns = np.stack([np.eye(len(correlation)), np.sign(correlation) * (abs(correlation) > _RELATED)])
    weights = patterns @ np.linalg.inv(correlation)
    gains = np.sqrt((weights * patterns).sum(axis=2))[:, None]
    seen, wanted = abs(scores @ weights.transpose(0, 2, 1)) / gains, expected * np.minimum(gains, _MAX_GAIN)
    ratios = (np.exp(np.minimum(wanted * (seen - wanted / 2), 300)) * holds).sum(axis=0) / 2
    day, column = np.unravel_index(ratios.argmax(), ratios.shape)
    is_named = holds[day] & (abs(scores[day]) > _NAMED_FROM)
    is_named[column] = True
    return int(day) + 1, np.sign(scores[day]) * is_named * (ratios.mean(axis=1).sum() > needed)
