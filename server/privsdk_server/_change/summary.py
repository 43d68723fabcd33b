"""What one participant's sessions add up to. It is worked out at each upload, so a list need read none."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel

from privsdk import Trend
from privsdk._core import FALSE_LASTING_SHARE
from privsdk_server._change.others import OthersShare, others_share
from privsdk_server._errors import Refusal
from privsdk_server._models import PinnedMeasures
from privsdk_server._schema import VALUE_TYPE, participants, session_records
from privsdk_server._studies import Study

MAX_SESSIONS = 20_000
"""For one participant. A late record is judged in its place, so an upload replays a whole baseline."""
QUIET_SESSIONS = 5
"""So many in a row end a flag. A change that hovers at the limit is then one call, and not many."""
_CALIBRATED_SESSIONS = 25
IN_TIME_ORDER = session_records.c.day, session_records.c.position, session_records.c.id


class Flag(BaseModel):
    """A run of sessions with a lasting change."""

    task: str
    baseline: str
    first_day: int
    last_day: int
    ongoing: bool
    directions: dict[str, int]
    """+1 or -1 by measure, those of the latest sessions first."""

    @property
    def key(self) -> str:
        return f"flag-{self.baseline}-{self.first_day}-{len(self.directions)}-{self.task.encode().hex()}"

    def overlaps(self, other: "Flag") -> bool:
        same_line = (self.task, self.baseline) == (other.task, other.baseline)
        return same_line and self.first_day <= other.last_day and other.first_day <= self.last_day


class TaskSummary(BaseModel):
    days: list[int]
    """Those with a usable session, in order."""
    last_day: int
    last_reason: str | None
    """Why the last day gave nothing usable, if it did not."""
    baselines: int
    filled: int
    needed: int
    """Of the newest baseline."""
    compared: int

    @property
    def is_full(self) -> bool:
        return self.filled >= self.needed


class Summary(BaseModel):
    tasks: dict[str, TaskSummary] = {}
    flags: list[Flag] = []
    others: OthersShare | None = None


def summarise(
    connection: sa.Connection,
    study: Study,
    card: PinnedMeasures,
    participant: str,
    touched: Collection[tuple[str, str]],
) -> None:
    """Judge again the `touched` pairs of task and baseline. The participant's row must be locked."""
    columns = [column for column in session_records.c if column.name != "content"]
    query = sa.select(*columns).filter_by(participant_id=participant).order_by(*IN_TIME_ORDER)
    rows = connection.execute(query).all()
    if len(rows) > MAX_SESSIONS:
        raise Refusal(413, "too_large", f"a participant has at most {MAX_SESSIONS} sessions")
    by_task, flags = defaultdict(list), []
    for row in rows:
        by_task[row.task].append(row)
    for task, sessions in by_task.items():
        for baseline, line in by_baseline(sessions).items():
            compared = [row for row in line if row.change]
            if (task, baseline) in touched:
                lasting = _judge(compared, card, _needed(line, study))
                _store_lasting(connection, compared, lasting)
            else:
                lasting = [json.loads(row.lasting or "{}") for row in compared]
            flags += find_flags(task, baseline, [row.day for row in compared], lasting)
    summary = Summary(
        tasks={task: _summarise_task(sessions, study) for task, sessions in by_task.items()},
        flags=sorted(flags, key=lambda flag: flag.first_day),
        others=others_share(connection, participant, by_task[""][-1].baseline) if "" in by_task else None,
    )
    for flag in summary.flags:
        # A baseline that has been replaced gets no more sessions, which could end its flag.
        flag.ongoing &= flag.baseline == by_task[flag.task][-1].baseline
    connection.execute(
        participants.update().filter_by(id=participant).values(summary=summary.model_dump_json())
    )


def expected_by_chance(summary: Summary) -> float:
    """Return at most how many flags these sessions would raise if the person had not changed."""
    sessions = sum(task.compared for task in summary.tasks.values())
    return -math.log1p(-FALSE_LASTING_SHARE) * sessions / _CALIBRATED_SESSIONS


def by_baseline(sessions: Sequence[sa.Row]) -> dict[str, list[sa.Row]]:
    lines = defaultdict(list)
    for row in sessions:
        lines[row.baseline].append(row)
    return lines


def find_flags(task: str, baseline: str, days: list[int], lasting: list[dict[str, int]]) -> list[Flag]:
    runs: list[list[int]] = []
    for index in (index for index, directions in enumerate(lasting) if directions):
        if not runs or index - runs[-1][-1] > QUIET_SESSIONS:
            runs.append([])
        runs[-1].append(index)
    return [
        Flag(
            task=task,
            baseline=baseline,
            first_day=days[run[0]],
            last_day=days[run[-1]],
            ongoing=len(days) - run[-1] <= QUIET_SESSIONS,
            directions=_directions([lasting[index] for index in run]),
        )
        for run in runs
    ]


def _directions(lasting: list[dict[str, int]]) -> dict[str, int]:
    signs = {name: sign for directions in lasting for name, sign in directions.items()}
    lately = Counter(name for directions in lasting[-QUIET_SESSIONS:] for name in directions)
    return {name: signs[name] for name in sorted(signs, key=lambda name: -lately[name])}


def _judge(compared: list[sa.Row], card: PinnedMeasures, baseline_sessions: int) -> list[dict[str, int]]:
    trend, lasting = Trend(baseline_sessions=baseline_sessions), []
    for row in compared:
        change = np.frombuffer(row.change, VALUE_TYPE).tolist()
        values = {name: None if math.isnan(x) else x for name, x in zip(card.names, change, strict=True)}
        lasting.append(trend.add(values, conditions_changed=row.conditions_changed, day=row.day))
    return lasting


def _store_lasting(connection: sa.Connection, compared: list[sa.Row], lasting: list[dict[str, int]]) -> None:
    texts = (json.dumps(directions) if directions else None for directions in lasting)
    for row, text in zip(compared, texts, strict=True):
        if text != row.lasting:
            theirs = session_records.update().filter_by(participant_id=row.participant_id, id=row.id)
            connection.execute(theirs.values(lasting=text))


def _needed(line: list[sa.Row], study: Study) -> int:
    """A baseline keeps the length that the study asked for when it began."""
    return next((row.needed for row in line if row.needed), study.baseline_sessions)


def _summarise_task(sessions: list[sa.Row], study: Study) -> TaskSummary:
    last, lines = sessions[-1], by_baseline(sessions)
    days = sorted({row.day for row in sessions if not row.reason})
    needed = _needed(lines[last.baseline], study)
    return TaskSummary(
        days=days,
        last_day=last.day,
        last_reason=None if last.day in days else last.reason,
        baselines=len(lines),
        filled=max(needed if row.change else row.filled or 0 for row in lines[last.baseline]),
        needed=needed,
        compared=sum(bool(row.change) for row in sessions),
    )
