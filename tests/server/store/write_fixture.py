"""Writes the newest version's fixture from the one before: `pytest tests/server/store/write_fixture.py`.

Never run it for a version that has been released. It is no test, so an ordinary run does not collect it.
"""

import json
import re
import shutil
import subprocess
from pathlib import Path
from unittest.mock import patch

from privsdk_server._store import backups
from privsdk_server._store.database import open_database
from privsdk_server._studies.days import today
from privsdk_server._studies.models import newest_measures

from ..world import Site, bearer, links_in, session
from .test_migrations import VERSIONS

FIXTURES = Path(__file__).parents[1] / "fixtures"
STUDY = "cb353ae86be599ad4015e6e23b32af38"


def before_the_snapshot(site, expected):
    """Use each table and column that is new, and add to `expected` what must then be seen."""
    alice, here = site.sign_in(), f"/studies/{STUDY}"
    for name in ("carol", "dave"):
        site.add_researcher(name)
        access = {"name": name, "role": "coordinator", "site": "North", "blinded": "on"}
        alice.post(f"{here}/team", data=access)
    alice.post(f"{here}/consent", data={"consent": "2027-01", "form": "I agree. Grüße.", "current": "on"})
    name = re.search("<title>(.+) · privsdk", alice.get(here).text)[1]
    alice.post(f"{here}/deletion-date", data={"delete_on": "2998-01-01", "confirmation": name})
    early, late = links_in(alice.post(f"{here}/participants", data={"pseudonyms": "S01\nS02"}))
    site.http.post("/v1/consent", json={"version": "2027-01", "with_text": True}, headers=bearer(early))
    site.http.post("/v1/stop", headers=bearer(early))
    expected["uploads"] |= {early.token: 403, late.token: 403}
    expected["pages"] |= {
        f"{here}/consent": ["I agree. Grüße.", "1 participant agreed"],
        f"{here}/team": ["carol", "coordinator at North, blinded"],
        f"{here}/trail": ["added a consent form", "2999-01-01; was 2998-01-01", "dave; repeated"],
    }
    expected["pages"][f"{here}/settings"].append("1 Jan 2999")

    move_and_redo(site, alice, late, expected)
    add_endpoint_and_score(site, alice, late, expected)

    def after_the_snapshot():
        """Only the folder will know of these."""
        site.http.post("/v1/stop", headers=bearer(late))
        alice.post(f"{here}/team/remove", data={"name": "dave"})
        alice.post(f"{here}/deletion-date", data={"delete_on": "2999-01-01", "confirmation": name})

    return after_the_snapshot


def move_and_redo(site, alice, link, expected):
    """The newer measures get a made-up hash, since a fixture must outlive their weights."""
    card = newest_measures().model_copy(update={"hash": "0" * 64})
    with patch("privsdk_server._studies.moves.newest_measures", lambda: card):
        alice.post(f"/studies/{STUDY}/move", data={"measures": card.id})
    fields = {"level": "measures", "measures": [1.0] * len(card.names), "format_version": 3}
    tries = [session(today(), order=order, card=card, **fields) for order in range(2)]
    site.upload(link, tries[0], tries[1] | {"redo": True}).raise_for_status()
    rows, kept = site.export(STUDY), expected["exports"][STUDY]
    added = [row for row in rows if row["pseudonym"] == "S02"]
    assert [row["status"] for row in added] == ["replaced", "compared"]
    kept += [{key: row[key] for key in kept[0]} for row in added]
    kept.sort(key=lambda row: row["pseudonym"])
    expected["pages"][f"/studies/{STUDY}/settings"].append("It began on measures-1")


def add_endpoint_and_score(site, alice, link, expected):
    here, card = f"/studies/{STUDY}", newest_measures()
    alice.post(f"{here}/consent", data={"consent": "2027-02", "form": "I agree to an endpoint."})
    design = {"consent": "2027-02", "endpoint-1": "speech_rate", "false_flags": "0.03"}
    assert alice.post(f"{here}/settings", data=design).status_code == 303
    fields = {"level": "measures", "measures": [1.0] * len(card.names), "baseline": "e" * 32}
    newer = {"format_version": 3, "model_hash": "0" * 64, "endpoints": {"speech_rate_percent": -4.25}}
    site.upload(link, session(20_801, **fields) | newer).raise_for_status()
    table = {"table": ("scores.csv", "pseudonym,date,gose\nS02,2026-12-14,5\n")}
    assert alice.post(f"{here}/scores", files=table).status_code == 200
    keys = [*expected["exports"][STUDY][0], "speech_rate_percent", "score_gose"]
    expected["exports"][STUDY] = [{key: row[key] for key in keys} for row in site.export(STUDY)]
    expected["pages"] |= {f"{here}/scores": ["gose", "1 value of 1 participant"], here: ["at most 3% of"]}


def test_write_the_fixture(new_location, cluster, tmp_path):
    old = shutil.copytree(FIXTURES / f"version-{VERSIONS[1]}", tmp_path / "old")
    new, expected = FIXTURES / f"version-{VERSIONS[0]}", json.loads((old / "expected.json").read_bytes())
    shutil.rmtree(new, ignore_errors=True)
    new.mkdir()
    location = new_location("postgresql")
    with Site(str(old / "sqlite.db"), old / "withdrawals") as site:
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
