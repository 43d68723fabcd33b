"""Each `fixtures/version-N` holds a database of that version, and withdrawals that came after it."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from privsdk._core.errors import PrivsdkError
from privsdk_server._store.backups import restore
from privsdk_server._store.database import _MIGRATIONS, Database, open_database
from privsdk_server._store.schema import members, metadata, participants, trail
from privsdk_server._store.withdrawals import Withdrawals

from ..world import Site

VERSIONS = [script.revision for script in ScriptDirectory(str(_MIGRATIONS)).walk_revisions()]


@pytest.mark.parametrize("way", ["in place", "as a backup"])
@pytest.mark.parametrize("version", VERSIONS)
def test_every_version_opens_whole(version, way, engine, new_location, tmp_path):
    fixture = shutil.copytree(
        Path(__file__).parents[1] / "fixtures" / f"version-{version}", tmp_path / "fixture"
    )
    location = new_location(engine)
    if way == "as a backup":
        restore(fixture / "sqlite.db", location, fixture / "withdrawals")
    elif engine == "sqlite":
        shutil.copy(fixture / "sqlite.db", location)
    else:
        with closing(Database(location)) as database, database.write() as connection:
            connection.connection.execute((fixture / "postgresql.sql").read_text("utf-8"))

    expected = json.loads((fixture / "expected.json").read_text("utf-8"))
    with Site(location, fixture / "withdrawals") as site:
        assert Withdrawals(site.database, site.withdrawals).replay() == (way == "in place")
        with site.database.read() as connection:
            assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        alice = site.sign_in()
        assert {row.role for row in site.rows(members) if version < "5"} <= {"owner"}
        for study, rows in expected["exports"].items():
            assert [{key: row[key] for key in rows[0]} for row in site.export(study)] == rows
            assert alice.get(f"/studies/{study}").status_code == 200
            assert "has been altered" not in alice.get(f"/studies/{study}/trail").raise_for_status().text
        with pytest.raises(sa.exc.DBAPIError, match="append-only"), site.database.write() as connection:
            connection.execute(trail.delete())
        for path, texts in expected.get("pages", {}).items():
            page = alice.get(path).text
            assert [text for text in texts if text not in page] == []
        for study, pseudonym in expected.get("withdrawn", {}).items():
            assert (
                "has withdrawn"
                in alice.post(f"/studies/{study}/participants", data={"pseudonyms": pseudonym}).text
            )
        assert not any(row.pending for row in site.rows(participants))
        for token, status in expected["uploads"].items():
            headers = {"Authorization": f"Bearer {token}"}
            assert site.http.post("/v1/records", json={"records": []}, headers=headers).status_code == status


def test_a_newer_database_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "new.db")) as connection:
        connection.executescript("CREATE TABLE alembic_version AS SELECT '999' AS version_num")
    with (
        pytest.raises(PrivsdkError, match=r"version 999.*upgrade privsdk"),
        open_database(str(tmp_path / "new.db")),
    ):
        pass
