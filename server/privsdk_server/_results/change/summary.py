"""What one participant's sessions add up to. It is stored, so that a list need read none of them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import sqlalchemy as sa
from pydantic import BaseModel

from privsdk import Trend
from privsdk._change import BUDGET_DAYS, FALSE_FLAG_BUDGET, find_episodes
from privsdk._core import bundled_measures
from privsdk_server._results.change.others import OthersShare
from privsdk_server._results.change.stored import unpack_changes
from privsdk_server._results.flags import Flag
from privsdk_server._store.schema import session_records
from privsdk_server._studies.days import WEEK_DAYS
from privsdk_server._studies.models import PinnedMeasures
from privsdk_server._studies.moves import versions
from privsdk_server._studies.study import Study

IN_TIME_ORDER = session_records.c.day, session_records.c.position, session_records.c.id

Lasting = dict[str, dict[str, int]]
"""What `Trend` found in each compared session, by the record's id."""


class TaskSummary(BaseModel):
    days: list[int]
    """Those with a usable session, in order."""
    last_day: int
    last_reason: str | None
    """Why the last day gave nothing usable, if it did not."""
    baselines: int
    filled: int
    needed: int
    """`filled` and `needed` count the sessions of the newest baseline."""
    compared: int

    @property
    def is_full(self) -> bool:
        return self.filled >= self.needed


class Summary(BaseModel):
    tasks: dict[str, TaskSummary] = {}
    flags: list[Flag] = []
    others: OthersShare | None = None


def summarise(
    rows: Sequence[sa.Row], study: Study, card: PinnedMeasures, enrolled_day: int
) -> tuple[Summary, Lasting]:
    """`rows` are all of one participant's, in time order. A late record is judged in its place.

    `card` is that of the study's first measures.
    """
    start = first_day((row.day for row in rows if not row.reason), enrolled_day, study)
    summary, lasting = Summary(), Lasting()
    for task, sessions in _grouped(rows, "task").items():
        # Sessions with an unlikely date are judged among themselves, so that they move no others.
        early = [row for row in sessions if row.day < start]
        ahead = [row for row in sessions[len(early) :] if row.day > row.received_day + WEEK_DAYS]
        timely = [row for row in sessions[len(early) :] if row.day <= row.received_day + WEEK_DAYS]
        main = timely or ahead or early
        needed = {key: _needed(line, study) for key, line in _grouped(sessions, "baseline").items()}
        for part in (early, timely, ahead):
            for key, line in _grouped(part, "baseline").items():
                # A baseline has one version of the measures, unless a client is at fault.
                for own in versions(study, card):
                    compared = [row for row in line if row.change and (row.measures_id or card.id) == own.id]
                    lasting |= _judge(compared, own, study, needed[key])
        summary.flags += _flags(main, lasting)
        summary.tasks[task] = _summarise_task(sessions, main[-1].baseline, needed)
    summary.flags.sort(key=lambda flag: flag.first_day)
    return summary, lasting


def first_day(done: Iterable[int], enrolled_day: int, study: Study) -> int:
    """Return the first day on which a session was due. `done` are the days that have a usable one.

    It is the day after enrolment, unless sessions lead up to that without a long gap: earlier recordings can
    be handed in, and a mistyped year or a reset clock must move nothing.
    """
    longest_gap = min(study.schedule.values()) + WEEK_DAYS
    first = enrolled_day + 1
    for day in sorted({day for day in done if day < first}, reverse=True):
        if first - day > longest_gap:
            break
        first = day
    return first


def expected_by_chance(summary: Summary) -> float:
    """Return at most how many flags these sessions would raise if the person had not changed."""
    spans = [
        task.days[-1] - task.days[-task.compared :][0] + 1 for task in summary.tasks.values() if task.compared
    ]
    return -math.log1p(-FALSE_FLAG_BUDGET) * max(spans, default=0) / BUDGET_DAYS


def _grouped(rows: Iterable[sa.Row], column: str) -> dict[str, list[sa.Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[getattr(row, column)].append(row)
    return groups


def _judge(rows: list[sa.Row], card: PinnedMeasures, study: Study, baseline_sessions: int) -> Lasting:
    if not rows:
        return {}
    known = card.id if card.id in bundled_measures() else None
    trend = Trend(baseline_sessions, tasks=len(study.tasks) + study.listening, measures=known)
    changes = unpack_changes((row.change for row in rows), len(card.measures))
    found = trend.follow(
        card.names, changes, [row.conditions_changed for row in rows], [row.day for row in rows]
    )
    return {row.id: lasting for row, lasting in zip(rows, found, strict=True)}


def _flags(sessions: list[sa.Row], lasting: Lasting) -> Iterator[Flag]:
    """`sessions` are one task's. Two phones in use side by side are both followed."""
    lines = _grouped(sessions, "baseline")
    newest_began = max(line[0].day for line in lines.values())
    for baseline, line in lines.items():
        is_left = line[-1].day <= newest_began or sessions[-1].day - line[-1].day > WEEK_DAYS
        is_replaced = is_left and baseline != sessions[-1].baseline
        for episode in find_episodes((row.day, lasting[row.id]) for row in line if row.change):
            yield Flag(
                task=line[0].task,
                baseline=baseline,
                first_day=episode.first_day,
                last_day=episode.last_day,
                ongoing=episode.ongoing and not is_replaced,
                unfollowed=episode.ongoing and is_replaced,
                directions=episode.directions,
                since={spell.name: spell.first_day for spell in episode.latest},
            )


def _needed(line: list[sa.Row], study: Study) -> int:
    """A baseline keeps the length that the study asked for when it began."""
    return next((row.needed for row in line if row.needed), study.baseline_sessions)


def _summarise_task(sessions: list[sa.Row], newest: str, needed: dict[str, int]) -> TaskSummary:
    last, days = sessions[-1], sorted({row.day for row in sessions if not row.reason})
    line = [row for row in sessions if row.baseline == newest]
    return TaskSummary(
        days=days,
        last_day=last.day,
        last_reason=None if last.day in days else last.reason,
        baselines=len(needed),
        filled=max(needed[newest] if row.change else row.filled or 0 for row in line),
        needed=needed[newest],
        compared=sum(bool(row.change) for row in sessions),
    )
