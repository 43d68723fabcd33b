"""A private SQLite file that processes may share, and whose transactions survive a power cut."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from privsdk._core.errors import PrivsdkError, refuse_newer
from privsdk._core.files import writing

_BUSY_SECONDS = 60


class Database:
    def __init__(self, path: Path, migrations: Sequence[Sequence[str]]) -> None:
        """`migrations` holds the statements that lead to each version from the one before it."""
        self.path = path
        with writing(self.path):
            # It holds a token, health data and voiceprints. SQLite gives its journal the same mode.
            self.path.touch(0o600)
        with self._explaining():
            self._connection = sqlite3.connect(self.path, timeout=_BUSY_SECONDS, isolation_level=None)
        # If a power cut undid a debit of the ledger, that period could be sent twice, with fresh noise.
        self.run("PRAGMA synchronous = EXTRA")
        # On macOS, a plain fsync leaves the data in the drive's cache.
        self.run("PRAGMA fullfsync = ON")
        self.run("PRAGMA secure_delete = ON")
        with self.transaction():
            version = self.value("PRAGMA user_version")
            refuse_newer({"format_version": version}, len(migrations), self.path)
            for number, statements in enumerate(migrations[version:], version + 1):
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
