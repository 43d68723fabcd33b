"""Endpoints, the budget, flags in words, checkpoints, a person's slope, and the page Arms."""

import html
import json
import re

import numpy as np
import pytest

from privsdk import Trend
from privsdk._protocol.link import parse_link
from privsdk_server._commands.demo import Story, simulate
from privsdk_server._results.analysis.course import course_of
from privsdk_server._results.analysis.series import Series, with_interval
from privsdk_server._results.change import pending
from privsdk_server._store.schema import checkpoints, session_records
from privsdk_server._studies.days import date_of, today
from privsdk_server._studies.tasks import parse_tasks

from ..world import noisy_change, read_csv, send_table, session

READING = parse_tasks([{"kind": "reading"}])
SLOWER, FASTER = {"speech_rate": -4, "pause_share": 4}, {"speech_rate": 4, "pause_share": -4}


def stretch(first_ago, last_ago, step=None, **options):
    return [session(today() - ago, step=step, **options) for ago in range(first_ago, last_ago - 1, -1)]


def words(page):
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", getattr(page, "text", page))).split())


def add_study(admin, *options):
    return admin("add-study", "Diary", "--researcher", "alice", "--consent", "1", *options)


def test_endpoints_go_from_the_design_to_the_link_and_the_export(admin, sqlite_site):
    site, made = sqlite_site, add_study(admin, "--endpoint", "Speech rate", "--endpoint", "hnr:Vowel")
    assert "consent form must say" in made.err
    link = parse_link(admin("enrol", made.out.strip(), "P1").out.strip())
    assert link.named_endpoints == [("speech_rate", "reading"), ("hnr", "vowel")]

    def sent(task, **endpoints):
        return session(today(), task=task) | {"format_version": 3, "endpoints": endpoints}

    for unasked in (sent("reading", pitch_percent=1), sent("speech", speech_rate_percent=1)):
        assert site.upload(link, unasked).json()["rejected"][0]["error"] == "wrong_settings"
    site.upload(link, sent("reading", speech_rate_percent=-4.25), sent("vowel", hnr_difference=1.5))
    rows = {
        row["task"]: (row["speech_rate_percent"], row["hnr_difference"]) for row in site.export(link.study)
    }
    assert rows == {"reading": ("-4.25", ""), "vowel": ("", "1.5")}
    alice = site.sign_in()
    described = read_csv(alice.get(f"/studies/{link.study}/dictionary.csv").content)
    units = {row["Variable / Field Name"]: row["Field Note"] for row in described}
    assert (units["speech_rate_percent"], units["hnr_difference"]) == ("percent change", "dB")
    assert "speech rate in reading and hnr in vowel" in words(alice.get(f"/studies/{link.study}/consent"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--endpoint", "speed"], "'speed' is no measure"),
        (["--endpoint", "speech_rate:vowel"], "give reading or speech"),
        (["--endpoint", "pitch:listening"], "no task 'listening'"),
        ([f"--endpoint={name}" for name in ("pitch", "hnr", "cpp", "jitter")], "at most 3"),
        (["--endpoint", "pitch", "--epsilon", 1, "--budget", 90], "without noise"),
        (["--endpoint", "pitch", "--model", "default"], "the level change"),
        (["--false-flags", 5], "such as 0.05"),
        (["--false-flags", 0], "such as 0.05"),
        (["--false-flags", 0.05, "--model", "default"], "only a study of change"),
    ],
)
def test_a_design_that_cannot_work_is_refused(admin, options, cause):
    assert add_study(admin, *options).refused(cause)


def test_a_running_study_adds_an_endpoint_only_with_new_consent_and_drops_none(admin, sqlite_site):
    study = add_study(admin, "--endpoint", "pitch").out.strip()
    admin("enrol", study, "P1")
    both = "--endpoint", "pitch", "--endpoint", "hnr"
    assert admin("edit-study", study, *both).refused("new consent version")
    assert admin("edit-study", study, *both, "--consent", "2").status == 0
    assert parse_link(admin("new-link", study, "P1").out.strip()).endpoints == "pitch:reading\nhnr:reading"
    answer = sqlite_site.sign_in().post(f"/studies/{study}/settings", data={"endpoint-1": "hnr"})
    assert "phones send pitch already" in answer.text


def test_an_endpoint_loses_its_task_only_once_phones_have_it(admin, tmp_path):
    study = add_study(admin, "--endpoint", "jitter").out.strip()
    (tmp_path / "tasks.toml").write_text('[[task]]\nkind = "reading"\n')
    assert admin("edit-study", study, "--tasks", "tasks.toml").refused("no task of this study gives jitter")
    admin("enrol", study, "P1")
    assert admin("edit-study", study, "--tasks", "tasks.toml").status == 0


def test_the_budget_is_the_studys_and_changing_it_judges_everyone_again(admin, sqlite_site):
    site, study = sqlite_site, sqlite_site.add_study(level="change", false_flags=0.5)
    link = site.enrol(study)
    site.backdate(link, enrolled_at=90)
    site.upload(link, *stretch(90, 41), *stretch(40, 0, {"speech_rate": -1.6}))
    (soon,) = site.person(link).open_flags
    assert admin("edit-study", study.id, "--false-flags", 0.001).status == 0
    assert all(late.first_day > soon.first_day for late in site.person(link).open_flags)
    assert "at most 0.1% of people in 180 days" in words(site.sign_in().get(f"/studies/{study.id}"))


def test_a_flag_is_in_a_clinicians_words_and_only_an_improvement_asks_for_no_call(sqlite_site):
    site, study = sqlite_site, sqlite_site.add_study(level="change", tasks=READING)
    stories = {
        "worse": stretch(70, 11) + stretch(10, 0, SLOWER),
        "better": stretch(70, 51) + stretch(50, 0, FASTER | {"pitch": 4}),
        "neither": stretch(70, 11) + stretch(10, 0, {"pitch": 4}),
        "recovered": stretch(70, 51) + stretch(50, 31, SLOWER) + stretch(30, 0),
        "relapsed": stretch(90, 61) + stretch(60, 21, FASTER) + stretch(20, 0),
        "slight": stretch(130, 81)
        + stretch(80, 21, {"speech_rate": 2})
        + stretch(20, 0, {"speech_rate": 0.2}),
        "mixed": stretch(70, 51) + stretch(50, 11, FASTER) + stretch(10, 0, FASTER | {"hoarseness": 4}),
    }
    people, alice = {}, site.sign_in()
    for name, batch in stories.items():
        site.upload(link := site.enrol(study, name), *batch).raise_for_status()
        people[name] = site.person(link)
    assert [name for name in people if people[name].needs_call] == ["worse", "neither", "relapsed", "mixed"]
    assert [name for name in people if people[name].improvements] == ["better", "mixed"]
    assert all(
        people[name].summary.flags and not people[name].current_flags for name in ("recovered", "slight")
    )
    (hoarse,) = people["mixed"].open_flags
    assert hoarse.directions == {"hoarseness": 1} and hoarse.first_day > today() - 10

    page, since = alice.get(f"/studies/{study.id}").text, date_of(people["worse"].open_flags[0].first_day)
    said = words(" ".join(re.findall("<summary>(.*?)</summary>", page, re.S)))
    assert f"Worse slower and more pauses, since {since.day} {since:%b}" in said
    assert all(text in said for text in ("Better faster", "Neither worse nor better", "lost an improvement"))
    assert "Speech rate down" in words(page) and "Speech rate" not in said
    last = {row["pseudonym"]: (row["lasting_words"], row["lasting_outlook"]) for row in site.export(study.id)}
    assert (last["worse"], last["recovered"]) == (("slower and more pauses", "worse"), ("", ""))
    found = alice.get(f"/studies/{study.id}", params={"search": "more pauses"}).text
    assert re.findall(r'<th scope="row"><a .+?<bdi>(.+?)</bdi>', found) == ["worse"]


@pytest.mark.parametrize("seed", range(2))
def test_sessions_that_come_bit_by_bit_give_what_they_give_at_once(site, seed):
    study, rng = site.add_study(level="change", tasks=READING), np.random.default_rng(seed)
    batch = []
    for ago in range(120, -1, -1):
        step = {"speech_rate": rng.normal(4 * (60 < ago < 90) - 4 * (ago < 25)), "hnr": rng.normal()}
        # Five phones, of which the first comes back when its trend is no longer kept.
        phone = "0" if ago > 45 or ago < 25 else str(ago // 5)
        batch.append(session(today() - ago, step=step, baseline=phone * 32))
    batch.insert(100, batch.pop(int(rng.integers(30, 60))))
    batch.insert(20, session(today() + 300))
    whole, gradual = site.enrol(study, "P1"), site.enrol(study, "P2")
    for link in (whole, gradual):
        site.backdate(link, enrolled_at=120)
    site.upload(whole, *batch)
    for part in np.array_split(batch, 15):
        site.upload(gradual, *part).raise_for_status()
        summary = site.person(gradual).summary
    assert summary == site.person(whole).summary and len(summary.flags) > 1
    lasting = [(row.id, row.lasting) for row in site.rows(session_records)]
    assert len(set(lasting)) == len(batch) and len(site.rows(checkpoints)) == 2
    site.withdraw(gradual)
    assert len(site.rows(checkpoints)) == 1


def test_a_new_session_has_few_others_judged_again_and_still_counts_them_all(sqlite_site, monkeypatch):
    site, judged, follow = sqlite_site, [], Trend.follow
    link = site.enrol(site.add_study(level="change", tasks=READING))
    site.backdate(link, enrolled_at=400)
    site.upload(link, *stretch(400, 1))
    site.person(link)
    monkeypatch.setattr(
        Trend, "follow", lambda *given, **more: judged.extend(given[-1]) or follow(*given, **more)
    )
    monkeypatch.setattr(pending, "MAX_SESSIONS", 401)
    assert [site.upload(link, session(today())).status_code for _ in range(2)] == [200, 413]
    assert site.person(link).summary.tasks["reading"].compared == 401 and 0 < len(judged) <= 14


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        (lambda day: 0 * day, "no clear trend"),
        (lambda day: day / 20, "moving"),
        (lambda day: np.minimum(day, 60) / 10, "levelled off"),
        (lambda day: -abs(day - 90) / 15, "turned"),
    ],
)
def test_a_persons_course_ignores_a_new_phone(shape, expected):
    days, noise = np.arange(180), np.random.default_rng(0).normal(size=180)
    course = course_of(Series.of(0 * days, days > 120, days, shape(days) + noise - 9 * (days > 120)))
    assert (course.shape, course.direction) == (expected, expected != "no clear trend")
    assert expected != "moving" or course.per_week == pytest.approx(0.35, abs=course.reach)
    assert expected != "levelled off" or abs(course.since - 60) < 10
    assert course_of(Series.of(0 * days[:20], 0 * days[:20], days[:20], noise[:20])) is None


def shown_and_analysed(site, admin, privsdk, study, column, *options):
    admin("export", study.id, "-o", "export.csv")
    found = json.loads(privsdk("analyse", "export.csv", "--endpoint", column, "--json", *options).out)
    page = site.sign_in().get(f"/studies/{study.id}/arms").text
    figure = words(page.partition(f'data-column="{column}">')[2].partition("</figure>")[0])
    for one in (*found["arms"], *found["differences"]):
        assert with_interval(one["per_week"], one["low"], one["high"]) in figure
    return found


def test_the_page_arms_shows_what_analyse_finds_in_the_export(sqlite_site, admin, privsdk):
    site, rng = sqlite_site, np.random.default_rng(0)
    study, scores = site.add_study(level="change", tasks=READING, endpoints="speech_rate"), ""
    for number in range(8):
        story = Story(
            60, 0.8, new_phone=30 if number == 1 else None, other_room=range(3, 9), recovery=number % 2
        )
        link = simulate(site.database, study, f"P{number}", story, rng, arm=("Sham", "Active")[number % 2])
        site.upload(link, session(today() - 900, step={"hnr": 9}))
        for ago in (70, 14, 7, 1):
            scores += f"P{number},{date_of(today() - ago)},{number % 2 * -ago + rng.normal():.2f}\n"
    site.sign_in().post(
        f"/studies/{study.id}/scores", files={"table": ("s", f"pseudonym,date,gose\n{scores}")}
    )
    found = shown_and_analysed(site, admin, privsdk, study, "speech_rate_percent", "--against", "score_gose")
    (difference,) = found["differences"]
    assert difference["arm"] == "Active" and 0 < difference["low"] < 2.5 * 4 / 9 < difference["high"]
    assert found["against"]["people"] == 8
    for column in ("hnr_change", "score_gose"):
        assert shown_and_analysed(site, admin, privsdk, study, column)["differences"]
    blind = site.join(study.id, "bob", "analyst", blinded=True).get(f"/studies/{study.id}/arms?control=Sham")
    assert "Everyone: +" in words(blind) and not re.search("Sham|Active|minus", blind.text)
    assert "a week" in words(site.sign_in().get(f"/studies/{study.id}/participants/{link.participant}"))


def test_with_noise_too_the_page_arms_agrees_with_analyse(sqlite_site, admin, privsdk):
    site, rng = sqlite_site, np.random.default_rng(0)
    study = site.add_study(level="change", epsilon=1, budget=90)
    for number in range(6):
        days = range(today() - 9, today())
        site.upload(site.enrol(study, f"P{number}"), *(noisy_change(day, rng.normal()) for day in days))
    send_table(
        site.sign_in(), study.id, "pseudonym,arm\n" + "".join(f"P{n},{'AB'[n % 2]}\n" for n in range(6))
    )
    assert shown_and_analysed(site, admin, privsdk, study, "pitch_change")["differences"]
