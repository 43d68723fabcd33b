"""Flags over time, wrong dates, the list, and when summaries are made."""

import re

import pytest

from privsdk import Trend
from privsdk_server._results.change import pending
from privsdk_server._results.change.judging import Progress
from privsdk_server._store.schema import participants
from privsdk_server._studies.days import today
from privsdk_server._studies.tasks import parse_tasks

from ..world import session, wait_until

READING = parse_tasks([{"kind": "reading"}])


def stretch(first_ago, last_ago, step=None, **options):
    return [session(today() - ago, step=step, **options) for ago in range(first_ago, last_ago - 1, -1)]


def acknowledge(site, link):
    form = {"note": "Called."} | {flag.key: "on" for flag in site.person(link).open_flags}
    site.sign_in().post(f"/studies/{link.study}/participants/{link.participant}/notes", data=form)


def listed(site, study, **query):
    page = site.sign_in().get(f"/studies/{study.id}", params=query).text
    return re.findall(r'<th scope="row"><a .+?<bdi>(.+?)</bdi>', page)


def test_a_measure_that_comes_back_is_a_new_call(sqlite_site):
    site, link = sqlite_site, sqlite_site.enrol(sqlite_site.add_study(level="change", tasks=READING))
    slow = {"speech_rate": -4}
    site.upload(link, *stretch(70, 41), *stretch(40, 35, slow | {"pitch": -3}))
    assert site.person(link).open_flags[0].directions == {"speech_rate": -1, "pitch": -1}
    acknowledge(site, link)
    site.upload(link, *stretch(34, 15, slow))
    (flag,) = site.person(link).current_flags
    assert flag.directions == {"speech_rate": -1} and not site.person(link).needs_call
    site.upload(link, *stretch(14, 0, slow | {"pitch": -4}))
    (again,) = site.person(link).open_flags
    assert again.first_day == flag.first_day and again.directions["pitch"] == -1


def test_a_new_phone_ends_no_flag(sqlite_site):
    site, study = sqlite_site, sqlite_site.add_study(level="change", tasks=READING)
    moved, both = site.enrol(study, "P1"), site.enrol(study, "P2")
    second = {"baseline": "c" * 32, "order": 1, "progress": {"filled": 1, "needed": 7}}
    site.upload(moved, *stretch(40, 21), *stretch(20, 10, {"pitch": 4}), *stretch(9, 0, **second))
    site.upload(both, *stretch(40, 21), *stretch(20, 0, {"pitch": 4}), *stretch(9, 0, **second))
    assert site.person(moved).needs_call and site.person(both).open_flags[0].ongoing
    acknowledge(site, moved)
    page = site.sign_in().get(f"/studies/{study.id}").text
    assert page.count("not followed since") == 1 and "ended" not in page and not site.person(moved).needs_call


@pytest.mark.parametrize("ago", [3000, 365, 45, -400])
def test_a_session_with_a_wrong_date_moves_nothing_else(sqlite_site, ago):
    site, seen = sqlite_site, []
    for stray in ([], [session(today() - ago, step={"pitch": -4})]):
        study = site.add_study(level="change", tasks=READING)
        for number in range(3):
            link = site.enrol(study, f"P{number}")
            site.backdate(link, enrolled_at=30)
            site.upload(
                link, *stretch(30, 9), *stretch(8, 1, {"pitch": 4 + number}), *stray
            ).raise_for_status()
        person, arms = site.person(link), site.sign_in().get(f"/studies/{study.id}/arms").text
        rows = [(row["date"], row["week"], row["lasting"]) for row in site.export(study.id) if row["week"]]
        seen.append(
            (
                person.adherence(),
                person.open_flags,
                person.state,
                rows,
                arms.replace(study.id, "").partition("<dialog")[0],
            )
        )
    assert seen[0] == seen[1] and person.adherence().share == 1 and person.open_flags


def test_the_list_finds_what_it_shows_and_an_acknowledged_person_leaves_the_top(sqlite_site):
    site, study = sqlite_site, sqlite_site.add_study(level="change", tasks=READING)
    links = [site.enrol(study, f"P{number}") for number in range(1, 5)]
    for link, step in zip(links, ({"speech_rate": -4}, None, None), strict=False):
        site.upload(link, *stretch(30, 9), *stretch(8, 0, step))
    assert listed(site, study)[0] == "P1"
    acknowledge(site, links[0])
    assert listed(site, study) == ["P2", "P3", "P4", "P1"]
    site.upload(
        links[1], *stretch(30, 9, task="vowel"), *stretch(8, 0, {"pitch": -4, "speech_rate": 4}, task="vowel")
    )
    site.upload(links[2], state="paused")
    site.backdate(links[3], enrolled_at=5)
    assert listed(site, study, search="Speech rate down") == ["P1"]
    assert listed(site, study, search="stopped") == listed(site, study, show="stopped") == ["P3", "P4"]


def test_dropped_tasks_are_named(sqlite_site):
    site, link = sqlite_site, sqlite_site.enrol(sqlite_site.add_study(level="change"))
    site.upload(link, *stretch(40, 0), *stretch(40, 30, task="speech"))
    assert (site.person(link).state, site.person(link).needs_call) == ("tasks dropped", True)
    assert "stopped doing speech, vowel." in site.sign_in().get(f"/studies/{link.study}").text


def test_a_backlog_is_judged_once_and_holds_up_no_upload(site, monkeypatch):
    study, judged, follow = site.add_study(level="change"), [], Trend.follow
    link, other, backlog = site.enrol(study), site.enrol(study, "P2"), stretch(299, 0)

    def counting(*arguments, **options):
        if not judged:
            assert site.upload(other).status_code == 200
        judged.extend(found := follow(*arguments, **options))
        return found

    monkeypatch.setattr(Trend, "follow", counting)
    for start in range(0, 300, 30):
        site.upload(link, *backlog[start : start + 30])
    assert site.person(link).summary.tasks["reading"].compared == len(judged) == 300


@pytest.mark.parametrize("meanwhile", ["upload", "withdrawal"])
def test_a_summary_never_overwrites_what_came_meanwhile(site, monkeypatch, meanwhile):
    link, summarise = site.enrol(site.add_study(level="change")), Progress.summary
    site.upload(link, session(today() - 1))

    def interrupted(*arguments):
        site.upload(link, session(today())) if meanwhile == "upload" else site.withdraw(link)
        return summarise(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Progress, "summary", interrupted)
        pending.catch_up(site.database, link.study)
    (row,) = site.rows(participants)
    assert row.summary is None and bool(row.pending) == (meanwhile == "upload")


def test_summaries_are_made_without_a_reader(sqlite_site, monkeypatch):
    sqlite_site.upload(sqlite_site.enrol(sqlite_site.add_study(level="change")), session(today()))
    monkeypatch.setattr(pending, "_QUIET_SECONDS", 0.01)

    def is_made():
        assert sqlite_site.rows(participants)[0].summary

    with pending.summarising(sqlite_site.database):
        wait_until(is_made, AssertionError)


def test_a_large_study_has_pages(sqlite_site):
    alice, study = sqlite_site.sign_in(), sqlite_site.add_study()
    for number in range(51):
        sqlite_site.enrol(study, f"P{number:02}")
    first, second = (alice.get(f"/studies/{study.id}?page={number}").text for number in (1, 2))
    assert (first.count("<bdi>"), second.count("<bdi>")) == (50, 1) and "<bdi>P50" in second
