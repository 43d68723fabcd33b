"""Judging one participant's sessions in time order. It can stop after any day, be stored, and go on."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum
from statistics import fmean

import sqlalchemy as sa
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from privsdk import Trend
from privsdk._change import QUIET_DAYS, Episode, find_episodes, in_words
from privsdk._core import Measure, bundled_measures
from privsdk._protocol import SessionRecord
from privsdk_server._results.adherence import DaySet
from privsdk_server._results.change.likeness import Likenesses
from privsdk_server._results.change.stored import unpack_changes
from privsdk_server._results.change.summary import OthersShare, Summary, TaskSummary
from privsdk_server._results.flags import Flag
from privsdk_server._studies.days import WEEK_DAYS
from privsdk_server._studies.models import PinnedMeasures
from privsdk_server._studies.study import Study

_FIRST_OTHERS, _LATEST_OTHERS = 7, 5
# An improvement is lost if it lasted so long, and then fell by so much.
_SETTLED_DAYS, _LOST_SPREADS = 28, 2
_RESUMABLE_LINES = 3
"""For each task of the study. A session of an older line has everything judged again."""

Directions = dict[str, int]
Lasting = dict[str, Directions]
"""What `Trend` found in each compared session, by the record's id."""


class _Dated(IntEnum):
    """Sessions with an unlikely date are judged among themselves, so that they move no others."""

    EARLY, AHEAD, TIMELY = range(3)


class _Baseline(BaseModel):
    needed: int | None = None
    """It keeps the length that the study asked for when it began."""
    filled: int = 0
    is_compared: bool = False
    first_others: list[int] = []
    latest_others: list[int] = []
    """The percentages of overheard speech that were left out as other people's."""


class _Gain(BaseModel):
    """How high the latest improvement stood, and the sessions since. A slight one also ends by chance."""

    directions: Directions = {}
    sessions: int = 0
    total: float = 0
    since: list[float] = []
    is_lost: bool = False

    def add(self, improved: Directions, changes: NDArray, names: list[str]) -> None:
        if improved and len(self.since) >= QUIET_DAYS:
            self.sessions, self.total, self.is_lost = 0, 0, False
        self.directions = improved or self.directions
        heights = [way * float(changes[names.index(name)]) for name, way in self.directions.items()]
        known = [height for height in heights if math.isfinite(height)]
        if known and improved:
            self.sessions, self.total, self.since = self.sessions + 1, self.total + fmean(known), []
        elif known:
            self.since = [*self.since, fmean(known)][-2 * QUIET_DAYS :]
            if self.sessions and len(self.since) >= QUIET_DAYS:
                self.is_lost |= self.total / self.sessions - fmean(self.since) >= _LOST_SPREADS


class _Line(BaseModel):
    """The sessions that one `Trend` follows."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    task: str
    baseline: str
    dated: _Dated
    measures_id: str
    """A baseline has one version of the measures, unless a client is at fault."""
    first_day: int
    last_day: int
    baseline_sessions: int | None = None
    """None until a session is compared."""
    trend: bytes | None = b""
    """None once it is no longer kept."""
    concerns: list[Episode] = []
    improvements: list[Episode] = []
    gain: _Gain = _Gain()


class _Task(BaseModel):
    days: DaySet = DaySet()
    last_day: int = 0
    last_reason: str | None = None
    compared: int = 0
    baselines: dict[str, _Baseline] = {}


class Progress(BaseModel):
    """What the sessions so far add up to. Its size and cost hardly grow with their number."""

    start: int
    """The first day on which a session was due."""
    tasks: dict[str, _Task] = {}
    lines: dict[str, _Line] = {}
    """The one with the latest session comes last."""

    def can_take(self, rows: Sequence[sa.Row], first: PinnedMeasures) -> bool:
        lines = (self.lines.get(self._key(row, first)) for row in rows if row.change)
        return not any(line and line.trend is None for line in lines)

    def take(
        self, rows: Sequence[sa.Row], study: Study, cards: list[PinnedMeasures], likenesses: Likenesses
    ) -> Lasting:
        """`rows` are whole days, after those taken before. `cards` are the study's, oldest first."""
        compared = defaultdict(list)
        for row in rows:
            key, baseline = self._key(row, cards[0]), self._count(row)
            known = self.lines.pop(key, None)
            line = self.lines[key] = known or _Line(
                task=row.task,
                baseline=row.baseline,
                dated=self._dated(row),
                measures_id=row.measures_id or cards[0].id,
                first_day=row.day,
                last_day=row.day,
            )
            line.last_day = row.day
            if row.change:
                line.baseline_sessions = line.baseline_sessions or baseline.needed or study.baseline_sessions
                compared[key].append(row)
        lasting, by_id = Lasting(), {card.id: card for card in cards}
        for key, sessions in compared.items():
            line = self.lines[key]
            lasting |= _follow(line, sessions, study, by_id[line.measures_id], likenesses)
        return lasting

    def stored(self, study: Study) -> str:
        """Without the trends of baselines that were left long ago, which are most of its size."""
        kept = list(self.lines)[-_RESUMABLE_LINES * (len(study.tasks) + study.listening) :]
        lines = {
            key: line if key in kept or not line.trend else line.model_copy(update={"trend": None})
            for key, line in self.lines.items()
        }
        return self.model_copy(update={"lines": lines}).model_dump_json()

    def summary(self, study: Study, card: PinnedMeasures) -> Summary:
        summary, of_task = Summary(), defaultdict(list)
        for line in self.lines.values():
            of_task[line.task].append(line)
        for name, task in self.tasks.items():
            likeliest = max(line.dated for line in of_task[name])
            main = [line for line in of_task[name] if line.dated == likeliest]
            newest = task.baselines[main[-1].baseline]
            needed = newest.needed or study.baseline_sessions
            summary.flags += _flags(main, card)
            summary.tasks[name] = TaskSummary(
                days=task.days,
                last_day=task.last_day,
                last_reason=None if task.last_day in task.days else task.last_reason,
                baselines=len(task.baselines),
                filled=max(newest.filled, needed * newest.is_compared),
                needed=needed,
                compared=task.compared,
            )
            followed = [line.last_day - line.first_day + 1 for line in main if line.baseline_sessions]
            summary.followed_days = max(summary.followed_days, sum(followed))
            if newest.first_others:
                summary.others = OthersShare(
                    at_first=fmean(newest.first_others), lately=fmean(newest.latest_others)
                )
        summary.flags.sort(key=lambda flag: flag.first_day)
        return summary

    def _dated(self, row: sa.Row) -> _Dated:
        if row.day < self.start:
            return _Dated.EARLY
        return _Dated.AHEAD if row.day > row.received_day + WEEK_DAYS else _Dated.TIMELY

    def _key(self, row: sa.Row, first: PinnedMeasures) -> str:
        return f"{self._dated(row)} {row.measures_id or first.id} {row.baseline} {row.task}"

    def _count(self, row: sa.Row) -> _Baseline:
        task = self.tasks.get(row.task) or self.tasks.setdefault(row.task, _Task())
        baseline = task.baselines.get(row.baseline) or task.baselines.setdefault(row.baseline, _Baseline())
        task.last_day, task.last_reason = row.day, row.reason
        if not row.reason:
            task.days.add(row.day)
        if row.change:
            task.compared, baseline.is_compared = task.compared + 1, True
        elif row.needed:
            baseline.needed, baseline.filled = baseline.needed or row.needed, max(baseline.filled, row.filled)
        if (
            row.overheard
            and (others := SessionRecord.model_validate_json(row.overheard).others_percent) is not None
        ):
            baseline.first_others = [*baseline.first_others, others][:_FIRST_OTHERS]
            baseline.latest_others = [*baseline.latest_others, others][-_LATEST_OTHERS:]
        return baseline


def _follow(
    line: _Line, rows: list[sa.Row], study: Study, card: PinnedMeasures, likenesses: Likenesses
) -> Lasting:
    trend = Trend(
        line.baseline_sessions or study.baseline_sessions,
        budget=study.false_flags,
        tasks=len(study.tasks) + study.listening,
        measures=card.id if card.id in bundled_measures() else None,
    )
    if line.trend:
        trend._resume(line.trend)
    days, changes = (
        [row.day for row in rows],
        unpack_changes((row.change for row in rows), len(card.measures)),
    )
    conditions, alike = [row.conditions_changed for row in rows], [likenesses.get(row.id, 0) for row in rows]
    found = trend.follow(card.names, changes, conditions, days, _likeness=alike)
    line.trend = trend._save()
    concerns, improvements = zip(*(_part(directions, card.measures) for directions in found), strict=True)
    names = card.names
    for improved, values in zip(improvements, changes, strict=True):
        line.gain.add(improved, values, names)
    line.concerns = find_episodes(zip(days, concerns, strict=True), line.concerns)
    line.improvements = find_episodes(zip(days, improvements, strict=True), line.improvements)
    return {row.id: directions for row, directions in zip(rows, found, strict=True)}


def _part(directions: Directions, measures: list[Measure]) -> tuple[Directions, Directions]:
    """Return what is of concern, and what has improved, so that each has its own flag and date.

    A measure that is neither worse nor better, such as pitch, goes with the others.
    """
    if not directions or in_words(directions, measures).outlook == "better":
        return {}, directions
    better = {
        name: way for name, way in directions.items() if in_words({name: way}, measures).outlook == "better"
    }
    return {name: way for name, way in directions.items() if name not in better}, better


def _flags(lines: list[_Line], card: PinnedMeasures) -> Iterator[Flag]:
    """`lines` are one task's. Two phones in use side by side are both followed."""
    newest_began, latest = max(line.first_day for line in lines), lines[-1]
    for line in lines:
        is_left = line.last_day <= newest_began or latest.last_day - line.last_day > WEEK_DAYS
        is_replaced = is_left and line.baseline != latest.baseline
        for index, episode in enumerate([*line.improvements, *line.concerns]):
            is_better = index < len(line.improvements)
            is_lost = index == len(line.improvements) - 1 and not episode.ongoing and line.gain.is_lost
            yield Flag(
                task=line.task,
                baseline=line.baseline,
                first_day=episode.first_day,
                last_day=episode.last_day,
                ongoing=episode.ongoing and not is_replaced,
                unfollowed=episode.ongoing and is_replaced,
                directions=episode.directions,
                since={spell.name: spell.first_day for spell in episode.latest},
                outlook="better" if is_better else in_words(episode.directions, card.measures).outlook,
                has_faded=is_lost and episode.last_day - episode.first_day >= _SETTLED_DAYS,
            )
