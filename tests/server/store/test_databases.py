"""Databases as operators really have them. `.ci/lowest` also runs the tests on an old SQLite."""

import secrets
from contextlib import closing
from pathlib import Path

import pytest

from privsdk_server._store.database import Database

from ..world import Site, record


@pytest.fixture
def in_encoding(cluster):
    def create(encoding):
        name = f"study_{secrets.token_hex(4)}"
        cluster.execute(f"CREATE DATABASE {name} ENCODING {encoding} LOCALE 'C' TEMPLATE template0")
        return f"postgresql://test@/{name}?host={cluster.info.host}"

    return create


def test_postgresql_in_sql_ascii_keeps_any_script(in_encoding, tmp_path, monkeypatch):
    monkeypatch.setenv("PGCLIENTENCODING", "LATIN1")
    with Site(in_encoding("SQL_ASCII"), tmp_path / "w") as site:
        link, made = site.enrol(site.add_study(name="Голос"), "被试-1"), record(task="朗读")
        assert [site.upload(link, made).json()["stored"] for _ in range(2)] == [1, 0]
        assert [(row["pseudonym"], row["task"]) for row in site.export(link.study)] == [("被试-1", "朗读")]


def test_a_narrow_encoding_is_refused_unless_it_holds_a_study_already(in_encoding, privsdk, tmp_path):
    location = in_encoding("LATIN1")
    assert privsdk("admin", "studies", "--database", location).refused("LATIN1", "UTF8")
    dump = Path(__file__).parents[1] / "fixtures/version-1/postgresql.sql"
    with closing(Database(location)) as database, database.write() as connection:
        connection.connection.execute(dump.read_text("utf-8").encode("ascii", "replace"))
    with Site(location, tmp_path / "w") as site:
        link = site.enrol()
        assert [site.upload(link, record(task=task)).status_code for task in ("é", "朗读")] == [200, 503]


def test_a_commit_reaches_the_disk_on_macos_too(sqlite_site):
    with sqlite_site.database.read() as connection:
        assert connection.exec_driver_sql("PRAGMA fullfsync").scalar() == 1


def test_a_sqlite_that_is_too_old_is_named(privsdk, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 22, 0))
    monkeypatch.setattr("sqlite3.sqlite_version", "3.22.0")
    assert privsdk("admin", "studies").refused("3.24", "3.22.0")
