import gc
import io
import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

from privsdk._commands.main import main
from privsdk_server._store import database
from privsdk_server._store.database import open_database

from .world import Result, Site, stop, wait_until


@pytest.fixture(autouse=True)
def _without_waiting_for_the_disk(monkeypatch):
    """As PostgreSQL's -F below. Only a power cut could tell, and servers in other processes still wait."""
    set_up = database._set_up_sqlite

    def set_up_quickly(connection, journal):
        set_up(connection, journal)
        assert connection.execute("PRAGMA synchronous").fetchone() == (2,)
        connection.execute("PRAGMA synchronous=OFF")

    monkeypatch.setattr(database, "_set_up_sqlite", set_up_quickly)


@pytest.fixture(autouse=True)
def _collecting_garbage_seldom():
    """Each test builds an application, and Python's usual pace would spend a tenth of the time on it."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000, 2, 10)
    yield
    gc.set_threshold(*usual)


@pytest.fixture(scope="session")
def cluster(require):
    """A PostgreSQL cluster of this run's own, reached through a socket in its folder."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    initdb = shutil.which("initdb", path=os.pathsep.join([*map(str, debian), os.environ["PATH"]]))
    require(initdb, "PostgreSQL")
    # PostgreSQL refuses to run as root, and other users cannot enter pytest's folders.
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:
            options["user"] = "nobody"
            shutil.chown(folder, "nobody")
        subprocess.run(
            [initdb, "data", "-U", "test", "-A", "trust", "-N", "-E", "UTF8"], check=True, **options
        )
        postgres = Path(initdb).resolve().with_name("postgres")
        process = subprocess.Popen([postgres, "-D", "data", "-k", folder, "-h", "", "-F"], **options)
        try:
            connection = wait_until(
                lambda: psycopg.connect(host=folder, user="test", dbname="postgres", autocommit=True),
                psycopg.OperationalError,
            )
            with connection:
                yield connection
        finally:
            stop(process)


@pytest.fixture(params=["sqlite", "postgresql"])
def engine(request):
    return request.param


@pytest.fixture
def new_location(request, tmp_path):
    """Return the location of a database that nothing has used."""

    def create(engine):
        name = f"study_{secrets.token_hex(4)}"
        if engine == "sqlite":
            return str(tmp_path / f"{name}.db")
        cluster = request.getfixturevalue("cluster")
        # A role sees only the schema of its name, which costs far less than a database.
        cluster.execute(f"CREATE ROLE {name} LOGIN; CREATE SCHEMA AUTHORIZATION {name}")
        return f"postgresql://{name}@/postgres?host={cluster.info.host}"

    return create


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    """An empty SQLite database. Copying it is much quicker than migrating."""
    path = tmp_path_factory.mktemp("migrated") / "empty.db"
    with open_database(str(path), create=True):
        return path


@pytest.fixture
def site(engine, new_location, migrated, tmp_path):
    location = new_location(engine)
    if engine == "sqlite":
        shutil.copy(migrated, location)
    with Site(location, tmp_path / "withdrawals") as site:
        yield site


@pytest.fixture
def sqlite_site(new_location, migrated, tmp_path):
    """For what does not depend on the database."""
    with Site(shutil.copy(migrated, new_location("sqlite")), tmp_path / "withdrawals") as site:
        yield site


@pytest.fixture
def admin(privsdk, sqlite_site):
    return lambda *arguments, **options: privsdk(
        "admin", *arguments, "--database", sqlite_site.location, **options
    )


@pytest.fixture
def privsdk(capfd, tmp_path, monkeypatch):
    """Run the command in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(stdin))
        capfd.readouterr()
        with pytest.raises(SystemExit) as exit:
            main([str(argument) for argument in arguments])
        return Result(exit.value.code, *capfd.readouterr())

    return run
