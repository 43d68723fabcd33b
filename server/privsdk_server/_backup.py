"""Backups. One is a SQLite database whatever its source, so migrations keep old ones readable."""

import shutil
import tempfile
from pathlib import Path

import sqlalchemy as sa

from privsdk._core.errors import PrivsdkError
from privsdk._core.files import atomic_write, reading
from privsdk_server._database import Database, open_database
from privsdk_server._schema import metadata, rates, records, researchers, sessions, studies
from privsdk_server._withdrawals import Withdrawals

_TABLES = [table for table in metadata.sorted_tables if table not in (rates, sessions)]
# A record may have megabytes.
_ROWS_AT_ONCE = 100
_SQLITE_HEADER = b"SQLite format 3\0"


def back_up(database: Database, path: Path) -> int:
    """Write one snapshot, while the server runs. Return the number of records."""
    if path.exists():
        raise PrivsdkError(f"{path}: exists; give the backup a new name")
    with atomic_write(path) as temporary:
        temporary.chmod(0o600)
        with open_database(str(temporary), name=str(path)) as backup:
            return _copy(database, backup)


def restore(path: Path, location: str, withdrawals: Path) -> tuple[int, int]:
    """Fill an empty database. Return the numbers of records restored and of participants left out.

    Withdrawals are replayed on a scratch copy, so that withdrawn data never reaches the new database.
    """
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder) / "backup"
        with reading(path) as source, scratch.open("wb") as target:
            if not source.peek().startswith(_SQLITE_HEADER):
                raise PrivsdkError(f"{path}: is not a backup; give a file that `privsdk admin backup` wrote")
            shutil.copyfileobj(source, target)
        with open_database(str(scratch), name=str(path)) as backup:
            with backup.read() as connection:
                if connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar() != "ok":
                    raise PrivsdkError(f"{path}: is damaged; restore another backup")
            left_out = Withdrawals(backup, withdrawals).replay()
            with open_database(location, create=True) as database:
                _refuse_used(database)
                return _copy(backup, database), left_out


def _refuse_used(database: Database) -> None:
    with database.read() as connection:
        if any(connection.execute(table.select().limit(1)).first() for table in (researchers, studies)):
            raise PrivsdkError(f"{database.name}: is in use; restore into a new, empty database")


def _copy(source: Database, target: Database) -> int:
    with source.read() as reader, target.write() as writer:
        for table in _TABLES:
            rows = reader.execute(table.select().execution_options(yield_per=_ROWS_AT_ONCE))
            for some in rows.mappings().partitions():
                writer.execute(table.insert(), [dict(row) for row in some])
        return writer.execute(sa.select(sa.func.count()).select_from(records)).scalar_one()
