"""Stopping, the date of deletion, and `/healthz`."""

import shutil
import time
from pathlib import Path

import pytest

from privsdk_server._api import ingest
from privsdk_server._store.backups import _copy, back_up, restore
from privsdk_server._store.database import open_database
from privsdk_server._store.schema import participants, studies, trail
from privsdk_server._studies import retention
from privsdk_server._studies.days import date_of, today

from ..world import DAY, Site, noisy_change, on_disk, read_csv, record, session, wait_until


def test_stopping_keeps_what_was_sent_and_takes_no_more(site):
    study, alice = site.add_study(level="change"), site.sign_in()
    link, other = site.enrol(study, "P1"), site.enrol(study, "P2")
    site.upload(link, session(20_000))
    assert site.describe(link).items() >= {"can_stop": True, "stopped": False, "closed": False}.items()
    assert site.stop(link).status_code == site.stop(link).status_code == 204
    assert site.describe(link).items() >= {"stopped": True, "closed": True}.items()
    for answer in (site.upload(link), site.upload(link, session(20_001))):
        assert (answer.status_code, answer.json()["error"], answer.json()["stopped"]) == (403, "closed", True)
    assert len(site.export(study.id)) == 1 and site.upload(other).status_code == 200
    assert [row.action for row in site.rows(trail)].count("stopped") == 1
    assert "left the study" in alice.post(f"/studies/{study.id}/participants/{link.participant}/link").text

    site.backdate(link, enrolled_at=30, heartbeat_at=20, stopped_at=20)
    person = site.person(link)
    assert (person.state, person.needs_call, len(person.days)) == ("left", False, 9)
    assert site.withdraw(link).status_code == 204 and site.export(study.id) == []
    assert site.stop(link).status_code == 410


@pytest.mark.parametrize(
    ("design", "make"),
    [
        ({"level": "change"}, session),
        ({"level": "change", "epsilon": 1, "budget": 100}, noisy_change),
        ({}, lambda day: record(day=day)),
    ],
)
def test_the_export_and_the_arms_tell_who_left_from_who_is_silent(sqlite_site, design, make):
    site, study = sqlite_site, sqlite_site.add_study(**design)
    alice, left, silent = site.sign_in(), site.enrol(study, "=left"), site.enrol(study, "silent")
    for link in (left, silent):
        site.upload(link, make(today() - 25)).raise_for_status()
    table = f"pseudonym,date,phq9\n=left,{date_of(today() - 25)},7\n"
    alice.post(f"/studies/{study.id}/scores", files={"table": ("s.csv", table)}).raise_for_status()
    site.backdate(left, stopped_at=20)
    rows, day = site.export(study.id), str(date_of(today() - 20))
    assert [row["left_on"] for row in rows] == [day, "", day]
    assert list(rows[0])[-2:] == ["score_phq9", "left_on"]
    described = read_csv(alice.get(f"/studies/{study.id}/dictionary.csv").content)
    assert described[-1]["Text Validation Type OR Show Slider Number"] == "date_ymd"
    assert '"Left">1<' in alice.get(f"/studies/{study.id}/arms").text


def test_an_upload_that_a_stop_overtakes_is_not_told_to_delete(sqlite_site, monkeypatch):
    link, parse = sqlite_site.enrol(), ingest._parse_batch
    monkeypatch.setattr(ingest, "_parse_batch", lambda body: sqlite_site.stop(link) and parse(body))
    assert sqlite_site.upload(link, record()).status_code == 403 and sqlite_site.stored_ids() == []


def test_a_stop_outlives_a_restore(site, tmp_path, new_location, engine):
    link = site.enrol()
    site.upload(link, record())
    back_up(site.database, tmp_path / "old")
    site.stop(link)
    restore(tmp_path / "old", location := new_location(engine), site.withdrawals)
    with Site(location, site.withdrawals) as restored:
        assert restored.upload(link).status_code == 403 and len(restored.stored_ids()) == 1
        assert restored.rows(participants)[0].stopped_at == site.rows(participants)[0].stopped_at


def set_date(site, study, days):
    form = {"delete_on": date_of(today() + days) if days else "", "confirmation": "Voice diary"}
    assert site.sign_in().post(f"/studies/{study}/deletion-date", data=form).status_code == 303


def skip_to(monkeypatch, moment):
    real, ahead = time.time, moment - time.time()
    monkeypatch.setattr("time.time", lambda: real() + ahead)


def test_a_running_server_deletes_on_the_date_and_not_before(new_location, engine, tmp_path, monkeypatch):
    monkeypatch.setattr(retention, "_ROUND_SECONDS", 0.05)
    with Site(new_location(engine), tmp_path / "w") as site:
        folder, link, other, day = site.adopt(), site.enrol(pseudonym="P-leaver"), site.enrol(), today() + 2
        set_date(site, link.study, 2)
        assert site.describe(link)["delete_on"] == str(date_of(day))
        assert 'id="deletion"' in site.sign_in().get(f"/studies/{link.study}").text
        skip_to(monkeypatch, day * DAY - 600)
        assert folder.delete_expired() == 0
        skip_to(monkeypatch, day * DAY)

        def is_gone():
            assert [site.upload(one).status_code for one in (link, other)] == [401, 200]
            assert not site.database.file or b"leaver" not in on_disk(site.database.file)

        wait_until(is_gone, AssertionError)
        assert ("server", "its date had come") in [(row.actor, row.detail) for row in site.rows(trail)]


@pytest.mark.parametrize(
    ("before", "after", "is_kept"),
    [(None, 2, False), (2, 2, False), (2, 9, True), (2, None, True), (9, 2, False)],
)
def test_the_latest_date_holds_after_a_restore(sqlite_site, privsdk, monkeypatch, before, after, is_kept):
    site, study = sqlite_site, sqlite_site.add_study().id
    site.adopt()
    set_date(site, study, before)
    back_up(site.database, Path("old"))
    set_date(site, study, after)
    shutil.copy("old", "copy.db")
    shutil.copytree(site.withdrawals, "copy.db.withdrawals")
    skip_to(monkeypatch, time.time() + 3 * DAY)
    restore(Path("old"), "new.db", site.withdrawals)
    with Site("new.db", site.withdrawals) as restored:
        assert bool(restored.rows(studies)) == is_kept
    if before == 2:
        assert (
            privsdk("admin", "export", study, "-o", "x.csv", "--database", "copy.db").status == 0
        ) == is_kept


@pytest.mark.parametrize("engine", ["postgresql"])
def test_a_date_that_is_tried_on_a_copy_does_not_reach_the_originals_folder(site, privsdk, new_location):
    study, location = site.add_study().id, new_location("postgresql")
    site.adopt()
    Path("privsdk.withdrawals").symlink_to(site.withdrawals)
    with open_database(location) as copy:
        _copy(site.database, copy)
    for where, marks in [(location, 0), (site.location, 1)]:
        assert (
            privsdk("admin", "edit-study", study, "--delete-on", "2999-01-01", "--database", where).status
            == 0
        )
        assert len(list(site.withdrawals.glob("v1-date-*"))) == marks


def test_a_date_that_could_be_misread_or_has_come_is_refused(sqlite_site, admin):
    study = sqlite_site.add_study().id
    for typed in ("01/02/2999", "2999-02-30", "1.2.2999", "30", str(date_of(today())), "2020-01-01"):
        assert admin("edit-study", study, "--delete-on", typed).refused("delete_on")
    form = {"delete_on": "2999-01-01", "confirmation": "another"}
    assert sqlite_site.sign_in().post(f"/studies/{study}/deletion-date", data=form).status_code == 400
    for typed, day in [(None, None), (" 2999-01-02 ", 375_836), (None, 375_836), ("Never", None)]:
        assert admin("edit-study", study, *(["--delete-on", typed] if typed else [])).status == 0
        assert sqlite_site.rows(studies)[0].delete_on == day


def test_health_names_the_part_that_fails_and_no_path(site, tmp_path):
    def health():
        answer = site.http.get("/healthz")
        return answer.status_code, *answer.json().values()

    site.adopt()
    files = sorted(site.withdrawals.iterdir())
    assert health() == (200, "ok", "ok") and site.http.head("/healthz").status_code == 200
    assert sorted(site.withdrawals.iterdir()) == files
    site.withdrawals.rename(tmp_path / "away")
    site.withdrawals.mkdir()
    assert health() == (503, "ok", "failing")
    site.withdrawals.rmdir()
    (tmp_path / "away").rename(site.withdrawals)
    if site.database.file:
        site.database.file.rename(tmp_path / "moved.db")
    else:
        with site.database.write() as connection:
            connection.exec_driver_sql("REVOKE DELETE ON rates FROM CURRENT_USER")
    assert health() == (503, "failing", "ok")
