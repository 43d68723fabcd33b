import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sqlalchemy as sa

from privsdk_server._store import trail as chain
from privsdk_server._store.schema import participants, rates, trail
from privsdk_server._store.trail_review import review
from privsdk_server._studies import accounts
from privsdk_server._studies.days import date_of, today

from ..world import PASSWORD, Site, links_in, read_csv, wait_until


@pytest.fixture
def study(site):
    """Its trail has five entries, and so has the folder's copy."""
    study = site.add_study()
    for number in range(4):
        site.enrol(study, f"P{number}")
    site.adopt()
    return study.id


def tamper(site, *statements):
    with site.database.write() as connection:
        for trigger in ("no_update", "no_delete") if site.database.file else ("append_only ON trail",):
            connection.exec_driver_sql(f"DROP TRIGGER IF EXISTS {trigger}")
        for statement in statements:
            connection.execute(statement)


def printed(privsdk, location, study, *flags):
    result = privsdk("admin", "trail", study, "--database", location, *flags)
    result.rows = read_csv(result.out.encode())
    result.acts = [row["action"] for row in result.rows]
    return result


def test_commands_and_devices_leave_entries_that_outlive_the_study(sqlite_site, admin, privsdk, monkeypatch):
    monkeypatch.setenv("LOGNAME", "=ops")
    site = sqlite_site
    site.adopt()
    study = admin("add-study", "Diary", "--researcher", "alice", "--consent", "1").out.strip()
    Path("people.csv").write_text("pseudonym,arm\nP1,a\n")
    for command in [
        ("add-researcher", "bob", "--password-stdin"),
        ("share", study, "bob"),
        ("set-password", "bob", "--password-stdin"),
        ("enrol", study, "--table", "people.csv"),
        ("new-link", study, "P1"),
        ("edit-study", study, "--baseline", 5, "--close"),
        ("export", study, "-o", "out.csv"),
        ("backup", "b"),
        ("unshare", study, "bob"),
    ]:
        assert admin(*command, stdin=PASSWORD).status == 0
    assert admin("enrol", study, "P2").refused("closed")
    site.sign_in()
    admin("delete-study", study, "--name", "Diary")
    result = printed(privsdk, site.location, study)
    assert (result.status, result.err) == (0, "")
    assert ", ".join(result.acts) == (
        "created the study, shared, set a password, enrolled, assigned, gave a new link, "
        "changed the settings, closed the study, exported, made a backup, took access away, signed in, "
        "deleted the study"
    )
    assert {(row["who"], row["via"]) for row in result.rows} == {("'=ops", "command"), ("alice", "page")}
    accounts = ["added an account", "set a password", "made a backup", "signed in"]
    assert printed(privsdk, site.location, "server").acts == accounts
    for unknown in ("0" * 32, "../x"):
        assert admin("trail", unknown).refused("no such study")


def test_a_withdrawal_edits_no_entry_and_takes_the_pseudonym_off_the_page(site):
    link, alice = site.enrol(pseudonym="P-leaver"), site.sign_in()
    site.adopt()
    before, page = site.rows(trail), f"/studies/{link.study}/trail"
    assert "1 of 3" in alice.get(page, params={"search": "p-LEAVER"}).text
    for _ in range(2):
        site.withdraw(link)
    (new,) = set(site.rows(trail)) - set(before)
    assert (new.action, new.via, new.participant_id) == ("withdrew", "device", link.participant)
    assert "leaver" not in alice.get(page).text and "is whole" in alice.get(page).text
    assert not any(b"leaver" in file.read_bytes() for file in site.withdrawals.iterdir())


def test_a_withdrawal_with_a_link_names_who_made_the_link(site):
    study = site.add_study()
    bob, used, renewed = site.join(study.id, "bob", "coordinator"), site.enrol(study), site.enrol(study, "P2")
    for link in (used, renewed):
        site.upload(link).raise_for_status()
    (kept,) = links_in(bob.post(f"/studies/{study.id}/participants/{renewed.participant}/link"))
    assert [site.withdraw(link).status_code for link in (renewed, used, kept)] == [401, 204, 204]
    said = f"their data is deleted with the link that {{}} made on {date_of(today())}".format
    assert {row.participant_id: row.detail for row in site.rows(trail) if row.action == "withdrew"} == {
        used.participant: said("server"),
        kept.participant: said("bob") + ", which had uploaded nothing",
    }


def test_wrong_passwords_are_counted_and_cannot_flood_the_trail(site):
    study = site.add_study().id

    def entries(of=study):
        return [(row.action, row.detail) for row in sorted(site.rows(trail)) if row.study_id == of]

    def has_one():
        assert entries("server") == [("failed to sign in", "as alice; 1 wrong password in a row")]

    for name in ("my-password-in-the-wrong-field", "Alice"):
        assert site.http.post("/sign-in", data={"name": name, "password": "wrong"}).status_code == 403
    wait_until(has_one, AssertionError)
    for _ in range(20):
        accounts.note_failure(site.database, "alice")
    site.sign_in(), site.sign_in()
    accounts.note_failure(site.database, "alice")
    assert entries()[1:] == entries("server")
    assert entries()[2:] == [
        ("failed to sign in", "as alice; 10 wrong passwords in a row"),
        ("signed in", "after 21 wrong passwords"),
        ("signed in", ""),
        ("failed to sign in", "as alice; 1 wrong password in a row"),
    ]
    assert "wrong-field" not in str(site.rows(trail) + site.rows(rates))


def test_the_database_refuses_to_edit_the_trail(site, study):
    for statement in (trail.delete(), trail.update().values(actor="x")):
        with pytest.raises(sa.exc.DBAPIError, match="append-only"), site.database.write() as connection:
            connection.execute(statement)


@pytest.mark.parametrize("column", chain.Entry._fields[1:])
@pytest.mark.parametrize("engine", ["sqlite"])
def test_a_change_to_any_column_shows_without_the_folder(site, study, column):
    assert review(site.database, None, study).faults == []
    value = {"number": 9, "at": 2**62}.get(column, "other")
    tamper(site, trail.update().filter_by(number=3).values({column: value}))
    assert review(site.database, None, study).faults


@pytest.mark.parametrize("removed", [[1], [3], [5], [4, 5], [1, 2, 3, 4, 5]], ids=str)
def test_a_removal_shows_and_the_entries_can_still_be_read(site, study, privsdk, removed):
    tamper(site, trail.delete().where(trail.c.number.in_(removed)))
    result = printed(privsdk, site.location, study)
    assert result.refused(f"lost or changed entry {removed[0]}")
    assert [int(row["number"]) for row in result.rows if row["check"] == "only in the copy"] == removed
    assert "has been altered" in site.sign_in().get(f"/studies/{study}/trail").text
    assert printed(privsdk, site.location, study).status == 1


def test_a_trail_that_is_computed_again_shows_against_the_folder_or_a_kept_hash(site, study, privsdk):
    kept = printed(privsdk, site.location, study).rows[-1]["hash"]
    assert printed(privsdk, site.location, study, "--expect", kept.upper()).status == 0
    tamper(site, trail.delete())
    for _ in range(6):
        site.database.record(chain.SERVER, study, "nothing much")
    assert printed(privsdk, site.location, study).status == 1
    for file in site.withdrawals.glob("TRAIL-*"):
        file.unlink()
    site.adopt()
    assert printed(privsdk, site.location, study).status == 0
    assert printed(privsdk, site.location, study, "--expect", kept).refused("no entry has that hash")


def test_a_restore_brings_back_the_entries_after_the_backup(site, study, privsdk, new_location, engine):
    privsdk("admin", "backup", "old", "--database", site.location)
    site.export(study)
    before, location = printed(privsdk, site.location, study).rows, new_location(engine)
    privsdk("admin", "restore", "old", "--withdrawals", site.withdrawals, "--database", location)
    after = printed(privsdk, location, study)
    assert (after.status, after.rows[:-1], after.acts[-2:]) == (0, before, ["exported", "restored a backup"])
    # A drill must not make the original's trail look altered.
    site.export(study)
    assert printed(privsdk, site.location, study).err == ""


def test_an_older_database_that_is_put_in_place_gets_its_entries_back_and_says_so(privsdk):
    folder = Path("study.db.withdrawals")
    with Site("study.db", folder) as site:
        study = site.add_study().id
        site.adopt()
        privsdk("admin", "backup", "old", "--database", "study.db")
        site.export(study)
    shutil.copy("old", "study.db")
    privsdk("admin", "enrol", study, "P1", "--database", "study.db")
    result = printed(privsdk, "study.db", study)
    assert result.status == 0 and "entries 2 to 4 were missing" in result.err
    assert result.acts[-3:] == ["exported", "recovered missing entries", "enrolled"]


def test_the_copy_catches_up_after_a_torn_write_and_an_outage(site, study, privsdk, tmp_path):
    alice, file = site.sign_in(), site.withdrawals / f"TRAIL-1-{study}.jsonl"
    file.write_bytes(file.read_bytes()[:-20])
    site.withdrawals.rename(tmp_path / "away")
    assert "out of reach" in alice.get(f"/studies/{study}/trail").text
    assert alice.get(f"/studies/{study}").status_code == 200 and not site.withdrawals.exists()
    (tmp_path / "away").rename(site.withdrawals)
    assert "does not have 2 lines" in printed(privsdk, site.location, study).err
    alice.get(f"/studies/{study}")
    assert printed(privsdk, site.location, study).err == ""


def test_requests_at_once_make_one_chain(site, study):
    people, alice = site.rows(participants), site.sign_in()
    with ThreadPoolExecutor(6) as pool:
        paths = [f"/studies/{study}/participants/{row.id}" for row in people] * 5
        assert {answer.status_code for answer in pool.map(alice.get, paths)} == {200}
    found = review(site.database, site.withdrawals, study)
    assert (len(found.lines), found.faults, found.warnings) == (26, [], [])
    assert len((site.withdrawals / f"TRAIL-1-{study}.jsonl").read_text().split("\n[")) == 27


def test_nothing_is_shown_unless_its_entry_is_stored(sqlite_site):
    link, alice = sqlite_site.enrol(pseudonym="P-secret"), sqlite_site.sign_in()
    with sqlite_site.database.write() as connection:
        connection.exec_driver_sql("DROP TABLE trail")
    for path in ("", "/export.csv", f"/participants/{link.participant}"):
        answer = alice.get(f"/studies/{link.study}{path}")
        assert answer.status_code == 503 and "secret" not in answer.text
