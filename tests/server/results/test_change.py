"""Change records, lasting change, and who needs a call."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from privsdk._core import load_measures
from privsdk_server._commands.demo import Story, simulate
from privsdk_server._results.adherence import Adherence, DaySet, task_adherence
from privsdk_server._results.analysis.series import mean_of_people
from privsdk_server._studies.days import today
from privsdk_server._studies.tasks import parse_tasks

from ..world import links_in, noisy_change, record, session

HIGHER = {"pitch": 4}
READING = parse_tasks([{"kind": "reading"}])


def course(usual, changed, **options):
    """Daily sessions up to yesterday, of which the last `changed` have a higher pitch."""
    days = range(today() - usual - changed, today())
    return [
        session(day, step=HIGHER if index >= usual else None, **options) for index, day in enumerate(days)
    ]


def errors(answer):
    return [rejection["error"] for rejection in answer.json()["rejected"]]


def test_a_study_takes_only_its_own_kind_of_record(site):
    plain = site.enrol(site.add_study(level="change"))
    noisy = site.enrol(site.add_study(level="change", epsilon=1, budget=9))
    absolute = session(20_000, level="measures", measures=[1.0] * len(load_measures().card.names))
    wrong = [absolute, noisy_change(20_000), session(20_000) | {"model_hash": "0" * 64}, record()]
    wrong += [session(20_000) | {"change": [0.0]}]
    assert errors(site.upload(plain, session(20_000), *wrong)) == [
        *["wrong_settings"] * 2,
        "unknown_model",
        *["invalid_record"] * 2,
    ]
    wrong = [session(20_000), noisy_change(20_000, epsilon=2.0), noisy_change(20_000, clip=5.0)]
    assert errors(site.upload(noisy, *wrong, noisy_change(20_000, hours=48))) == ["wrong_settings"] * 4
    assert site.export(plain.study) == site.export(noisy.study) == []
    for link, good in ((plain, session(20_000)), (noisy, noisy_change(20_000, epsilon=0.5))):
        assert [site.upload(link, good).json()["stored"] for _ in range(2)] == [1, 0]
        assert errors(site.upload(link, good | {"baseline": "c" * 32})) == ["id_conflict"]


def test_a_lasting_change_is_the_same_in_whatever_order_the_records_come(site):
    study, batch = site.add_study(level="change"), course(20, 8) + course(28, 0, task="vowel")
    ordered, shuffled = site.enrol(study, "P1"), site.enrol(study, "P2")
    site.upload(ordered, *batch)
    random.Random(0).shuffle(batch)
    for start in range(0, len(batch), 8):
        site.upload(shuffled, *batch[start : start + 8])
    (flag,) = site.person(ordered).open_flags
    assert (flag.task, flag.directions, flag.ongoing) == ("reading", {"pitch": 1}, True)
    assert today() - 8 < flag.first_day <= today() - 4
    assert site.person(shuffled).summary == site.person(ordered).summary
    rows = [
        (row["date"], row["task"], row["lasting"], row["lasting_measures"]) for row in site.export(study.id)
    ]
    assert rows[:56] == rows[56:]
    assert sum(row[2:] == ("1", "pitch up") for row in rows[:56]) == today() - flag.first_day


def test_a_new_phone_and_another_room_are_no_change_in_the_person(sqlite_site):
    site, study = sqlite_site, sqlite_site.add_study(level="change")
    sensitive = next(measure.name for measure in load_measures().card.measures if measure.sensitive)
    days = range(today() - 30, today())

    def flags(name, later):
        link = site.enrol(study, name)
        site.upload(link, *map(session, days[:20]), *map(later, days[20:])).raise_for_status()
        return len(site.person(link).summary.flags)

    assert flags("here", lambda day: session(day, step={sensitive: 4})) == 1
    assert flags("away", lambda day: session(day, step={sensitive: 4}, conditions_changed=True)) == 0
    assert flags("phones", lambda day: session(day, step={sensitive: 4}, baseline=f"{day // 2:032}")) == 0


def test_a_note_acknowledges_what_was_seen_while_it_goes_on(site):
    link, alice = site.enrol(site.add_study(level="change")), site.sign_in()
    reading, path = course(20, 10), f"/studies/{link.study}/participants/{link.participant}/notes"
    site.upload(link, *reading[:-2])
    form = {"key": "k" * 43, "note": "Called.\r\nHas a cold.", site.person(link).open_flags[0].key: "on"}
    site.upload(link, *course(20, 10, task="vowel"))
    assert "Note: say what was done" in alice.post(path, data=form | {"note": " "}).text
    assert [alice.post(path, data=form).status_code for _ in range(2)] == [303, 303]
    site.upload(link, *reading[-2:])
    person = site.person(link)
    assert [(note.author, note.text) for note in person.notes] == [("alice", "Called.\nHas a cold.")]
    assert [flag.task for flag in person.open_flags] == ["vowel"] and len(person.current_flags) == 2


def test_another_measure_opens_a_flag_again_and_an_old_one_needs_no_call(sqlite_site):
    site, study, now = sqlite_site, sqlite_site.add_study(level="change", tasks=READING), today()
    link, past = site.enrol(study), site.enrol(study, "P2")
    site.upload(link, *course(20, 20)[:-10])
    form = {"note": "Called.", site.person(link).open_flags[0].key: "on"}
    site.sign_in().post(f"/studies/{study.id}/participants/{link.participant}/notes", data=form)
    assert not site.person(link).open_flags
    site.upload(link, *(session(day, step=HIGHER | {"speech_rate": -4}) for day in range(now - 10, now)))
    assert site.person(link).open_flags[0].directions["speech_rate"] == -1
    site.upload(past, *course(20, 40)[:-30], *course(30, 0))
    assert site.person(past).summary.flags and not site.person(past).needs_call


def test_chance_raises_no_more_flags_than_the_page_says(sqlite_site):
    study = sqlite_site.add_study(level="change", tasks=READING)
    rng = np.random.default_rng(0)
    links = [simulate(sqlite_site.database, study, f"P{number}", Story(107), rng) for number in range(30)]
    summaries = [sqlite_site.person(link).summary for link in links]
    flags = sum(bool(one.flags) for one in summaries)
    expected = sum(one.chance_of_flag(study) for one in summaries)
    assert expected == pytest.approx(30 * (1 - 0.9 ** (107 / 180)))
    assert flags < expected + 2 * expected**0.5


def test_each_way_of_stopping_is_named(site):
    study, now = site.add_study(level="change", tasks=READING), today()
    old, muted = session(now - 6), session(now - 1, reason="no signal")
    for expected, batch, state, silent_days in [
        ("active", [session(now - 2)], None, 2.5),
        ("stopped", [old], "active", 6),
        ("stopped", [old, session(now + 30)], None, 6),
        ("heartbeats only", [old], "active", 0),
        ("heartbeats only", [], "a state from the future", 0),
        ("paused", [session(now)], "paused", 0),
        ("no permission", [old], "no permission", 6),
        ("muted microphone", [old, muted], "active", 0),
        ("unusable recordings", [old, muted | {"reason": "too short"}], "active", 0),
    ]:
        link = site.enrol(study, f"{expected}-{state}")
        site.upload(link, *batch, state=state).raise_for_status()
        site.backdate(link, enrolled_at=10, heartbeat_at=silent_days)
        person = site.person(link)
        assert (person.state, person.needs_call) == (expected, expected != "active")
    alice, theirs = site.sign_in(), f"/studies/{study.id}/participants/{link.participant}"
    alice.post(f"{theirs}/notes", data={"note": "Showed them how."})
    assert site.person(link).has_stopped and not site.person(link).needs_call
    alice.post(f"{theirs}/revoke")
    assert site.person(link).state == "revoked"
    (link,) = links_in(alice.post(f"{theirs}/link"))
    assert site.person(link).state == "new link"
    site.upload(link, session(now))
    assert site.person(link).state == "active"


def test_each_way_of_stopping_is_named_in_a_study_of_vectors(site):
    plain, noisy, now = site.add_study(), site.add_study(epsilon=1, budget=2), today()
    nothing = record(np.zeros((0, 896), np.float32), day=now - 1)
    for expected, study, batch, state in [
        ("active", plain, [record(day=now - 1), nothing | {"reason": "paused"}], None),
        ("paused", plain, [nothing | {"reason": "paused"}], None),
        ("no permission", plain, [nothing | {"reason": "no permission"}], None),
        ("heartbeats only", plain, [record(day=now - 5)], None),
        ("paused", noisy, [], "paused"),
        ("budget spent", noisy, [], "budget spent"),
        ("budget spent", noisy, [record(epsilon=1, day=now - day) for day in (8, 9)], None),
    ]:
        link = site.enrol(study, f"{expected}-{state}")
        site.upload(link, *batch, state=state).raise_for_status()
        site.backdate(link, enrolled_at=10)
        assert site.person(link).state == expected


def test_a_weekly_task_is_not_overdue_after_days_and_nothing_is_due_after_the_end(sqlite_site):
    site, tasks = sqlite_site, parse_tasks([{"kind": "reading", "every_days": 7}])
    for days, state, due in ((None, "active", 4), (21, "finished", 3)):
        link = site.enrol(site.add_study(level="change", tasks=tasks, days=days))
        site.upload(link, *(session(today() - ago) for ago in (30, 29, 16, 8)))
        site.backdate(link, enrolled_at=30, heartbeat_at=8)
        assert (site.person(link).state, site.person(link).adherence()) == (state, Adherence(due - 1, due))


def test_a_clock_in_the_past_does_not_end_someones_time(sqlite_site):
    link = sqlite_site.enrol(sqlite_site.add_study(level="change", days=30))
    sqlite_site.upload(link, session(11_000))
    sqlite_site.backdate(link, enrolled_at=10, heartbeat_at=9)
    assert sqlite_site.person(link).state == "stopped"


@settings(derandomize=True, database=None, deadline=None)
@given(st.sets(st.integers(90, 160)), st.integers(1, 9), st.integers(0, 50), st.integers(80, 170))
def test_adherence_counts_the_stretches_that_have_a_session(done, every, length, since):
    days = range(100, 100 + length)
    stretches = [days[at : at + every] for at in range(0, length - every + 1, every)]
    kept = [bool(done & set(stretch)) for stretch in stretches if stretch.stop > since]
    bits = DaySet()
    for day in done:
        bits.add(day)
    assert task_adherence(bits, every, days, since) == Adherence(sum(kept), len(kept))


@pytest.mark.parametrize("people", [3, 5, 40])
def test_an_arms_interval_covers_its_true_mean_95_times_in_100(people):
    values = np.random.default_rng(0).normal(2, 3, (people + 2, 20_000))
    values[:2] = np.nan
    mean = mean_of_people(values)
    assert np.mean(abs(mean.value - 2) < mean.reach) == pytest.approx(0.95, abs=0.005)
    assert np.isnan(mean_of_people(values[:4]).value).all()
