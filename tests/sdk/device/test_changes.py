"""What a device keeps and queues in a study that follows change."""

import shutil
import time
from dataclasses import replace
from datetime import date
from functools import partial

import numpy as np
import pytest

from privsdk import Baseline, PrivsdkError, measure
from privsdk._device.queue import QueueFull
from privsdk._device.upload import upload
from privsdk._protocol import Move, StudyTask
from privsdk._protocol.recorder import ModelMissing, PreparedFile

from ..sounds import HELLO, RATE
from .change_examples import EARLIER, MEASURES, PITCH, STUDY, change_link, close_to, queued, session, silence
from .examples import DAY, FIXTURES, START, speech


@pytest.fixture
def joined(restart):
    def join(*arguments, study=STUDY, **fields):
        device = restart()
        device.enrol(change_link(*arguments, **fields), study=study)
        return device

    return join


@pytest.fixture
def without_noise(monkeypatch):
    monkeypatch.setattr("privsdk._protocol.change.add_noise", lambda units, epsilon: units)


def add_once(device, heard, task, day=None):
    return device.add_file(PreparedFile(task, partial(device.recorder.add_once, heard, task)), day=day)


def fill(device, task="Story", kind="speech"):
    for seed in range(3):
        assert add_once(device, session(seed, kind=kind), task, date(2025, 12, 1 + seed))


def test_progress_is_sent_until_the_baseline_is_full_and_then_the_change(joined, restart):
    device, baseline = joined(), Baseline(3)
    device.add(silence(), "Story")
    fill(device)
    for seed in range(3):
        baseline.add(session(seed))
    restart().add(session(3, pitch=1.5), "Story")
    unusable, *filling, compared = queued(device)
    expected = baseline.compare(session(3, pitch=1.5))

    assert unusable.reason == "no signal"
    assert [(record.progress.filled, record.progress.needed) for record in filling] == [
        (1, 3),
        (2, 3),
        (3, 3),
    ]
    assert compared.change == close_to(expected.values, abs=0.00051)
    assert compared.change[PITCH] > 3 and not compared.conditions_changed
    assert compared.distance == pytest.approx(expected.distance, abs=0.001)
    assert [record.order for record in queued(device)] == [0, 0, 0, 0, 1]
    assert {(record.baseline, record.measures) for record in queued(device)} == {(compared.baseline, None)}


def test_the_level_measures_adds_the_absolute_values_and_stays_under_two_kilobytes(joined):
    name = "🗣" * 64
    device = joined("measures", study=STUDY.model_copy(update={"tasks": [], "record_versions": [3]}))
    fill(device, name)
    longest = dict.fromkeys(MEASURES.names, -0.000123456)
    device.add(replace(session(3), values=longest), name)
    first, *_ = queued(device)
    assert first.progress and first.measures == close_to(session(0).values, rel=1e-4)
    assert max(map(len, device.queue.batch(9, 10**6).values())) < 2000 and len(queued(device)) == 4


def test_each_task_has_its_own_baseline_which_a_new_link_keeps_and_a_new_enrolment_does_not(joined):
    device = joined()
    fill(device)
    device.add(session(0, kind="reading"), "passage")
    device.add(session(0), None)
    joined(token="n" * 43).add(session(3), "Story")
    *_, passage, unprompted, renewed = records = queued(device)
    assert (passage.progress.filled, unprompted.progress.filled, unprompted.task) == (1, 1, None)
    assert renewed.change and len({record.baseline for record in records}) == 3

    device.forget()
    joined().add(session(3), "Story")
    (again,) = queued(device)
    assert (again.progress.filled, again.order) == (1, 0) and again.baseline != renewed.baseline


def test_withdrawal_leaves_nothing_of_the_baseline_on_disk(joined, folder):
    device, pitch = joined(), repr(session(0).values["pitch"]).encode()
    fill(device)
    assert pitch in (folder / "device.db").read_bytes()
    assert pitch[:5] not in b"".join(device.queue.batch(9, 10**6).values())
    device.begin_withdrawal()
    assert not any(pitch in path.read_bytes() for path in folder.iterdir())


def test_a_session_that_is_refused_or_repeated_leaves_the_baseline_alone(joined):
    device = joined()
    assert add_once(device, session(0), "Story")
    assert not add_once(device, session(0), "Story", day=date(2025, 5, 5))
    with pytest.raises(PrivsdkError, match="clock"):
        device.add(session(1), "Story", day=date(1970, 1, 1))
    with pytest.raises(PrivsdkError, match="give a Session"):
        device.add(speech())
    device.queue.max_bytes = 1
    with pytest.raises(QueueFull):
        device.add(session(1), "Story")
    assert device.status().tasks[0].filled == len(queued(device)) == 1


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="needs POSIX time zones")
def test_the_day_is_the_participants_own(joined, clock):
    device = joined()
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", "HST10")
            time.tzset()
            for seed in range(3):
                device.add(session(seed), "Story")
                clock.now += 3600
            device.add(session(3), "Story", day=date(2025, 12, 31))
    finally:
        time.tzset()
    days = [(record.day, record.order) for record in queued(device)]
    assert days == [("2025-12-31", 0), ("2026-01-01", 0), ("2026-01-01", 1), ("2025-12-31", 1)]


def test_a_task_is_due_until_a_usable_session_and_again_after_its_interval(joined, clock):
    device = joined()

    def due():
        return [task.name for task in device.status().tasks if task.due]

    device.add(silence(), "Story")
    assert due() == ["Story", "passage"]
    device.add(session(0), "Story")
    device.add(session(0, kind="reading"), "passage")
    device.add(session(1), "Story", day=date(2025, 5, 5))
    assert due() == []
    clock.now += 6 * DAY
    assert due() == ["Story"]
    clock.now += DAY
    assert due() == ["Story", "passage"]


def test_measures_that_this_release_lacks_are_refused(joined, restart):
    for fields in ({"model": "measures-99"}, {"hash": "0" * 64}):
        with pytest.raises(ModelMissing, match="upgrade"):
            joined(**fields)
    assert not restart().is_enrolled


def test_with_noise_only_the_noisy_values_depend_on_the_audio(joined, clock, server):
    """An empty day, a day of filling and a day of change are sent alike, when they end and not before."""
    device = joined(epsilon=1, budget=3, server=server.url)
    server.pages["/v1/study"] = (200, STUDY.model_dump())
    for day in ([], [silence(), *map(session, range(3))], [session(3, pitch=1.5)]):
        for each in day:
            add_once(device, each, "Story")
        assert upload(device).sent == 0
        clock.now += DAY
        assert upload(device).sent == 1
    sent = [record for _, _, records in server.requests for record in records]
    assert [record.pop("period_start") for record in sent] == [START, START + DAY, START + 2 * DAY]
    assert len({tuple(record.pop("units")) for record in sent}) == 3
    assert sent[0] | {"id": ""} == sent[1] | {"id": ""} == sent[2] | {"id": ""}
    assert (server.states[0], server.states[-1], device.ledger.spent) == ("active", "budget spent", 3)
    with pytest.raises(PrivsdkError, match="budget is spent"):
        device.add(session(4), "Story")


def test_a_periods_audio_moves_only_its_own_record_once_the_baseline_is_full(joined, clock, without_noise):
    def units(second_day):
        device = joined(epsilon=1, budget=99)
        fill(device)
        for day in ([], second_day, [session(5, pitch=0.9)]):
            for each in day:
                add_once(device, each, "Story")
            clock.now += DAY
        device.flush()
        found = [record.units for record in queued(device)]
        device.forget()
        return found

    quiet, loud = units([]), units([session(4, pitch=3), session(5, pitch=0.9)])
    assert not any(quiet[0] + quiet[1] + loud[0])
    assert loud[1][PITCH] > 0 and np.abs(loud[1]).sum() <= 1024
    assert quiet[2] == loud[2] and quiet[2][PITCH] < 0


def test_with_noise_another_room_leaves_out_the_measures_that_it_moves(joined, clock, without_noise):
    device, usual = joined(epsilon=1, budget=9), session(3, pitch=1.2)
    fill(device)
    device.add(replace(usual, conditions=usual.conditions | {"snr": 0, "band_high": 1500}), "Story")
    clock.now += DAY
    device.flush()
    (record,) = queued(device)
    sensitive = [unit for unit, each in zip(record.units, MEASURES.measures, strict=True) if each.sensitive]
    assert sensitive and not any(sensitive) and any(record.units)


def test_noise_can_be_raised_but_not_added(joined):
    device = joined()
    with pytest.raises(PrivsdkError, match="leave --epsilon out"):
        device.set_privacy(1, 9)
    device.forget()
    joined(epsilon=2, budget=9).set_privacy(1, None)
    assert device.epsilon == 1


def test_an_upload_brings_new_tasks_and_a_begun_baseline_keeps_its_length(joined, server):
    device = joined(server=server.url)
    device.add(session(0), "Story")
    assert upload(device).sent == 1 and device.description == STUDY
    tasks = [*STUDY.tasks, StudyTask(name="ah", kind="vowel", prompt="Say ah.")]
    server.pages["/v1/study"] = (
        200,
        STUDY.model_dump() | {"baseline_sessions": 5, "tasks": [dict(t) for t in tasks]},
    )
    upload(device)
    assert [(task.name, task.needed) for task in device.status().tasks] == [
        ("Story", 3),
        ("passage", 5),
        ("ah", 5),
    ]


def test_a_closed_study_keeps_the_queue_and_takes_no_session_until_it_opens(joined, server):
    device = joined(server=server.url)
    device.add(session(0), "Story")
    server.script = [(403, {"error": "closed"})]
    with pytest.raises(PrivsdkError, match="closed"):
        upload(device)
    with pytest.raises(PrivsdkError, match="closed"):
        device.add(session(1), "Story")
    server.pages["/v1/study"] = (200, STUDY.model_dump())
    assert upload(device).sent == 1 and add_once(device, session(1), "Story")


def test_version_3_of_the_store_opens_whole(folder, restart):
    shutil.copytree(FIXTURES.with_name("version-3") / "python", folder)
    device = restart()
    assert device.description == STUDY
    assert [(task.filled, task.needed, task.last_day) for task in device.status().tasks] == [
        (3, 3, "2026-01-01"),
        (1, 3, "2025-12-30"),
    ]
    assert [record.order for record in queued(device)] == [0, 1, 2, 3, 0]
    assert queued(device)[3].change[PITCH] > 3
    for day, filled in [(30, 1), (31, 2)]:
        device.add(session(day, kind="reading", measures="measures-1"), "passage", day=date(2025, 12, day))
        assert device.status().tasks[1].filled == filled


def test_version_5_of_the_store_opens_whole(folder, restart, clock):
    shutil.copytree(FIXTURES.with_name("version-5") / "python", folder)
    device = restart()
    assert device.last_day == date(2026, 1, 31)
    device.add(session(9, measures="measures-1"), "Story", day=date(2025, 12, 30))
    clock.now += DAY
    device.check()
    assert [(record.task, record.day, record.progress.filled) for record in queued(device)] == [
        ("Story", "2025-12-30", 1),
        ("Story", "2025-12-31", 2),
        ("Story", "2025-12-30", 2),
        (None, "2026-01-01", 1),
    ]


def test_a_debit_is_flushed_past_the_drives_cache(restart):
    assert restart().database.value("PRAGMA fullfsync") == 1


def test_with_noise_a_redo_takes_the_place_of_its_tasks_sessions_alone(joined, clock, without_noise):
    def units(*tries):
        device = joined(epsilon=1, budget=99)
        fill(device)
        fill(device, "passage", "reading")
        device.add(session(3, pitch=1.02, kind="reading"), "passage")
        for pitch, redo in tries:
            device.add(session(4, pitch=pitch), "Story", redo=redo)
        clock.now += DAY
        device.flush()
        (record,) = queued(device)
        device.forget()
        return record.units

    assert units((0.8, False), (1.1, True)) == units((1.1, False)) != units((0.8, False), (1.1, False))


def test_only_a_task_can_be_redone(joined):
    with pytest.raises(PrivsdkError, match="only a task"):
        joined().add(session(0), redo=True)


def test_version_6_of_the_store_opens_whole(folder, restart):
    shutil.copytree(FIXTURES.with_name("version-6") / "python", folder)
    device = restart()
    assert (device.agreement.version, device.is_agreement_due, device.has_stopped) == ("2026-01", True, False)
    assert device.description.consent.text == "We ask.\n\nYou decide."
    device.add(session(9, measures="measures-1"), "Story", redo=True)
    *_, earlier, redone = queued(device)
    assert (earlier.format_version, earlier.redo, redone.redo) == (3, None, True)
    assert earlier.endpoints.keys() == redone.endpoints.keys() == {"pitch_percent"}


def test_a_program_that_names_no_measures_goes_on_in_a_study_of_the_first(joined):
    device = joined("measures", **EARLIER)
    device.add(measure(HELLO, RATE), "Story")
    (record,) = queued(device)
    assert record.measures == close_to(measure(HELLO, RATE, measures=EARLIER["model"]).values, rel=1e-4)
    with pytest.raises(PrivsdkError, match=r"measures=device\.measures_id"):
        device.add(measure(HELLO, RATE, measures=MEASURES.id), "Story")


def test_a_study_with_noise_never_moves(joined):
    move = Move(model=MEASURES.id, hash=MEASURES.hash)
    moved = STUDY.model_copy(update={"moves": [move]})
    assert joined(epsilon=1, budget=9, study=moved, **EARLIER).measures_id == EARLIER["model"]
