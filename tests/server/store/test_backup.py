"""A backup or a restore is whole, or it fails in one line and leaves nothing."""

import os
import resource
import signal
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from privsdk_server._store import backups
from privsdk_server._store.database import Database
from privsdk_server._store.schema import records
from privsdk_server._store.withdrawals import Withdrawals

from ..world import record


@pytest.fixture
def size(sqlite_site, admin):
    """Of `whole`, a backup of 300 records. The folder `out` is empty."""
    sqlite_site.upload(sqlite_site.enrol(), *(record() for _ in range(300)))
    Withdrawals(sqlite_site.database, sqlite_site.withdrawals).adopt()
    assert admin("backup", "whole").status == 0
    Path("out").mkdir()
    return Path("whole").stat().st_size


@contextmanager
def room_for(size):
    """Stands in for a full disk: no file grows beyond `size`."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(size), before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def written():
    return sorted(path.name for path in Path("out").iterdir())


def records_in(file):
    with closing(sqlite3.connect(file)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return connection.execute("SELECT count(*) FROM records").fetchone()[0]


def test_a_backup_needs_its_own_size_and_no_more(size, admin, monkeypatch):
    for share in (0.01, 0.5, 0.99):
        with room_for(size * share):
            assert admin("backup", "out/b").refused("out/b", "cannot write")
        assert written() == []
    tally, taken = backups._tally, []

    def measure(*arguments):
        taken.append((len(written()), sum(path.stat().st_size for path in Path("out").iterdir())))
        return tally(*arguments)

    monkeypatch.setattr(backups, "_tally", measure)
    assert admin("backup", "out/b").status == 0
    assert max(taken) == (1, size) and written() == ["b"] and records_in("out/b") == 300


@pytest.mark.parametrize("damage", ["DELETE FROM records WHERE rowid = 7", "UPDATE records SET score = 2"])
def test_a_backup_is_read_back(size, admin, monkeypatch, damage):
    copy = backups._copy

    def faulty(source, target):
        tally = copy(source, target)
        with target.write() as connection:
            connection.exec_driver_sql(damage)
        return tally

    monkeypatch.setattr(backups, "_copy", faulty)
    assert admin("backup", "out/b").refused("out/b", "read back") and written() == []


def test_a_backup_that_is_stopped_leaves_nothing(size, admin, monkeypatch):
    # Ray, in an earlier test, leaves a handler of its own.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def stop(*_):
        assert written() and signal.getsignal(signal.SIGTERM) != signal.SIG_DFL
        os.kill(os.getpid(), signal.SIGTERM)

    monkeypatch.setattr(backups, "_tally", stop)
    assert admin("backup", "out/b").status == 128 + signal.SIGTERM and written() == []


def test_a_restore_without_room_leaves_nothing(size, privsdk, sqlite_site, monkeypatch):
    def restore():
        return privsdk(
            "admin", "restore", "whole", "--withdrawals", sqlite_site.withdrawals, "--database", "out/new.db"
        )

    with room_for(size / 2):
        assert restore().refused("TMPDIR") and written() == []
    write_file = backups._write_file
    with monkeypatch.context() as patch:
        patch.setattr(backups, "_write_file", room_for(size / 2)(write_file))
        assert restore().refused("out/new.db", "cannot write") and written() == []
    assert restore().status == 0 and written() == ["new.db"] and records_in("out/new.db") == 300


def test_a_restore_ignores_the_log_of_a_deleted_database(size, privsdk, sqlite_site):
    with closing(Database("whole")) as database:
        with database.write() as connection:
            connection.execute(records.delete())
        Path("out/new.db-wal").write_bytes(Path("whole-wal").read_bytes())
    privsdk("admin", "backup", "again", "--database", sqlite_site.location)
    privsdk("admin", "restore", "again", "--withdrawals", sqlite_site.withdrawals, "--database", "out/new.db")
    assert records_in("out/new.db") == 300
