import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

from privsdk_server._api import ingest
from privsdk_server._store import backups
from privsdk_server._store.database import Database, open_database
from privsdk_server._store.schema import metadata, models, participants, records, trail
from privsdk_server._store.withdrawals import Withdrawals

from ..world import Site, confirm, links_in, on_disk, record, send_table, session, wait_until


def everything(site, but=None):
    return str([site.rows(table) for table in metadata.sorted_tables if table is not but])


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


def change_study_with(site, *names):
    """Everyone has a session, an arm, a site, a covariate and a note that hold their name."""
    alice, study = site.sign_in(), site.add_study(level="change", name=f"Study of {names[0]}")
    table = "pseudonym,arm,site,age\n" + "".join(f"{n}-1,{n}-arm,{n}-site,{n}-age\n" for n in names)
    links = links_in(confirm(alice, send_table(alice, study.id, table), "age"))
    for name, link in zip(names, links, strict=True):
        site.upload(link, session(20_000, task=f"{name}-task"), state="paused").raise_for_status()
        site.agree(link).raise_for_status()
        alice.post(
            f"/studies/{study.id}/participants/{link.participant}/notes", data={"note": f"{name}-note"}
        )
    assert all(f"{names[-1]}-{what}" in everything(site) for what in ("arm", "site", "age", "task", "note"))
    return links


def test_withdrawal_deletes_sessions_groups_and_notes(site):
    stayer, leaver = change_study_with(site, "stayer", "leaver")
    path = f"/studies/{leaver.study}/participants/{leaver.participant}/withdraw"
    for _ in range(2):
        page = site.sign_in().post(path, data={"confirmation": "leaver-1"}, follow_redirects=True)
        assert page.status_code == 200 and "their data is deleted" in page.text
    assert "leaver" not in everything(site) and everything(site).count("paused") == 1
    assert site.person(stayer).notes and len(site.export(stayer.study)) == 1
    if site.database.file:
        assert_no_trace(site.database.file)


def test_a_deleted_study_leaves_nothing_and_no_restore_revives_it(site, privsdk):
    (leaver,), (stayer,) = change_study_with(site, "leaver"), change_study_with(site, "stayer")
    assert "2 records" in privsdk("admin", "backup", "old", "--database", site.location).out
    command = "admin", "delete-study", leaver.study, "--database", site.location
    assert privsdk(*command, "--name", "another").refused("nothing was deleted")
    assert privsdk(*command, "--name", "Study of leaver", "--withdrawals", "typo").refused("typo")
    Withdrawals(site.database, site.withdrawals).adopt()
    assert privsdk(*command, "--name", "Study of leaver").status == 0
    privsdk("admin", "restore", "old", "--withdrawals", site.withdrawals, "--database", "restored.db")
    with Site("restored.db", site.withdrawals) as restored:
        for one in (site, restored):
            assert "leaver" not in everything(one)
            assert not any(key in everything(one, but=trail) for key in (leaver.study, leaver.participant))
            assert [one.upload(link).status_code for link in (leaver, stayer)] == [401, 200]
            assert len(one.rows(models)) == 1 and one.person(stayer).notes


def leaver_of(site):
    link = site.enrol(pseudonym="P-leaver")
    site.upload(link, *(record(task="task of the leaver") for _ in range(100)))
    return link


def assert_no_trace(file):
    assert b"leaver" not in on_disk(file)


def test_sqlite_keeps_no_withdrawn_bytes(sqlite_site):
    link, file = leaver_of(sqlite_site), sqlite_site.database.file
    assert b"P-leaver" in on_disk(file) and b"of the leaver" in on_disk(file)
    sqlite_site.withdraw(link)
    assert_no_trace(file)


def test_sqlite_keeps_no_copy_of_a_row_that_moved(sqlite_site):
    """`secure_delete` alone leaves such copies in the unused middle of a page. This plants one."""
    link, file = leaver_of(sqlite_site), sqlite_site.database.file
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        connection.execute("PRAGMA secure_delete=OFF")
        connection.execute("UPDATE records SET content = content || ?", [" " * 500])
    sqlite_site.withdraw(link)
    assert_no_trace(file)


def test_what_a_long_read_holds_back_goes_when_it_ends(sqlite_site):
    link, file = leaver_of(sqlite_site), sqlite_site.database.file
    with sqlite_site.database.read() as reader:
        reader.execute(records.select()).all()
        assert sqlite_site.withdraw(link).status_code == 204
        assert b"leaver" in on_disk(file)
        assert sqlite_site.upload(sqlite_site.enrol(), record()).status_code == 200
    wait_until(lambda: assert_no_trace(file), AssertionError)


def test_a_withdrawal_during_a_backup_is_gone_when_the_backup_ends(sqlite_site, admin, monkeypatch):
    link, tally = leaver_of(sqlite_site), backups._tally

    def withdraw_meanwhile(*arguments):
        assert sqlite_site.withdraw(link).status_code == 204
        return tally(*arguments)

    monkeypatch.setattr(backups, "_tally", withdraw_meanwhile)
    monkeypatch.setattr(Database, "_checkpoint_until_done", lambda _: None)
    assert "100 records" in admin("backup", "b").out
    assert_no_trace(sqlite_site.database.file)


def test_a_start_finishes_what_a_crash_left(sqlite_site, monkeypatch):
    link, file = leaver_of(sqlite_site), sqlite_site.database.file
    with monkeypatch.context() as crash:
        crash.setattr(Database, "scrub", lambda _: None)
        sqlite_site.withdraw(link)
    assert b"leaver" in on_disk(file)
    with Site(sqlite_site.location, sqlite_site.withdrawals) as restarted:
        restarted.http.get("/join")
        wait_until(lambda: assert_no_trace(file), AssertionError)


def statistics(database):
    with database.write() as connection:
        query = "SELECT * FROM pg_stats WHERE schemaname = current_user"
        return str(connection.exec_driver_sql(query).all())


def analyze(database):
    with database.write() as connection:
        for table in sa.inspect(connection).get_table_names():
            connection.exec_driver_sql(f"ANALYZE {table}")


@pytest.mark.parametrize("engine", ["postgresql"])
def test_postgresql_gathers_no_statistics_of_people(site):
    leaver_of(site), change_study_with(site, "stayer", "leaver")
    analyze(site.database)
    found = statistics(site.database)
    assert "'studies'" in found
    assert not any(word in found for word in ("leaver", "records'", "'participants'", "'rates'", "'notes'"))
    assert "'agreements'" not in found


def test_the_upgrade_drops_the_statistics_that_version_1_gathered(new_location):
    location, dump = (
        new_location("postgresql"),
        Path(__file__).parents[1] / "fixtures/version-1/postgresql.sql",
    )
    with closing(Database(location)) as database:
        with database.write() as connection:
            connection.connection.execute(dump.read_text("utf-8"))
        analyze(database)
        assert "'pseudonym'" in statistics(database) and "'content'" in statistics(database)
    with open_database(location) as database:
        assert "'participants'" not in statistics(database) and "'records'" not in statistics(database)


@pytest.mark.parametrize("step", ["_parse_batch", "_insert"])
def test_an_upload_in_flight_leaves_nothing_behind(site, monkeypatch, step):
    link, reached, resume = site.enrol(), threading.Event(), threading.Event()
    original = getattr(ingest, step)

    def paused(*arguments):
        reached.set()
        resume.wait(120)
        return original(*arguments)

    monkeypatch.setattr(ingest, step, paused)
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
