"""What one participant's sessions add up to. It is stored, so that a list need read none of them."""

import math
from collections.abc import Iterable

from pydantic import BaseModel

from privsdk._change import BUDGET_DAYS
from privsdk_server._results.adherence import DaySet
from privsdk_server._results.flags import Flag
from privsdk_server._store.schema import session_records
from privsdk_server._studies.days import WEEK_DAYS
from privsdk_server._studies.study import Study

IN_TIME_ORDER = session_records.c.day, session_records.c.position, session_records.c.id
_RISE_POINTS = 20


class OthersShare(BaseModel):
    """The mean percentages of overheard speech that the newest phone left out as other people's.

    A rise is more company, or a voice that has changed past what the phone knows.
    """

    at_first: float
    lately: float

    @property
    def has_risen(self) -> bool:
        return self.lately - self.at_first >= _RISE_POINTS


class TaskSummary(BaseModel):
    days: DaySet
    """Those with a usable session."""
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
    followed_days: int = 0

    def chance_of_flag(self, study: Study) -> float:
        """Return at most how likely a flag would be by now, if the person had not changed."""
        return -math.expm1(math.log1p(-study.false_flags) * self.followed_days / BUDGET_DAYS)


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
