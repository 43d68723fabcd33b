"""Creating a study from its form, and changing one that runs."""

import json
from pathlib import Path

from privsdk_server._store.schema import studies
from privsdk_server._studies.days import today
from privsdk_server._studies.tasks import parse_tasks

from ..world import bearer, hidden_fields, session

READING = {"kind": "reading", "prompt": "The north wind, and the sun."}
VOWEL = {"kind": "vowel"}


def tasks_of(site, link):
    return site.http.get("/v1/study", headers=bearer(link)).json()["tasks"]


def fields_of(*tasks):
    return {f"task-{n}-{key}": value for n, task in enumerate(tasks, 1) for key, value in task.items()}


def running(site):
    return site.enrol(site.add_study(level="change", tasks=parse_tasks([READING, VOWEL])))


def edit_tasks(admin, link, *tasks):
    tables = ("".join(f"{key} = {json.dumps(value)}\n" for key, value in task.items()) for task in tasks)
    Path("tasks.toml").write_text("".join(f"[[task]]\n{table}" for table in tables))
    return admin("edit-study", link.study, "--tasks", "tasks.toml")


def test_a_running_task_keeps_its_words(sqlite_site, admin):
    link = running(sqlite_site)
    for prompt in ("The south wind, and the sun.", ""):
        assert edit_tasks(admin, link, READING | {"prompt": prompt}, VOWEL).refused("new baseline")
    assert edit_tasks(admin, link, READING | {"prompt": "The North Wind\nand the Sun"}, VOWEL).status == 0
    assert edit_tasks(admin, link, READING | {"prompt": "The moon.", "name": "moon"}, VOWEL).status == 0
    assert edit_tasks(admin, link, READING | {"prompt": "The moon."}).refused("new baseline")
    sqlite_site.withdraw(link)
    assert edit_tasks(admin, link, READING | {"prompt": "The moon."}).status == 0


def test_a_removed_task_comes_back_under_its_name_and_is_due_from_then(site):
    link, alice = running(site), site.sign_in()
    site.backdate(link, enrolled_at=20)
    site.upload(link, *(session(today() - ago, task="vowel") for ago in range(20)), session(today() - 19))
    before, path = tasks_of(site, link), f"/studies/{link.study}/settings"
    form = fields_of(READING | {"remove": "on"}, VOWEL)
    question = alice.post(path, data=form)
    assert "Remove reading?" in question.text and tasks_of(site, link) == before
    assert alice.post(path, data=hidden_fields(question) | fields_of(VOWEL)).status_code == 303
    assert alice.post(path, data=hidden_fields(alice.get(path)) | fields_of(VOWEL)).status_code == 303
    assert tasks_of(site, link) == before[1:]
    alice.post(path, data=hidden_fields(alice.get(path)) | fields_of(VOWEL) | {"task-101-remove": ""})
    assert tasks_of(site, link) == before[::-1]
    assert (site.person(link).state, site.person(link).adherence().share) == ("active", 1)


def test_an_edit_cannot_push_the_baseline_past_the_end(sqlite_site, admin):
    link = sqlite_site.enrol(sqlite_site.add_study(level="change", days=5))
    assert admin("edit-study", link.study, "--name", "An older design").status == 0
    assert admin("edit-study", link.study, "--baseline", 4).status == 0
    assert admin("edit-study", link.study, "--baseline", 5).refused("inside the baseline")
    assert edit_tasks(admin, link, VOWEL | {"every_days": 2}).refused("inside the baseline")


def test_a_page_from_before_a_colleagues_edit_undoes_nothing(site):
    link, alice = running(site), site.sign_in()
    path = f"/studies/{link.study}/settings"
    opened = (
        hidden_fields(alice.get(path)) | {"name": "Voice diary", "consent": "v1"} | fields_of(READING, VOWEL)
    )
    theirs = opened | {"consent": "v2", "task-2-every_days": "2"}
    assert [alice.post(path, data=theirs).status_code for _ in range(2)] == [303, 303]
    saved = site.rows(studies)
    mistyped = alice.post(path, data=opened | {"baseline_sessions": "1"})
    conflict = alice.post(path, data=opened | hidden_fields(mistyped) | {"name": "Mine"})
    assert conflict.status_code == 409 and site.rows(studies) == saved
    for shown in ('name="name" value="Mine"', 'name="consent" value="v2"', "vowel</bdi>, every 2 days"):
        assert shown in conflict.text
    assert "You changed this too" in alice.post(path, data=opened | {"consent": "v3"}).text
    alice.post(path, data=theirs | hidden_fields(conflict) | {"name": "Mine"})
    assert [(row.name, row.consent) for row in site.rows(studies)] == [("Mine", "v2")]


def test_hidden_fields_are_ignored_and_a_form_makes_no_twin(sqlite_site):
    alice, form = sqlite_site.sign_in(), {"name": "Diary", "consent": "1", "level": "change"}
    hidden = {"listen": "900", "every": "0", "model": "gone", "period_hours": "0", "cohort": "x"}
    first, again = (alice.post("/studies", data=form | more) for more in (hidden, {}))
    assert first.headers["Location"] == again.headers["Location"]
    assert "a study of this name" in alice.post("/studies", data=form | {"days": "90"}).text
    assert len(sqlite_site.rows(studies)) == 1
