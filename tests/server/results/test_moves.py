"""Studies that move to newer measures, tasks that are done again, and the reasons of version 3."""

import csv
import io

import pytest

from privsdk._core import load_measures
from privsdk._protocol.description import parse_description
from privsdk_server._studies.days import today
from privsdk_server._studies.models import PinnedMeasures

from ..world import record, session

FIRST, NEWEST = load_measures("measures-1").card, load_measures().card
PINNED = PinnedMeasures.model_validate(FIRST, from_attributes=True)
TASKS = {f"task-{number}-kind": kind for number, kind in enumerate(NEWEST.kinds)}


def move(site, study_id, measures=NEWEST.id):
    return site.sign_in().post(f"/studies/{study_id}/move", data={"measures": measures})


def test_a_moved_study_keeps_its_links_and_tells_each_phone_only_what_it_knows(site):
    study = site.add_study(level="change", model=PINNED)
    link, alice, settings = site.enrol(study), site.sign_in(), f"/studies/{study.id}/settings"
    assert "first move the study" in alice.post(settings, data=TASKS).text
    assert "Newer measures" in alice.get(settings).text and not site.describe(link)["moves"]
    assert [move(site, study.id).status_code for _ in range(2)] == [303, 303]
    assert "Newer measures" not in alice.get(settings).text
    assert alice.post(settings, data=TASKS).status_code == 303
    described = parse_description(site.describe(link))
    (moved,) = described.moves
    assert (moved.model, moved.hash, described.record_versions) == (NEWEST.id, NEWEST.hash, [1, 2, 3])
    assert {task.kind for task in moved.tasks} - {task.kind for task in described.tasks} == {"syllables"}
    assert moved.tasks[-1].prompt == NEWEST.task("syllables").prompt
    assert site.enrol(study, "P2").hash == link.hash == FIRST.hash


def test_records_of_both_versions_are_taken_and_judged_apart(site):
    link = site.enrol(site.add_study(level="change", model=PINNED))
    site.backdate(link, enrolled_at=40)
    old = [
        session(today() - ago, card=FIRST, step={"pitch": 6} if ago < 20 else None)
        for ago in range(36, 12, -1)
    ]
    new = [session(today() - ago, baseline="c" * 32, step={"hoarseness": 6}) for ago in range(10, 0, -1)]
    assert site.upload(link, new[0]).json()["rejected"][0]["error"] == "unknown_model"
    move(site, link.study)
    assert site.upload(link, *new).status_code == site.upload(link, *old).status_code == 200
    assert site.upload(link, session(today(), card=FIRST) | {"change": new[0]["change"]}).status_code == 422
    flags = site.person(link).summary.flags
    assert [(flag.directions, flag.ongoing) for flag in flags] == [
        ({"pitch": 1}, False),
        ({"hoarseness": 1}, True),
    ]
    rows = site.export(link.study)
    assert {(row["model_id"], bool(row["hoarseness_change"])) for row in rows} == {
        (FIRST.id, False),
        (NEWEST.id, True),
    }
    alice, here = site.sign_in(), f"/studies/{link.study}"
    page = alice.get(f"{here}/participants/{link.participant}").text
    assert f"as the study had moved to {NEWEST.id}" in page and "as with a new phone" not in page
    for path in ("", "/arms", "/vectors.parquet"):
        alice.get(here + path).raise_for_status()


@pytest.mark.parametrize(
    ("design", "measures", "cause"),
    [
        ({}, NEWEST.id, "keeps its model"),
        ({"level": "change", "epsilon": 1, "budget": 99, "model": PINNED}, NEWEST.id, "with noise"),
        ({"level": "change"}, FIRST.id, "only to the newest"),
    ],
)
def test_a_move_that_cannot_work_is_refused(sqlite_site, design, measures, cause):
    answer = move(sqlite_site, sqlite_site.add_study(**design).id, measures)
    assert answer.status_code == 400 and cause in answer.text


@pytest.mark.parametrize("way", [1, -1], ids=["in order", "the redo first"])
def test_only_a_redo_counts(site, way):
    link, day = site.enrol(site.add_study(level="change")), today()
    tries = [
        session(day, step={"pitch": 9}),
        session(day, order=1, task="vowel"),
        session(day, order=2, format_version=3, reason="wrong task"),
        session(day, order=3, format_version=3, redo=True),
        session(day, order=4),
    ]
    for each in [session(day - 1), *tries][::way]:
        site.upload(link, each).raise_for_status()
    assert site.upload(link, *tries).json()["duplicates"] == len(tries)
    rows = site.export(link.study)
    assert [row["status"] for row in rows] == [
        "compared",
        "replaced",
        "compared",
        "unusable",
        *["compared"] * 2,
    ]
    assert rows[1]["pitch_change"] == rows[1]["distance"] == rows[1]["lasting"] == ""
    assert site.person(link).summary.tasks["reading"].compared == 3


def test_a_recording_that_was_too_noisy_gets_no_score(site):
    link = site.enrol(site.add_study())
    fields = {key: value for key, value in record().items() if key != "vectors"}
    site.upload(link, fields | {"format_version": 3, "reason": "too noisy"}).raise_for_status()
    assert [(row["reason"], row["score"]) for row in site.export(link.study)] == [("too noisy", "")]


def test_the_dictionary_says_what_each_measure_means_and_which_way_is_worse(sqlite_site):
    study = sqlite_site.add_study(level="change")
    text = sqlite_site.sign_in().get(f"/studies/{study.id}/dictionary.csv").text
    labels = {row[0]: row[4] for row in csv.reader(io.StringIO(text))}
    assert all(each.meaning.rstrip(".") in labels[f"{each.name}_change"] for each in NEWEST.measures)
    assert "Lower is worse" in labels["speech_rate_change"]
