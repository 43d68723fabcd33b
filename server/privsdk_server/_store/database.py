"""Opening a SQLite file or a PostgreSQL URL, and bringing its tables up to date."""

import logging
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy.dialects import postgresql, sqlite

from privsdk._core import PrivsdkError, writing
from privsdk_server._store import trail
from privsdk_server._store.trail import SERVER, Actor

_MIGRATIONS = Path(__file__).parent / "migrations"
_SCRIPTS = ScriptDirectory(str(_MIGRATIONS))
_START_LOCK = int.from_bytes(b"privsdk")
_BUSY_SECONDS = 30
_CHECKPOINT_RETRY_SECONDS = 0.3
# The first version that has ON CONFLICT.
_OLDEST_SQLITE = 3, 24
# SQL_ASCII stores whatever bytes it is given. The others lack most of the world's letters.
_ENCODINGS = "UTF8", "SQL_ASCII"
_log = logging.getLogger("privsdk")


class Database:
    """Hands out transactions. `location` is a path, a `sqlite:///` URL or a `postgresql://` URL.

    A `scratch` file has one user and is thrown away on a failure, so it gets no log beside it.
    """

    def __init__(self, location: str, name: str | None = None, *, scratch: bool = False) -> None:
        url = _parse(location)
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        without_password = url.set(drivername="postgresql").difference_update_query(["password"])
        self.name = name or str(self.file or without_password)
        self.identity = str(self.file.absolute() if self.file else without_password)
        self.on_entries: Callable[[set[str]], None] = lambda _studies: None
        """Called after a commit, with the studies whose trail it has added to."""
        self._closed = threading.Event()
        self._scrubbing = threading.Lock()
        self._retry: threading.Thread | None = None
        # Parameters hold pseudonyms and records, which must stay out of the log.
        if self.file:
            if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
                raise PrivsdkError(
                    f"{self.name}: needs SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or later, and this "
                    f"Python has {sqlite3.sqlite_version}; install a newer Python"
                )
            options = {"timeout": _BUSY_SECONDS, "isolation_level": None}
            self._engine = sa.create_engine(url, hide_parameters=True, connect_args=options)
            journal = "MEMORY" if scratch else "WAL"
            sa.event.listen(self._engine, "connect", lambda made, _: _set_up_sqlite(made, journal))
        else:
            self._engine = sa.create_engine(
                url, hide_parameters=True, pool_pre_ping=True, client_encoding="utf8"
            )

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        """Turn the driver's failures in the block into one line that names this database."""
        try:
            yield
        except sa.exc.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            raise PrivsdkError(f"{self.name}: cannot use this database ({cause})") from error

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
    def write(self, by: Actor = SERVER) -> Iterator[sa.Connection]:
        """Yield a transaction that commits if the block succeeds, together with what `trail.note` got."""
        acts: list[trail.Act] = []
        with self._engine.begin() as connection:
            if self.file:
                # A transaction that asks for the lock only at its first write fails where it should wait.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            info = connection.info
            info[trail.ACTS] = acts
            try:
                yield connection
            finally:
                info.pop(trail.ACTS, None)
            if acts:
                trail.append(connection, by, acts)
        if acts:
            self.on_entries({act.study_id for act in acts})

    def record(self, by: Actor, study: str, action: str, participant: str = "", detail: str = "") -> None:
        """Add an entry for an act that changes nothing, before the act."""
        with self.write(by) as connection:
            trail.note(connection, study, action, participant, detail)

    @contextmanager
    def erasing(self, by: Actor) -> Iterator[sa.Connection]:
        """Yield a transaction whose deletions `scrub` will finish, after a crash too."""
        with self.write(by) as connection:
            yield connection
            if self.file:
                connection.exec_driver_sql(f"PRAGMA user_version={_unscrubbed(connection) + 1}")

    def lock(self, connection: sa.Connection) -> None:
        """Make servers that start together take turns, until the write transaction ends."""
        if not self.file:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_START_LOCK)))

    def migrate(self) -> None:
        """Create or upgrade the tables, in one transaction."""
        config = Config()
        config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
        known = [script.revision for script in _SCRIPTS.walk_revisions()]
        with self.write() as connection:
            self.lock(connection)
            version = MigrationContext.configure(connection).get_current_revision()
            if version is None and sa.inspect(connection).get_table_names():
                raise PrivsdkError(f"{self.name}: holds another program's tables; give an empty database")
            if version is None and not self.file:
                encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
                if encoding not in _ENCODINGS:
                    raise PrivsdkError(
                        f"{self.name}: has the encoding {encoding}, which cannot hold every name; "
                        "create it with `createdb --encoding UTF8 --template template0`"
                    )
            if version is not None and version not in known:
                raise PrivsdkError(
                    f"{self.name}: has database version {version}, which this release does not know; "
                    "upgrade privsdk"
                )
            if version != _SCRIPTS.get_current_head():
                config.attributes["connection"] = connection
                command.upgrade(config, "head")

    def scrub(self) -> None:
        """Leave nothing that was erased in SQLite's files. What a long read holds back goes when it ends."""
        if not self.file:
            return
        with self._scrubbing:
            try:
                self._vacuum()
            except sa.exc.OperationalError as error:
                # The rows are deleted all the same. The next withdrawal or start tries again.
                _log.error("cannot rewrite %s after a withdrawal: %s", self.name, error.orig)
            if not self.checkpoint() and not self._retry:
                self._retry = threading.Thread(target=self._checkpoint_until_done, daemon=True)
                self._retry.start()

    def checkpoint(self, wait_seconds: float = 1) -> bool:
        """Empty SQLite's write-ahead log into the file, and return whether that worked.

        Writers wait meanwhile, so this gives way to a long read, such as a backup.
        """
        if not self.file:
            return True
        try:
            with self._engine.connect() as connection:
                connection.detach()
                connection.exec_driver_sql(f"PRAGMA busy_timeout={round(wait_seconds * 1000)}")
                is_busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
        except sa.exc.DBAPIError:
            return False
        return not is_busy

    def close(self) -> None:
        self._closed.set()
        if retry := self._retry:
            retry.join()
        self._engine.dispose()

    def _vacuum(self) -> None:
        """`secure_delete` misses the copies that rows leave behind when they move between pages."""
        with self.read() as connection:
            erased = _unscrubbed(connection)
        if erased:
            with self._engine.connect() as connection:
                connection.exec_driver_sql("VACUUM")
            with self.write() as connection:
                if _unscrubbed(connection) == erased:
                    connection.exec_driver_sql("PRAGMA user_version=0")

    def _checkpoint_until_done(self) -> None:
        while not self._closed.wait(_CHECKPOINT_RETRY_SECONDS):
            with self._scrubbing:
                if self.checkpoint(wait_seconds=0.05):
                    self._retry = None
                    return


@contextmanager
def open_database(
    location: str, *, create: bool = False, name: str | None = None, scratch: bool = False
) -> Iterator[Database]:
    """Yield the database at the newest version. Its failures become one line that names it."""
    database = Database(location, name, scratch=scratch)
    if database.file and not database.file.is_file():
        if not create:
            raise PrivsdkError(f"{database.file}: no such database; check the path")
        with writing(database.file):
            database.file.touch(mode=0o600)
    with closing(database), database.naming_errors():
        database.migrate()
        yield database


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


def _set_up_sqlite(connection: sqlite3.Connection, journal: str) -> None:
    # On macOS a plain fsync leaves a commit in the drive's cache.
    durable = "fullfsync=ON", "synchronous=FULL", f"journal_mode={journal}"
    for pragma in (*durable, "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _unscrubbed(connection: sa.Connection) -> int:
    """Return how often something was erased since the file was last rewritten."""
    return connection.exec_driver_sql("PRAGMA user_version").scalar_one()
