"""How many of the sessions that were due were done."""

from bisect import bisect_left
from dataclasses import dataclass


@dataclass(frozen=True)
class Adherence:
    done: int = 0
    due: int = 0

    @property
    def share(self) -> float | None:
        return self.done / self.due if self.due else None

    def __add__(self, other: "Adherence") -> "Adherence":
        return Adherence(self.done + other.done, self.due + other.due)


def task_adherence(done: list[int], every_days: int, days: range, since: int | None = None) -> Adherence:
    """Cut `days` into whole stretches of `every_days`, each of which asks for one usable session.

    With `since`, only those count that end after it. Doing a task twice makes up for no other stretch.
    """
    first = max(0, ((since or days.start) - days.start) // every_days)
    due = max(0, len(days) // every_days - first)
    start = days.start + first * every_days
    within = done[bisect_left(done, start) : bisect_left(done, start + due * every_days)]
    return Adherence(len({(day - start) // every_days for day in within}), due)
