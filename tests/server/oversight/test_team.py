import shutil
from pathlib import Path

from privsdk_server._store.backups import back_up, restore

from ..world import Site


def test_access_ends_at_once_and_a_study_keeps_an_owner(site):
    study, alice = site.add_study(), site.sign_in()
    here, bob = f"/studies/{study.id}", site.join(study.id, "bob", "analyst")
    for path, form, cause in [
        ("/team", {"name": "alice", "role": "analyst"}, "no owner"),
        ("/team/remove", {"name": "Alice"}, "no owner"),
        ("/team", {"name": "nobody", "role": "owner"}, "no such researcher"),
        ("/team", {"name": "bob", "role": "admin"}, "Role: give one of"),
        ("/team", {"name": "bob"}, "Role: give one of"),
        ("/team", {"name": "bob", "role": "analyst", "site": "North"}, "only a coordinator"),
        ("/team", {"name": "bob", "role": "coordinator", "site": "a\0"}, "control"),
    ]:
        answer = alice.post(here + path, data=form)
        assert answer.status_code == 400 and cause in answer.text
    assert bob.get(f"{here}/export.csv").status_code == 200
    alice.post(f"{here}/team", data={"name": " Bob ", "role": "coordinator"})
    assert bob.get(f"{here}/export.csv").status_code == 403
    alice.post(f"{here}/team/remove", data={"name": "bob"})
    assert bob.get(here).status_code == 404 and study.name not in bob.get("/").text


def test_a_blinded_owner_unblinds_nobody(sqlite_site):
    study = sqlite_site.add_study()
    bob, team = sqlite_site.join(study.id, "bob", "owner", blinded=True), f"/studies/{study.id}/team"
    sqlite_site.add_researcher("friend")
    for name in ("bob", "friend"):
        assert "only blinded access" in bob.post(team, data={"name": name, "role": "owner"}).text
    assert bob.post(team, data={"name": "friend", "role": "owner", "blinded": "on"}).status_code == 303
    assert bob.post(team, data={"name": "alice", "role": "analyst"}).status_code == 303


def test_sharing_by_command_changes_only_what_is_given(sqlite_site, admin):
    study = sqlite_site.add_study().id
    sqlite_site.add_researcher("bob")
    for flags, access in [
        ([], "owner"),
        (["--role", "Coordinator", "--site", "North", "--blinded"], "coordinator at North, blinded"),
        ([], "coordinator at North, blinded"),
        (["--site", ""], "coordinator, blinded"),
        (["--role", "analyst", "--unblinded"], "analyst"),
    ]:
        assert admin("share", study, "bob", *flags).status == 0
        assert admin("team", study).out == f"alice: owner\nbob: {access}\n"
    assert admin("share", study, "bob", "--role", "").refused("role")
    assert admin("unshare", study, "bob").status == 0 and admin("team", study).out == "alice: owner\n"


def test_a_restore_revives_no_access(site, privsdk, new_location, engine):
    study, alice = site.add_study().id, site.sign_in()
    site.adopt()
    for name in ("removed", "blinded", "deleted", "kept"):
        site.join(study, name, "analyst")
    back_up(site.database, Path("old"))
    alice.post(f"/studies/{study}/team/remove", data={"name": "removed"})
    alice.post(f"/studies/{study}/team", data={"name": "blinded", "role": "analyst", "blinded": "on"})
    privsdk("admin", "remove-researcher", "deleted", "--database", site.location)
    restore(Path("old"), location := new_location(engine), site.withdrawals)
    assert privsdk("admin", "team", study, "--database", location).out == "alice: owner\nkept: analyst\n"


def test_access_that_ended_after_the_upgrade_does_not_return_with_an_earlier_backup(privsdk):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/version-4", "old")
    shutil.copy("old/sqlite.db", "backup")
    study = privsdk("admin", "studies", "--database", "old/sqlite.db").out[:32]
    with Site("old/sqlite.db", Path("old/withdrawals")) as site:
        site.join(study, "bob", "owner").post(f"/studies/{study}/team/remove", data={"name": "alice"})
    restore(Path("backup"), "new.db", Path("old/withdrawals"))
    result = privsdk("admin", "team", study, "--database", "new.db")
    assert result.status == 0 and "alice" not in result.out
