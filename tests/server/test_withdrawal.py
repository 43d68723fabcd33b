import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from privsdk_server import _ingest
from privsdk_server._schema import metadata, participants, records
from privsdk_server._withdrawals import Withdrawals

from .world import Site, record


def everything(site):
    return str([site.rows(table) for table in metadata.sorted_tables])


def test_withdrawal_deletes_the_participants_data_and_nobody_elses(site):
    study = site.add_study()
    leaver, stayer = site.enrol(study, "P-leaver"), site.enrol(study, "P-stayer")
    gone, kept = record(task="leaver's task"), record()
    site.upload(leaver, gone)
    site.upload(stayer, kept)
    assert "leaver" in everything(site)
    assert site.withdraw(leaver).status_code == site.withdraw(leaver).status_code == 204
    assert "leaver" not in everything(site)
    assert site.stored_ids() == [kept["id"]]
    answer = site.upload(leaver, gone)
    assert (answer.status_code, answer.json()["error"]) == (410, "withdrawn")
    assert site.upload(site.enrol(study, "P-leaver")).status_code == 200


def test_sqlite_keeps_no_withdrawn_bytes(sqlite_site):
    def on_disk():
        file = sqlite_site.database.file
        return b"".join(path.read_bytes() for path in file.parent.glob(f"{file.name}*"))

    link = sqlite_site.enrol(pseudonym="P-leaver")
    sqlite_site.upload(link, *(record(task="task of the leaver") for _ in range(100)))
    assert b"P-leaver" in on_disk() and b"of the leaver" in on_disk()
    sqlite_site.withdraw(link)
    assert b"leaver" not in on_disk()


@pytest.mark.parametrize("step", ["_parse_batch", "_insert"])
def test_an_upload_in_flight_leaves_nothing_behind(site, monkeypatch, step):
    link, reached, resume = site.enrol(), threading.Event(), threading.Event()
    original = getattr(_ingest, step)

    def paused(*arguments):
        reached.set()
        resume.wait(120)
        return original(*arguments)

    monkeypatch.setattr(_ingest, step, paused)
    with ThreadPoolExecutor(2) as pool:
        upload = pool.submit(site.upload, link, record())
        assert reached.wait(120)
        withdrawal = pool.submit(site.withdraw, link)
        if step == "_parse_batch":
            withdrawal.result()
        threading.Timer(0.3, resume.set).start()
        assert upload.result().status_code == (410 if step == "_parse_batch" else 200)
        assert withdrawal.result().status_code == 204
    assert site.stored_ids() == []


def test_a_withdrawal_that_cannot_be_remembered_is_not_acknowledged(sqlite_site):
    link = sqlite_site.enrol()
    sqlite_site.withdrawals.write_text("a file in the folder's place")
    assert sqlite_site.withdraw(link).status_code == 503


@pytest.mark.parametrize("target", ["sqlite", "postgresql"])
def test_a_restore_revives_no_withdrawn_data_and_no_revoked_token(site, privsdk, new_location, target):
    study = site.add_study()
    leaver, lost, stayer = (site.enrol(study, name) for name in ("P-leaver", "P-lost", "P-stayer"))
    for link in (leaver, lost, stayer):
        site.upload(link, *(record() for _ in range(60)), record(epsilon=1))
    assert "183 records" in privsdk("admin", "backup", "old.backup", "--database", site.location).out
    backup = Path("old.backup").read_bytes()
    assert b"P-leaver" in backup
    site.withdraw(leaver)
    site.sign_in().post(f"/studies/{study.id}/participants/{lost.participant}/revoke")

    location = new_location(target)
    result = privsdk(
        "admin", "restore", "old.backup", "--withdrawals", site.withdrawals, "--database", location
    )
    assert result.out == "Restored 122 records, and left out 1 participant who withdrew.\n"
    assert Path("old.backup").read_bytes() == backup
    with Site(location, site.withdrawals) as restored:
        assert "P-leaver" not in everything(restored)
        assert sorted(restored.rows(records)) == sorted(site.rows(records))
        assert restored.export(study.id) == site.export(study.id)
        assert [restored.upload(link).status_code for link in (leaver, lost, stayer)] == [410, 401, 200]


def test_backup_and_restore_refuse_what_would_lose_or_revive_data(sqlite_site, privsdk):
    site = sqlite_site
    site.upload(site.enrol(), record())
    Withdrawals(site.database, site.withdrawals).complete_folder()
    privsdk("admin", "backup", "b", "--database", site.location)
    assert privsdk("admin", "backup", "b", "--database", site.location).refused("exists")
    assert privsdk("admin", "backup", "c", "--database", "typo.db").refused("typo.db", "no such database")

    def restore(file="b", folder=site.withdrawals, location="new.db"):
        return privsdk("admin", "restore", file, "--withdrawals", folder, "--database", location)

    assert restore(folder="typo").refused("typo", "--withdrawals")
    assert restore(folder=".").refused("not a server's folder")
    assert restore(location=site.location).refused("in use")
    Path("empty").touch()
    assert restore("empty").refused("empty", "not a backup")
    Path("cut").write_bytes(Path("b").read_bytes()[:20_000])
    assert restore("cut").refused("cut", "malformed")
    (site.withdrawals / "v2-participant-00").touch()
    assert restore().refused("newer release")
    assert not Path("new.db").exists() and len(site.rows(participants)) == 1
