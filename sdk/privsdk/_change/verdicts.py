"""Who in a cohort changed, when, in which measure and direction. No session is judged from a later one."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from privsdk._change.cohort import Cohort, Line
from privsdk._change.columns import ColumnsTrend, UsualVariation, learn_variation
from privsdk._change.comparing import Comparisons, compare_rows
from privsdk._change.likeness import CohortLikeness
from privsdk._change.measure_table import SECONDS
from privsdk._change.trend import FALSE_FLAG_BUDGET, Trend
from privsdk._core.measures import load_measures

# For a table that does not say how much speech each row has.
_ASSUMED_SECONDS = 10
# A trend's cost is mostly that of each call, and a comparison's memory grows with its sessions.
_SESSIONS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class Course:
    """A line's usable sessions, as places in the cohort."""

    line: Line
    baseline: NDArray[np.intp]
    compared: NDArray[np.intp]


class Verdicts:
    """Each array has a row for each of the cohort's sessions, and NaN unless `judge` has compared it."""

    def __init__(self, cohort: Cohort, sessions: int, budget: float = FALSE_FLAG_BUDGET) -> None:
        self.cohort, self.sessions, self.budget = cohort, sessions, budget
        self.courses = []
        for line in cohort.lines:
            usable = line.sessions[np.isfinite(cohort.values(line.sessions)).any(axis=1)]
            self.courses.append(Course(line, usable[:sessions], usable[sessions:]))
        count = len(cohort.times)
        self.changes, self.usual = np.full((2, count, len(cohort.names)), np.nan, np.float32)
        self.distances, self.conditions_changed = np.full(count, np.nan, np.float32), np.zeros(count, bool)
        self.lasting: dict[int, dict[str, int]] = {}
        """Of the sessions that have a lasting change."""
        self.bands: dict[Course, NDArray] = {}
        """`[2, measures]`: the two ends of each course's usual band."""

    def judge(self) -> Iterator[Course]:
        """Fill in each course's verdicts, and yield it."""
        tasks, variations, likeness = defaultdict(set), self._variations(), self._likeness()
        for line in self.cohort.lines:
            tasks[line.speaker].add((line.task, line.kind))
        for course in self.courses:
            if len(course.compared):
                speaker, task = course.line.speaker, course.line.task
                self._judge(course, len(tasks[speaker]), variations.get(task, []), likeness[task])
            yield course

    def baseline_days(self, course: Course) -> int:
        return len({self.cohort.times[session].date() for session in course.baseline})

    def _judge(
        self,
        course: Course,
        tasks: int,
        variations: list[tuple[datetime, UsualVariation]],
        likeness: CohortLikeness,
    ) -> None:
        cohort, line, bands = self.cohort, course.line, []
        kind = Trend if line.measures_id else ColumnsTrend
        trend = kind(self.baseline_days(course), budget=self.budget, tasks=tasks, measures=line.measures_id)
        since = [time for time, _ in variations]

        def batch(place: int) -> tuple[int, int]:
            return bisect_right(since, cohort.times[course.compared[place]]), place // _SESSIONS_AT_ONCE

        for (known, _), places in groupby(range(len(course.compared)), batch):
            sessions = course.compared[list(places)]
            if isinstance(trend, ColumnsTrend):
                trend.usual = variations[known - 1][1]
                found = trend.usual.compare(cohort.values(course.baseline), cohort.values(sessions))
                names, followed = cohort.names, found.changes
            else:
                names, followed, found = self._by_card(course, sessions)
            self.changes[sessions], self.usual[sessions] = found.changes, found.bands[0]
            self.distances[sessions], self.conditions_changed[sessions] = (
                found.distances,
                found.conditions_changed,
            )
            days = self._days(sessions).tolist()
            lasting = trend.follow(
                names, followed, found.conditions_changed, days, _likeness=likeness.before(days)
            )
            self.lasting |= {
                session: ways for session, ways in zip(sessions.tolist(), lasting, strict=True) if ways
            }
            bands.append(found.bands[1:])
        self.bands[course] = np.median(np.concatenate(bands, axis=1), axis=1)

    def _by_card(self, course: Course, sessions: NDArray) -> tuple[list[str], NDArray, Comparisons]:
        """Return the card's names and their changes, and the comparisons in the cohort's columns."""
        measures = load_measures(course.line.measures_id)
        card = measures.card
        rows = self.cohort.values(
            np.concatenate([course.baseline, sessions]), [*card.names, *card.conditions, SECONDS]
        )
        rows[:, -1] = np.where(rows[:, -1] > 0, rows[:, -1], _ASSUMED_SECONDS)
        found = compare_rows(measures, course.line.kind, rows[: self.sessions], rows[self.sessions :])
        places = np.array(
            [card.names.index(name) if name in card.names else -1 for name in self.cohort.names]
        )
        changes, bands = (
            np.where(places < 0, np.nan, part[..., places]) for part in (found.changes, found.bands)
        )
        return card.names, found.changes, found._replace(changes=changes, bands=bands)

    def _days(self, sessions: NDArray[np.intp]) -> NDArray[np.int64]:
        return np.array([self.cohort.times[session].toordinal() for session in sessions], np.int64)

    def _likeness(self) -> dict[str, CohortLikeness]:
        usable = defaultdict(list)
        for course in self.courses:
            usable[course.line.task].append(np.concatenate([course.baseline, course.compared]))
        return {
            task: CohortLikeness((self._days(sessions), self.cohort.values(sessions)) for sessions in people)
            for task, people in usable.items()
        }

    def _variations(self) -> dict[str, list[tuple[datetime, UsualVariation]]]:
        """For measures that were made elsewhere: what each task's full baselines told, and from when."""
        cohort, full = self.cohort, defaultdict(list)
        for course in self.courses:
            if not course.line.measures_id and len(course.baseline) == self.sessions:
                full[course.line.task].append(
                    (cohort.times[course.baseline[-1]], cohort.values(course.baseline))
                )
        return {task: list(learn_variation(cohort.names, baselines)) for task, baselines in full.items()}
