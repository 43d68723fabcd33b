"""Speech that is on disk and not yet in a record, or in one with noise that may have to be made again."""

from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from privsdk._core.database import Database
from privsdk._protocol.record import Missing

_KEY = "period_start = ? AND task = ?"


@dataclass(frozen=True)
class PeriodBuffer:
    """All that was heard for one task in one period, since its last record."""

    period_start: int
    task: str
    """Empty if there was none. In a study of change it also names the day."""
    windows: int
    total: NDArray[np.float64]
    reason: Missing
    """What to say if there are no windows."""


class PeriodBuffers:
    """They are stored in the table `sessions`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, period_start: int, task: str) -> PeriodBuffer | None:
        select = f"SELECT windows, total, reason FROM sessions WHERE {_KEY}"
        for windows, total, reason in self._database.run(select, period_start, task):
            return PeriodBuffer(period_start, task, windows, np.frombuffer(total, "<f8"), reason)
        return None

    def of_period(self, period_start: int) -> list[PeriodBuffer]:
        select = "SELECT task FROM sessions WHERE period_start = ? ORDER BY 1"
        tasks = self._database.run(select, period_start)
        return [buffer for (task,) in tasks if (buffer := self.get(period_start, task))]

    def before(self, moment: float) -> list[PeriodBuffer]:
        select = "SELECT period_start, task FROM sessions WHERE period_start < ? ORDER BY 1, 2"
        return [buffer for key in self._database.run(select, moment) if (buffer := self.get(*key))]

    def add(self, period_start: int, task: str, rows: NDArray, reason: Missing) -> PeriodBuffer:
        """Count and sum `rows`. A pooled record needs no more, so no more is kept for one."""
        windows, total = len(rows), rows.sum(axis=0, dtype=np.float64)
        if earlier := self.get(period_start, task):
            windows, total = windows + earlier.windows, total + earlier.total
            reason = max(reason, earlier.reason, key=get_args(Missing).index)
        replace = "REPLACE INTO sessions VALUES (?, ?, ?, ?, ?)"
        self._database.run(replace, period_start, task, windows, total.astype("<f8").tobytes(), reason)
        return PeriodBuffer(period_start, task, windows, total, reason)

    def keep_windows(self, buffer: PeriodBuffer, rows: NDArray, starts: NDArray[np.float64]) -> None:
        blobs = rows.astype("<f4").tobytes(), starts.astype("<f8").tobytes()
        self._database.run(
            "INSERT INTO windows VALUES (?, ?, ?, ?)", buffer.period_start, buffer.task, *blobs
        )

    def windows(self, buffer: PeriodBuffer) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
        select = f"SELECT rows, starts FROM windows WHERE {_KEY} ORDER BY rowid"
        rows, starts = map(
            b"".join, zip(*self._database.run(select, buffer.period_start, buffer.task), strict=True)
        )
        return np.frombuffer(rows, "<f4").reshape(-1, len(buffer.total)), np.frombuffer(starts, "<f8")

    def remove(self, buffer: PeriodBuffer) -> None:
        for table in ("sessions", "windows"):
            self._database.run(f"DELETE FROM {table} WHERE {_KEY}", buffer.period_start, buffer.task)

    def note_recording(self, digest: bytes, period_start: int) -> bool:
        """Return whether the recording is new."""
        self._database.run("INSERT OR IGNORE INTO recordings VALUES (?, ?)", digest, period_start)
        return bool(self._database.value("SELECT changes()"))

    def discard_after(self, moment: float) -> None:
        """Delete what was filed under later periods. Its files can be queued again."""
        later = "SELECT period_start FROM sessions WHERE period_start > ?"
        for table in ("recordings", "windows", "sessions"):
            self._database.run(f"DELETE FROM {table} WHERE period_start IN ({later})", moment)
