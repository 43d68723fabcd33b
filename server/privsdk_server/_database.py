"""Opening a SQLite file or a PostgreSQL URL, and bringing its tables up to date."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy.dialects import postgresql, sqlite

from privsdk._core.errors import PrivsdkError
from privsdk._core.files import writing

_MIGRATIONS = Path(__file__).parent / "_migrations"
_MIGRATION_LOCK = int.from_bytes(b"privsdk")
_BUSY_SECONDS = 30


class Database:
    """Hands out transactions. `location` is a path, a `sqlite:///` URL or a `postgresql://` URL."""

    def __init__(self, location: str, name: str | None = None) -> None:
        url = _parse(location)
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        without_password = url.set(drivername="postgresql").difference_update_query(["password"])
        self.name = name or str(self.file or without_password)
        # Parameters hold pseudonyms and records, which must stay out of the log.
        if self.file:
            options = {"timeout": _BUSY_SECONDS, "isolation_level": None}
            self._engine = sa.create_engine(url, hide_parameters=True, connect_args=options)
            sa.event.listen(self._engine, "connect", _set_up_sqlite)
        else:
            self._engine = sa.create_engine(url, hide_parameters=True, pool_pre_ping=True)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """Yield a transaction that sees one snapshot."""
        with self._engine.connect() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """Yield a transaction that commits if the block succeeds."""
        with self._engine.begin() as connection:
            if self.file:
                # A transaction that asks for the lock only at its first write fails where it should wait.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def migrate(self) -> None:
        """Create or upgrade the tables, in one transaction. Servers that start together take turns."""
        config = Config()
        config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        with self.write() as connection:
            if not self.file:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            version = MigrationContext.configure(connection).get_current_revision()
            if version is None and sa.inspect(connection).get_table_names():
                raise PrivsdkError(f"{self.name}: holds another program's tables; give an empty database")
            if version is not None and version not in known:
                raise PrivsdkError(
                    f"{self.name}: has database version {version}, which this release does not know; "
                    "upgrade privsdk"
                )
            config.attributes["connection"] = connection
            command.upgrade(config, "head")

    def checkpoint(self) -> None:
        """Empty SQLite's write-ahead log into the file, so that no deleted row lingers in either.

        Writers wait meanwhile, so this gives way to a long read, such as a backup.
        """
        if self.file:
            with self._engine.connect() as connection:
                connection.detach()
                connection.exec_driver_sql("PRAGMA busy_timeout=2000")
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._engine.dispose()


@contextmanager
def open_database(location: str, *, create: bool = False, name: str | None = None) -> Iterator[Database]:
    """Yield the database at the newest version. Its failures become one line that names it."""
    database = Database(location, name)
    if database.file and not database.file.is_file():
        if not create:
            raise PrivsdkError(f"{database.file}: no such database; check the path")
        with writing(database.file):
            database.file.touch(mode=0o600)
    try:
        database.migrate()
        yield database
    except sa.exc.DBAPIError as error:
        cause = str(error.orig).partition("\n")[0]
        raise PrivsdkError(f"{database.name}: cannot use this database ({cause})") from error
    finally:
        database.close()


def upsert(connection: sa.Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """Return an INSERT that takes an ON CONFLICT clause."""
    return (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)


def _parse(location: str) -> sa.URL:
    refusal = PrivsdkError("--database: give a file's path, or a URL that starts with postgresql://")
    try:
        url = sa.make_url(location) if "://" in location else sa.URL.create("sqlite", database=location)
    except (sa.exc.ArgumentError, ValueError) as error:
        raise refusal from error
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername != "sqlite" or url.database in (None, "", ":memory:"):
        raise refusal
    return url


def _set_up_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
