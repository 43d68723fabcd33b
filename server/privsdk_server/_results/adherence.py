"""How many of the sessions that were due were done."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import BaseModel

_BLOCK_DAYS = 60


@dataclass(frozen=True)
class Adherence:
    done: int = 0
    due: int = 0

    @property
    def share(self) -> float | None:
        return self.done / self.due if self.due else None

    def __add__(self, other: "Adherence") -> "Adherence":
        return Adherence(self.done + other.done, self.due + other.due)


class DaySet(BaseModel):
    """Days as bits, so that ten years of them take little longer to read and write than one."""

    blocks: dict[int, int] = {}

    def __contains__(self, day: int) -> bool:
        return bool(self.blocks.get(day // _BLOCK_DAYS, 0) >> day % _BLOCK_DAYS & 1)

    def add(self, day: int) -> None:
        block, place = divmod(day, _BLOCK_DAYS)
        self.blocks[block] = self.blocks.get(block, 0) | 1 << place

    def before(self, stop: int, start: float = -math.inf) -> Iterator[int]:
        """Yield those from `start` on, the latest first."""
        for block in sorted(self.blocks, reverse=True):
            first = block * _BLOCK_DAYS
            bits = self.blocks[block] & (1 << min(max(stop - first, 0), _BLOCK_DAYS)) - 1
            while bits:
                if first + (place := bits.bit_length() - 1) < start:
                    return
                yield first + place
                bits ^= 1 << place


def task_adherence(done: DaySet, every_days: int, days: range, since: int | None = None) -> Adherence:
    """Cut `days` into whole stretches of `every_days`, each of which asks for one usable session.

    With `since`, only those count that end after it. Doing a task twice makes up for no other stretch.
    """
    first = max(0, ((since or days.start) - days.start) // every_days)
    due = max(0, len(days) // every_days - first)
    start = days.start + first * every_days
    within = done.before(start + due * every_days, start)
    return Adherence(len({(day - start) // every_days for day in within}), due)
