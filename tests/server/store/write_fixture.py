"""Writes the newest version's fixture from the one before: `pytest tests/server/store/write_fixture.py`.

Never run it for a version that has been released. It is no test, so an ordinary run does not collect it.
"""

import json
import re
import shutil
import subprocess
from pathlib import Path

from privsdk_server._store import backups
from privsdk_server._store.database import open_database
from privsdk_server._store.schema import session_records
from privsdk_server._store.withdrawals import Withdrawals
from privsdk_server._studies.days import today
from privsdk_server._studies.tasks import parse_tasks

from ..world import Site, session
from .test_migrations import VERSIONS

FIXTURES = Path(__file__).parents[1] / "fixtures"


def before_the_snapshot(site, expected):
    """Use each table and column that is new, and add to `expected` what must then be seen."""
    study = site.add_study(
        name="Weekly", level="change", tasks=parse_tasks([{"kind": "vowel", "every_days": 7}])
    )
    link = site.enrol(study)
    site.backdate(link, enrolled_at=100)
    steps = [{"jitter": 6, "shimmer": 6} if week >= 6 else None for week in range(12)]
    site.upload(
        link, *(session(today() - 90 + 7 * n, task="vowel", step=step) for n, step in enumerate(steps))
    )
    rows = [
        {key: row[key] for key in ("pseudonym", "date", "lasting_measures")} for row in site.export(study.id)
    ]
    assert rows[-1]["lasting_measures"] and any(row.likeness for row in site.rows(session_records))
    expected["exports"][study.id] = rows
    leaving = site.enrol(study, "P002")
    site.upload(leaving, session(today(), task="vowel"))
    expected["uploads"][leaving.token] = 410

    def after_the_snapshot():
        """Only the folder will know of this."""
        site.withdraw(leaving).raise_for_status()

    return after_the_snapshot


def test_write_the_fixture(new_location, cluster, tmp_path):
    old = shutil.copytree(FIXTURES / f"version-{VERSIONS[1]}", tmp_path / "old")
    new, expected = FIXTURES / f"version-{VERSIONS[0]}", json.loads((old / "expected.json").read_bytes())
    shutil.rmtree(new, ignore_errors=True)
    new.mkdir()
    location = new_location("postgresql")
    with Site(str(old / "sqlite.db"), old / "withdrawals") as site:
        Withdrawals(site.database, site.withdrawals).replay()
        after_the_snapshot = before_the_snapshot(site, expected)
        backups._write_file(site.database, new / "sqlite.db")
        with open_database(location) as database:
            backups._copy(site.database, database)
        after_the_snapshot()
    shutil.copytree(old / "withdrawals", new / "withdrawals")
    (new / "expected.json").write_text(json.dumps(expected, indent=1, ensure_ascii=False) + "\n", "utf-8")

    schema = re.search("//(.+)@", location)[1]
    command = ["pg_dump", "--inserts", "--no-owner", "--no-privileges", "--schema", schema, location]
    dump = subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout
    dump = re.sub(r"^(--|SET |SELECT pg_catalog|CREATE SCHEMA|\\(un)?restrict|$).*\n", "", dump, flags=re.M)
    (new / "postgresql.sql").write_text(dump.replace(f"{schema}.", ""), "utf-8")
