"""The start of a stream, kept on disk until it is known whether the stream is too noisy to judge."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from privsdk._core.database import Database
from privsdk._protocol.record import Missing

_KEY = "period_start = ? AND task = ?"


@dataclass(frozen=True)
class Part:
    """Some seconds of one stream."""

    rows: NDArray[np.float32]
    """`[windows, width]`."""
    starts: NDArray[np.float64]
    reason: Missing
    """What to say if there are no windows."""
    is_too_noisy: bool
    """The verdict on the whole stream, up to this part's end."""


class HeldParts:
    """Call its methods inside a transaction. An empty `task` is unprompted listening."""

    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def windows(self) -> int:
        return self._database.value("SELECT coalesce(sum(windows), 0) FROM held")

    def streams(self) -> list[tuple[int, str]]:
        """Return the start of each one's period, and its task."""
        return self._database.run("SELECT DISTINCT period_start, task FROM held ORDER BY 1, 2")

    def add(self, period_start: int, task: str, part: Part, *, keep_windows: bool) -> None:
        """A pooled record needs only the windows' number and mean, so no more is kept for one."""
        rows, starts = part.rows, part.starts
        if len(rows) and not keep_windows:
            rows, starts = rows.mean(axis=0, dtype=np.float64), starts[:0]
        self._database.run(
            "INSERT INTO held VALUES (?, ?, ?, ?, ?, ?, ?)",
            period_start,
            task,
            len(part.rows),
            rows.astype("<f4").tobytes(),
            starts.astype("<f8").tobytes(),
            part.reason,
            part.is_too_noisy,
        )

    def take(self, period_start: int, task: str, width: int) -> list[Part]:
        """Remove one stream's parts, and return them in order. All have the verdict of the last."""
        select = f"SELECT windows, rows, starts, reason, too_noisy FROM held WHERE {_KEY} ORDER BY rowid"
        stored = self._database.run(select, period_start, task)
        self._database.run(f"DELETE FROM held WHERE {_KEY}", period_start, task)
        return [
            Part(
                np.broadcast_to(np.frombuffer(rows, "<f4").reshape(-1, width), (windows, width)),
                np.frombuffer(starts, "<f8"),
                reason,
                bool(stored[-1][-1]),
            )
            for windows, rows, starts, reason, _ in stored
        ]
