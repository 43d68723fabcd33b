"""The device's one SQLite file. Sharing it lets the ledger and the queue change in one transaction."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from privsdk._core.errors import PrivsdkError, refuse_newer
from privsdk._core.files import writing

FILE = "device.db"
_BUSY_SECONDS = 60
# No statement on the device needs more than SQLite 3.12, as Python uses whichever the system has.
_VERSION_1 = (
    """CREATE TABLE enrolment (
        link TEXT NOT NULL, model TEXT NOT NULL, epsilon REAL, withdrawing INTEGER NOT NULL DEFAULT 0,
        last_contact REAL, not_before REAL NOT NULL DEFAULT 0)""",
    "CREATE TABLE ledger (budget INTEGER, spent INTEGER NOT NULL, closed_until INTEGER NOT NULL)",
    "INSERT INTO ledger VALUES (NULL, 0, 0)",
    """CREATE TABLE sessions (
        period_start INTEGER, task TEXT, windows INTEGER NOT NULL, total BLOB NOT NULL, reason TEXT NOT NULL,
        PRIMARY KEY (period_start, task))""",
    "CREATE TABLE windows (period_start INTEGER, task TEXT, rows BLOB NOT NULL, starts BLOB NOT NULL)",
    """CREATE TABLE queue (
        position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, rejection TEXT, record BLOB NOT NULL)""",
    "CREATE TABLE queue_size (bytes INTEGER NOT NULL, max_bytes INTEGER NOT NULL)",
    "INSERT INTO queue_size VALUES (0, 50000000)",
    """CREATE TRIGGER queued AFTER INSERT ON queue
        BEGIN UPDATE queue_size SET bytes = bytes + length(new.record); END""",
    """CREATE TRIGGER removed AFTER DELETE ON queue
        BEGIN UPDATE queue_size SET bytes = bytes - length(old.record); END""",
)
_VERSION_2 = (
    "ALTER TABLE enrolment ADD COLUMN clock_error REAL NOT NULL DEFAULT 0",
    "ALTER TABLE ledger ADD COLUMN sent_until INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE ledger ADD COLUMN confirmed INTEGER NOT NULL DEFAULT 0",
    # Version 1 did not note which of its queued records had been tried, so all count as sent.
    "UPDATE ledger SET sent_until = closed_until WHERE spent > 0",
    "UPDATE ledger SET confirmed = (SELECT count(last_contact) FROM enrolment)",
    """CREATE TABLE unsent (
        id TEXT NOT NULL, cost INTEGER NOT NULL,
        period_start INTEGER NOT NULL, period_end INTEGER NOT NULL)""",
    "CREATE TABLE recordings (digest BLOB PRIMARY KEY, period_start INTEGER NOT NULL)",
)
_VERSION_3 = (
    "ALTER TABLE enrolment ADD COLUMN description TEXT",
    "ALTER TABLE enrolment ADD COLUMN joining_id TEXT",
    "ALTER TABLE enrolment ADD COLUMN closed INTEGER NOT NULL DEFAULT 0",
    "CREATE TABLE baselines (task TEXT PRIMARY KEY, baseline TEXT NOT NULL, last_day TEXT NOT NULL)",
    "CREATE TABLE days (day TEXT PRIMARY KEY, records INTEGER NOT NULL)",
)
_VERSION_4 = ("CREATE TABLE voice (model TEXT NOT NULL, embeddings BLOB NOT NULL, voice TEXT)",)
_VERSION_5 = (
    "ALTER TABLE enrolment ADD COLUMN last_day TEXT",
    "ALTER TABLE baselines ADD COLUMN days TEXT NOT NULL DEFAULT ''",
    # Earlier versions knew only the last of a baseline's days.
    "UPDATE baselines SET days = last_day",
    "CREATE TABLE drafts (id TEXT PRIMARY KEY, began REAL NOT NULL, until REAL NOT NULL, session TEXT)",
)
_MIGRATIONS = (_VERSION_1, _VERSION_2, _VERSION_3, _VERSION_4, _VERSION_5)


class Store:
    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE
        with writing(self.path):
            # It holds a token, health data and voiceprints. SQLite gives its journal the same mode.
            self.path.touch(0o600)
        with self._explaining():
            self._connection = sqlite3.connect(self.path, timeout=_BUSY_SECONDS, isolation_level=None)
        # A debit that a power cut undid would let a period out twice, with fresh noise.
        self.run("PRAGMA synchronous = EXTRA")
        # On macOS, a plain fsync leaves the data in the drive's cache.
        self.run("PRAGMA fullfsync = ON")
        self.run("PRAGMA secure_delete = ON")
        with self.transaction():
            version = self.value("PRAGMA user_version")
            refuse_newer({"format_version": version}, len(_MIGRATIONS), self.path)
            for number, statements in enumerate(_MIGRATIONS[version:], version + 1):
                for statement in (*statements, f"PRAGMA user_version = {number}"):
                    self.run(statement)

    def close(self) -> None:
        self._connection.close()

    def run(self, statement: str, *values: object) -> list[Any]:
        with self._explaining():
            return self._connection.execute(statement, values).fetchall()

    def value(self, statement: str, *values: object) -> Any:
        rows = self.run(statement, *values)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self, commit: bool = True) -> Iterator[None]:
        """All of the block is on disk when the outermost one ends, or none of it. Other processes wait."""
        if self._connection.in_transaction:
            yield
            return
        with self._explaining(), self._connection:
            self.run("BEGIN IMMEDIATE")
            yield
            if not commit:
                self._connection.rollback()

    @contextmanager
    def savepoint(self) -> Iterator[Callable[[], object]]:
        """A transaction that yields a function to undo its block so far, and nothing before it."""
        with self.transaction():
            self.run("SAVEPOINT part")
            yield lambda: self.run("ROLLBACK TO part")
            self.run("RELEASE part")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise PrivsdkError(f"{self.path}: {error}; check the disk, or give another --folder") from error
