"""Whether a person's change has lasted."""

import io
import math
from collections import deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from privsdk._change.steps import CLIP, Steps
from privsdk._core.errors import PrivsdkError
from privsdk._core.measures import MeasuresCard, bundled_measures, load_measures

FALSE_FLAG_BUDGET, BUDGET_DAYS = 0.1, 180
"""By default, chance flags at most this share of people in so many days, in all tasks and measures."""
MIN_BUDGET, MAX_BUDGET = 0.001, 0.5

# Times the days that chance may take to raise a flag. `benchmarks/false_flags.py` shows that this holds.
_EVIDENCE_A_DAY = 0.18
_MAX_GAP_DAYS = 30
# A larger number, such as 20260331 or a count of seconds, tells days apart but not how far.
_MAX_DAY_NUMBER = 10**7


class Trend:
    """One person's changes in one task from one baseline, in order of time. It needs no voice.

    Chance flags at most a share `budget` of people in 180 days, if each is followed in so many `tasks`.
    `measures` is the id of those that made the changes; by default their names tell.
    """

    def __init__(
        self,
        baseline_sessions: int = 7,
        *,
        budget: float = FALSE_FLAG_BUDGET,
        tasks: int = 3,
        measures: str | None = None,
    ) -> None:
        if not (isinstance(budget, float | np.floating) and MIN_BUDGET <= budget <= MAX_BUDGET):
            raise PrivsdkError(f"budget={budget!r} is no share of people; give {MIN_BUDGET} to {MAX_BUDGET}")
        if not (isinstance(tasks, int | np.integer) and tasks >= 1):
            raise PrivsdkError(f"tasks={tasks!r} is no number of tasks; give 1 or more")
        if not isinstance(baseline_sessions, int | float | np.number):
            raise PrivsdkError(f"baseline_sessions={baseline_sessions!r} is no number; give the baseline's")
        self._needed_daily = _EVIDENCE_A_DAY * tasks * BUDGET_DAYS / -math.log1p(-budget)
        self._card = load_measures(measures).card if measures else None
        self._steps = Steps(max(baseline_sessions, 1))
        self._names: list[str] = []
        self._day: Hashable | None = None
        self._has_begun = False
        self._gaps: deque[float] = deque(maxlen=4)
        self._today = np.empty((2, 0))
        """How many values each measure has had in the latest day, and their sum."""

    def add(
        self,
        values: Mapping[str, float | None],
        *,
        conditions_changed: bool = False,
        day: Hashable | None = None,
    ) -> dict[str, int]:
        """Take a `Change.values`. Return the measures whose change has lasted: 1 for up, -1 for down.

        Sessions with the same `day` count as one. Unless it is a date or a day's number, they count as daily.
        """
        values = dict(values)
        return self.follow(list(values), [list(values.values())], [conditions_changed], [day])[0]

    def follow(
        self,
        names: Sequence[str],
        changes: ArrayLike | Sequence[Sequence[float | None]],
        conditions_changed: ArrayLike,
        days: Iterable[Hashable | None],
        *,
        _likeness: ArrayLike = 0,
    ) -> list[dict[str, int]]:
        """Like `add` for each row of `changes`, which is `[sessions, names]`, and many times as fast."""
        names, days = list(names), list(days)
        given, is_elsewhere = _as_arrays(changes, conditions_changed, (len(days), len(names)))
        card = self._card = self._card or _card_with(names)
        ends_day, gaps = self._pass_days(days)
        likeness = np.broadcast_to(_likeness, gaps.shape)
        sensitive = {measure.name for measure in card.measures if measure.sensitive}
        given[np.outer(is_elsewhere, np.array([name in sensitive for name in names], bool))] = np.nan
        found, is_known = [], np.isfinite(given)
        # A measure is followed from its first value on, however the sessions are handed in.
        firsts = {
            name: int(column.argmax()) for name, column in zip(names, is_known.T, strict=True) if column.any()
        }
        starts = sorted({0, *(first for name, first in firsts.items() if name not in self._names)})
        for start, end in zip(starts, [*starts[1:], len(gaps)], strict=True):
            self._widen(
                [name for name, first in firsts.items() if first == start and name not in self._names]
            )
            values = np.full((end - start, len(self._names)), np.nan)
            for column, name in enumerate(self._names):
                if name in firsts:
                    values[:, column] = given[start:end, names.index(name)]
            found += self._follow(values, ends_day[start:end], gaps[start:end], likeness[start:end])
        return found

    def _save(self) -> bytes:
        """Return its state, as a cache for this release alone. Its days must be dates or numbers."""
        own: dict[str, Any] = {
            "names": self._names,
            "day": self._day or 0.0,
            "begun": self._has_begun,
            "gaps": self._gaps,
        }
        np.savez(file := io.BytesIO(), today=self._today, **own, **vars(self._steps))
        return file.getvalue()

    def _resume(self, saved: bytes) -> None:
        """Carry on from `_save` of a trend with the same arguments."""
        with np.load(io.BytesIO(saved)) as arrays:
            self._names, self._today = arrays["names"].tolist(), arrays["today"]
            self._day, self._has_begun = float(arrays["day"]), bool(arrays["begun"])
            self._gaps.extend(arrays["gaps"].tolist())
            for name in vars(self._steps):
                setattr(self._steps, name, arrays[name][()])

    def _follow(
        self, values: NDArray, ends_day: NDArray, gaps: NDArray, likeness: NDArray
    ) -> list[dict[str, int]]:
        if not self._names:
            return [{} for _ in gaps]
        present = np.isfinite(values)
        sums = np.concatenate([self._today[None], np.stack([present, np.where(present, values, 0)], axis=1)])
        for row in np.flatnonzero(~ends_day):
            sums[row + 1] += sums[row]
        self._today = sums[-1].copy()
        today = np.where(sums[:, 0] > 0, sums[:, 1], np.nan) / np.maximum(sums[:, 0], 1)
        directions = self._steps.follow(
            today, ends_day, gaps, likeness, self._needed_daily / gaps, self._correlation()
        )
        return [
            {name: way for name, way in zip(self._names, row, strict=True) if way}
            for row in directions.tolist()
        ]

    def _pass_days(self, days: Iterable[Hashable | None]) -> tuple[NDArray, NDArray]:
        """Return whether each session ends the day before it, and the calendar days between those of late."""
        ends_day, gaps = [], []
        for day in map(_as_number, days):
            ends_day.append(self._has_begun and (day is None or day != self._day))
            if ends_day[-1]:
                passed = day - self._day if isinstance(day, float) and isinstance(self._day, float) else 1
                self._gaps.append(min(max(passed, 1), _MAX_GAP_DAYS))
            self._day, self._has_begun = day, True
            gaps.append(sum(self._gaps) / len(self._gaps) if self._gaps else 1)
        return np.array(ends_day, bool), np.array(gaps, float)

    def _widen(self, names: list[str]) -> None:
        if names:
            self._names += names
            self._today = np.pad(self._today, ((0, 0), (0, len(names))))
            self._steps.widen(len(names))

    def _correlation(self) -> NDArray:
        """Return how the measures usually move together, which is known for the card's."""
        card, names = self._card, {*self._names}
        if not (card and names <= {*card.names}):
            return np.eye(len(names))
        task = max(card.tasks, key=lambda task: (len(names & {*task.measures}), -len(task.measures)))
        places = [card.names.index(name) for name in self._names]
        return np.array([task.correlation[place] for place in places])[:, places]


def _as_arrays(changes: Any, conditions_changed: Any, shape: tuple[int, int]) -> tuple[NDArray, NDArray]:
    """A blank in `conditions_changed`, as a data frame gives it, is no change."""
    try:
        given = np.array(changes, float)
        marks = np.broadcast_to(np.array(conditions_changed, float), shape[:1]) > 0
    except (TypeError, ValueError) as error:
        way_out = "give numbers as the changes, and True or False for each session's conditions"
        raise PrivsdkError(f"a trend cannot take these ({error}); {way_out}") from None
    if given.shape != shape and (given.size or math.prod(shape)):
        raise PrivsdkError(
            f"the changes have the shape {given.shape}, and not {shape}; give a row for each of the days, "
            "and a column for each name"
        )
    return given.reshape(shape).clip(-CLIP, CLIP), marks


def _card_with(names: Sequence[str]) -> MeasuresCard:
    """A change has a value or None for each measure of its card, so its names tell which that is."""
    cards = [load_measures(each).card for each in bundled_measures()]
    return next((card for card in cards if {*card.names} == {*names}), load_measures().card)


def _as_number(day: Hashable | None) -> Hashable | None:
    # NaN and NaT are missing days.
    if day != day:
        return None
    if isinstance(day, str):
        with suppress(ValueError):
            day = datetime.fromisoformat(day)
    if isinstance(day, date):
        return float(day.toordinal())
    if isinstance(day, np.datetime64):
        return float(day.astype("datetime64[D]").astype(int))
    if isinstance(day, Real):
        return float(math.floor(day)) if abs(day) < _MAX_DAY_NUMBER else str(day)
    return day
