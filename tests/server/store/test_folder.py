"""A database is served and restored only with its own folder of withdrawals."""

import os
import shutil
from pathlib import Path

import pytest

from privsdk_server._commands.serving import _OPTIONS_VARIABLE
from privsdk_server._web.app import Options

from ..world import Site, free_port, record

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "version-1"


@pytest.fixture
def serve(privsdk, monkeypatch):
    """Do all that `privsdk serve` does before it listens. The result has the `folder` that it took."""
    monkeypatch.setattr("uvicorn.run", lambda *_, **__: None)

    def start(location, *flags):
        monkeypatch.setenv(_OPTIONS_VARIABLE, "")
        result = privsdk("serve", "--port", free_port(), "--database", location, *flags)
        options = os.environ[_OPTIONS_VARIABLE]
        result.folder = options and Options.model_validate_json(options).withdrawals.absolute()
        return result

    return start


@pytest.fixture
def leaver(sqlite_site, serve, admin):
    """Withdrew after `copy.db` and `backup` were made."""
    link = sqlite_site.enrol()
    assert serve(sqlite_site.location, "--withdrawals", sqlite_site.withdrawals).status == 0
    sqlite_site.upload(link, record())
    assert admin("backup", "backup").status == 0
    shutil.copy("backup", "copy.db")
    assert sqlite_site.withdraw(link).status_code == 204
    return link


def restore(privsdk, folder, file="backup"):
    return privsdk("admin", "restore", file, "--withdrawals", folder, "--database", "restored.db")


def test_every_wrong_folder_is_refused_and_left_as_it_was(leaver, serve, privsdk, sqlite_site):
    Path("empty").mkdir()
    Path("file").touch()
    assert serve("another.db", "--withdrawals", "anothers").status == 0
    before = sorted(Path().rglob("*"))
    for folder in ("typo", "unmounted/disk", "empty", "file", "anothers", "x" * 300):
        assert serve("copy.db", "--withdrawals", folder).refused(folder, str(sqlite_site.withdrawals))
        assert restore(privsdk, folder).refused(folder, "--withdrawals")
    assert serve("copy.db").refused("copy.db.withdrawals", str(sqlite_site.withdrawals))
    assert sorted(Path().rglob("*")) == before
    assert "had withdrawn: 1" in serve("copy.db", "--withdrawals", sqlite_site.withdrawals).out


def test_the_folder_is_remembered_and_may_move(site, serve, tmp_path, monkeypatch):
    assert serve(site.location, "--withdrawals", "new/folder").status == 0
    Path("new/folder").rename("moved")
    assert serve(site.location).refused("new/folder")
    assert serve(site.location, "--withdrawals", "moved").status == 0
    monkeypatch.chdir("new")
    assert serve(site.location).folder == tmp_path / "moved"


def test_a_database_moves_with_its_default_folder(serve):
    Path("old").mkdir()
    assert serve("old/study.db").status == 0
    shutil.copytree("old", "new")
    assert serve("new/study.db").folder == Path("new/study.db.withdrawals").absolute()


def test_a_restored_database_keeps_the_folder_of_the_restore(leaver, serve, privsdk, sqlite_site):
    assert restore(privsdk, sqlite_site.withdrawals).status == 0
    assert serve("restored.db").folder == sqlite_site.withdrawals


def test_a_folder_that_vanishes_is_not_made_again_unasked(leaver, serve, admin, sqlite_site):
    second = sqlite_site.enrol()
    shutil.rmtree(sqlite_site.withdrawals)
    assert sqlite_site.withdraw(second).status_code == 503
    assert serve(sqlite_site.location).refused("new-withdrawals")
    assert not sqlite_site.withdrawals.exists()
    assert admin("new-withdrawals", "replacement").status == 0
    assert serve("copy.db", "--withdrawals", "replacement").status == 0
    with Site("copy.db", Path("replacement")) as copy:
        assert copy.upload(leaver).status_code == 410


def test_version_1_is_guarded_too(serve, privsdk):
    shutil.copytree(VERSION_1, "v1")
    for name in ("backup", "copy.db", "alone.db"):
        shutil.copy("v1/sqlite.db", name)
    assert serve("fresh.db", "--withdrawals", "anothers").status == 0
    for folder in ("typo", "anothers"):
        assert serve("copy.db", "--withdrawals", folder).refused(folder, "--withdrawals")
        assert restore(privsdk, folder).refused(folder, "--withdrawals")
    for database in ("v1/sqlite.db", "copy.db"):
        assert "had withdrawn: 1" in serve(database, "--withdrawals", "v1/withdrawals").out
    assert "left out 1" in restore(privsdk, "v1/withdrawals").out
    alone = serve("alone.db")
    assert alone.status == 0 and "if it is a copy" in alone.err
