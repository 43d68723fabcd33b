"""Designing a study, and what its participants' devices are told."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from privsdk._core import load_measures, load_model
from privsdk._protocol import MODEL_FILES
from privsdk._protocol.link import parse_link
from privsdk_server._store.schema import participants, studies

from ..world import MODEL, bearer, links_in, session

STUDY = "add-study", "Diary", "--researcher", "alice", "--consent", "1", "--level", "change"
TASKS = '''\ufeff[[task]]\r
kind = "Reading"
name = "Lesen"
language = "de_CH"
every_days = 7
prompt = """Bitte lesen:

Grüezi."""
[[task]]
kind = "vowel"
'''
KEY = "k" * 43


def described(site, link):
    return site.http.get("/v1/study", headers=bearer(link))


def test_a_device_is_told_the_design_and_its_changes(sqlite_site, admin):
    site = sqlite_site
    Path("tasks.toml").write_text(TASKS, "utf-8")
    study = admin(*STUDY, "--tasks", "tasks.toml", "--baseline", 3, "--contact", "Study desk").out.strip()
    enrolled = admin("enrol", study, "P1")
    link = parse_link(enrolled.out)
    assert "no phone can reach" in enrolled.err and admin("enrol", study, "P2", "--url", site.url).err == ""
    assert (link.level, link.hash) == ("change", load_measures().card.hash)
    first = described(site, link).json()
    lesen, vowel = first.pop("tasks")
    assert (lesen["prompt"], lesen["language"], lesen["every_days"]) == (
        "Bitte lesen:\n\nGrüezi.",
        "de-CH",
        7,
    )
    assert (vowel["name"], vowel["every_days"]) == ("vowel", 1) and "aah" in vowel["prompt"]
    flags = {"closed": False, "listening": False, "started": False, "last_day": None, "unsealed": False}
    texts = {"format_version": 1, "name": "Diary", "contact": "Study desk", "baseline_sessions": 3}
    assert first.items() >= (texts | flags).items()
    assert site.person(link).state == "never connected"

    site.upload(link, session(20_000, task="vowel"))
    assert admin("edit-study", study, "--name", "Voices", "--close").status == 0
    assert described(site, link).json() == first | {
        "name": "Voices",
        "closed": True,
        "started": True,
        "tasks": [lesen, vowel],
    }
    assert (site.upload(link).status_code, site.upload(link).json()["error"]) == (403, "closed")
    assert admin("enrol", study, "P3").refused("closed")
    assert site.withdraw(link).status_code == 204 and described(site, link).status_code == 410
    assert admin("edit-study", study, "--reopen").status == admin("enrol", study, "P3").status == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[task]\n", "not TOML"),
        ("[task]\nkind = 'vowel'", "[[task]]"),
        ("[[task]]\nkind = 'song'", "task 1: kind"),
        ("[[task]]\nkind = 'vowel'\nevery = 2", "every_days"),
        ("[[task]]\nkind = 'vowel'\n[[task]]\nkind = 'speech'\nname = 'Vowel'", "task 2: name"),
        ("[[task]]\nkind = 'vowel'\nlanguage = 'Swiss German'", "pt-BR"),
        ("", "at least one"),
    ],
)
def test_bad_tasks_are_named(privsdk, text, cause):
    Path("tasks.toml").write_text(text)
    assert privsdk("admin", *STUDY, "--tasks", "tasks.toml").refused(cause)


def test_a_name_keeps_its_kind_of_task(sqlite_site, admin):
    link = sqlite_site.enrol(sqlite_site.add_study(level="change"))
    sqlite_site.upload(link, session(20_000))

    def edit(name):
        Path("tasks.toml").write_text(f"[[task]]\nkind = 'vowel'\nname = '{name}'")
        return admin("edit-study", link.study, "--tasks", "tasks.toml")

    assert edit("reading").refused("kind")
    assert edit("aah").status == 0
    assert edit("reading").refused("kind")


def test_the_preview_and_the_link_heed_the_studys_length(admin):
    result = admin(*STUDY, "--epsilon", 2, "--budget", 500, "--period-hours", 168, "--days", 70)
    link = parse_link(admin("enrol", result.out.strip(), "P1").out)
    assert 20 <= link.budget <= 22 and link.clip == 10
    assert f"Total epsilon {link.budget:g} for each person" in result.err
    assert admin(*STUDY[:-1], "measures", "--epsilon", 2, "--budget", 9).refused("noise needs")


def test_a_device_fetches_the_studys_model(sqlite_site, tmp_path):
    link, change = sqlite_site.enrol(), sqlite_site.enrol(sqlite_site.add_study(level="change"))
    for name in MODEL_FILES:
        (tmp_path / name).write_bytes(sqlite_site.http.get(f"/v1/model/{name}", headers=bearer(link)).content)
        assert sqlite_site.http.get(f"/v1/model/{name}").status_code == 401
        assert sqlite_site.http.get(f"/v1/model/{name}", headers=bearer(change)).status_code == 404
    assert load_model(tmp_path).card == MODEL.card


def test_a_wrong_value_is_named_by_its_label_and_kept(sqlite_site):
    alice = sqlite_site.sign_in()
    good = {
        "name": "Diary",
        "consent": "1",
        "level": "change",
        "task-1-kind": "speech",
        "task-1-prompt": "Mine?",
    }
    for wrong, words in [
        ({"baseline_sessions": "2"}, "Sessions in the baseline: should be greater than or equal to 3"),
        ({"task-1-every_days": "x"}, "Task 1, Due every (days): should be a valid integer<"),
        ({"epsilon": "1", "budget": "9", "period_hours": "999"}, "Period (hours): should be less"),
        ({"epsilon": "1"}, "Total ε for each person: "),
        ({"consent": " "}, "Consent version: give 1 to 100"),
    ]:
        page = alice.post("/studies", data=good | wrong)
        assert page.status_code == 400 and words in page.text and ">Mine?</textarea>" in page.text


def test_a_form_that_is_sent_twice_at_once_has_one_effect(site):
    alice = site.sign_in()

    def twice(path, **form):
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(lambda _: alice.post(path, data={"key": KEY} | form), range(2)))

    (here,) = {page.headers["Location"] for page in twice("/studies", name="A", consent="1", level="change")}
    first, second = map(links_in, twice(f"{here}/participants", pseudonyms="P1\nP2"))
    assert first == second and len(first) == len(site.rows(participants)) == 2 == len(site.rows(studies)) + 1
    path = f"{here}/participants/{first[0].participant}/link"
    (new,), (again,) = map(links_in, twice(path, key="n" * 43))
    assert new == again and [site.upload(link).status_code for link in (*first, new)] == [401, 200, 200]
    assert "revoked since" in alice.post(f"{here}/participants", data={"key": KEY, "pseudonyms": "P1"}).text
    assert "enrolled already" in alice.post(f"{here}/participants", data={"pseudonyms": "P2"}).text


CLEAN = "pseudonym,arm,site,Größe (m)\nP1,Control,Zürich,1.8\nP2,Control,,\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.replace(",", "\t").encode("utf-16"),
        ("Wave 2\r\n\r\n" + CLEAN.replace(",", ";").replace("1.8", "1,8") + ";;;\r\n").encode("cp1252"),
        CLEAN.replace("pseudonym,arm", " Pseudonym , ARM").replace("P2,Control", "P2 ,control.").encode(),
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_result(sqlite_site, admin, saved):
    old = sqlite_site.enrol(pseudonym="P2")
    Path("people.csv").write_bytes(saved)
    name, link = admin("enrol", old.study, "--table", "people.csv", "--covariate", "Größe (m)").out.split()
    people = map(sqlite_site.person, (parse_link(link), old))
    assert [(one.row.arm, one.row.site, one.covariates) for one in people] == [
        ("Control", "Zürich", {"grosse_m": "1.8"}),
        ("Control", None, {}),
    ]
    assert name == "P1" and sqlite_site.upload(old).status_code == 200


def test_an_unclear_table_changes_nothing(sqlite_site):
    alice, link = sqlite_site.sign_in(), sqlite_site.enrol(pseudonym="P1")
    before = sqlite_site.rows(participants)
    for table, cause in {
        "id,arm\nP2,A": "no column named pseudonym",
        "pseudonym,arm\nP2,A\n,B": "the table, row 3: has no pseudonym",
        "pseudonym,arm\nP2,A\nP2,B": "twice",
        "pseudonym,arm\nP2,A\np1,B": "letter case",
        "pseudonym,site\nP2,someone@example.org": "would identify",
        "pseudonym,arm,ARM!\nP2,1,2": "name of its own",
        'Wave 2\n\npseudonym,arm\nP2,"A\nB"\n\nP3;P4,A': "row 6: holds a semicolon",
        "pseudonym\n\u04201": "alphabet",
        "pseudonym\nP2\nP3\nYhteensä": "row 4: &#39;Yhteensä&#39; looks like a total",
        "pseudonym\n": "lacks pseudonyms",
        "x" * 2**22: "larger than 4 MiB",
    }.items():
        page = alice.post(f"/studies/{link.study}/table", files={"table": ("people.csv", table)})
        assert page.status_code == 400 and cause in page.text
    assert sqlite_site.rows(participants) == before
