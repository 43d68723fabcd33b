"""Backups. One is a SQLite database whatever its source, so migrations keep old ones readable."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path

import sqlalchemy as sa

from privsdk._core import PrivsdkError, atomic_write, reading, writing
from privsdk_server._store.database import Database, open_database
from privsdk_server._store.schema import (
    metadata,
    rates,
    records,
    researchers,
    session_records,
    sign_ins,
    studies,
    trail,
    withdrawal_folder,
)
from privsdk_server._store.trail import OF_SERVER, SERVER, Actor, note
from privsdk_server._store.withdrawals import Withdrawals

_TABLES = [table for table in metadata.sorted_tables if table not in (rates, sign_ins)]
# Few, since one row can hold a megabyte or a whole model.
_ROWS_AT_ONCE = 100
_SQLITE_HEADER = b"SQLite format 3\0"
_FULL_DISK = "free some space, or choose another disk"


def back_up(database: Database, path: Path, by: Actor = SERVER) -> int:
    """Write one snapshot, while the server runs. Return the number of records."""
    with writing(path):
        if path.exists():
            raise PrivsdkError(f"{path}: exists; give the backup a new name")
    try:
        written = _write_file(database, path)
        _note_everywhere(database, by, "made a backup")
        return written
    finally:
        # While the snapshot was open, SQLite had to keep the rows of anyone who withdrew.
        database.checkpoint()


def restore(path: Path, location: str, folder: Path, by: Actor = SERVER) -> tuple[int, int]:
    """Fill an empty database. Return the numbers of records restored and of participants left out.

    Withdrawals are replayed on a scratch copy, so that withdrawn data never reaches the new database.
    """
    with tempfile.TemporaryDirectory() as scratch_folder, closing(Database(location)) as target:
        scratch = Path(scratch_folder) / "backup"
        _copy_file(path, scratch)
        with open_database(str(scratch), name=str(path), scratch=True) as backup:
            if not _is_intact(backup):
                raise PrivsdkError(f"{path}: is damaged; restore another backup")
            withdrawals = Withdrawals(backup, folder)
            left_out = withdrawals.replay(is_restore=True)
            _note_everywhere(backup, by, "restored a backup")
            withdrawals.adopt(for_database=target)
            if target.file and not target.file.exists():
                return _write_file(backup, target.file), left_out
            with open_database(location, create=True) as database:
                _refuse_used(database)
                restored = _count_records(_copy(backup, database))
                database.checkpoint()
                return restored, left_out


def _note_everywhere(database: Database, by: Actor, action: str) -> None:
    """A backup holds every study's data."""
    with database.write(by) as connection:
        for study in (OF_SERVER, *connection.scalars(sa.select(studies.c.id))):
            note(connection, study, action)


def _copy_file(path: Path, scratch: Path) -> None:
    with reading(path) as source:
        if not source.peek().startswith(_SQLITE_HEADER):
            raise PrivsdkError(f"{path}: is not a backup; give a file that `privsdk admin backup` wrote")
        try:
            with scratch.open("wb") as target:
                shutil.copyfileobj(source, target)
        except OSError as error:
            raise PrivsdkError(
                f"{path}: cannot copy it to {tempfile.gettempdir()} ({error.strerror}); "
                "free some space, or set TMPDIR"
            ) from error


def _write_file(source: Database, path: Path) -> int:
    """Return the number of records. The file gets its name only once it has been read back whole."""
    with atomic_write(path) as temporary:
        try:
            with closing(Database(str(temporary), str(path), scratch=True)) as copy:
                copy.migrate()
                written = _copy(source, copy)
        except sa.exc.DBAPIError as error:
            raise PrivsdkError(f"{path}: cannot write ({error.orig}); {_FULL_DISK}") from error
        with open_database(str(temporary), name=str(path), scratch=True) as copy:
            found = sum((_tally(table, rows) for table, rows in _read(copy)), Counter[str]())
            if found != written or not _is_intact(copy):
                raise PrivsdkError(f"{path}: did not read back as it was written; choose another disk")
        # SQLite would apply the log that a deleted database left under this name.
        for suffix in ("-wal", "-shm", "-journal"):
            Path(f"{path}{suffix}").unlink(missing_ok=True)
    return _count_records(written)


def _count_records(tallies: Counter[str]) -> int:
    return tallies[records.name] + tallies[session_records.name]


def _is_intact(database: Database) -> bool:
    with database.read() as connection:
        return connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar() == "ok"


def _refuse_used(database: Database) -> None:
    with database.read() as connection:
        used = researchers, studies, trail
        if any(connection.execute(table.select().limit(1)).first() for table in used):
            raise PrivsdkError(f"{database.name}: is in use; restore into a new, empty database")


def _read(database: Database) -> Generator[tuple[sa.Table, Sequence[sa.Row]], None, None]:
    with database.naming_errors(), database.read() as connection:
        for table in _TABLES:
            with connection.execute(table.select().execution_options(yield_per=_ROWS_AT_ONCE)) as result:
                for rows in result.partitions():
                    yield table, rows


def _copy(source: Database, target: Database) -> Counter[str]:
    """Return the sum of the tallies."""
    written = Counter[str]()
    with closing(_read(source)) as parts, target.write() as connection:
        connection.execute(withdrawal_folder.delete())
        for table, rows in parts:
            connection.execute(table.insert(), [row._asdict() for row in rows])
            written += _tally(table, rows)
    return written


def _tally(table: sa.Table, rows: Sequence[sa.Row]) -> Counter[str]:
    """Count the rows, and add up their hashes, so that their order does not matter."""
    return Counter({table.name: len(rows), "content": sum(abs(hash(tuple(row))) for row in rows)})
