import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from privsdk import PrivsdkError
from privsdk._core.model import load_model
from privsdk._device.queue import QueueFull
from privsdk._protocol.coding import coefficients
from privsdk._protocol.recorder import PreparedFile

from .examples import CARD, DAY, FIXTURES, START, features, link, queued, speech


@pytest.mark.parametrize(("level", "seconds"), [("ordered", 4.56), ("unordered", 3.8), ("pooled", 3.8)])
def test_a_session_survives_a_restart_and_becomes_one_record(enrolled, restart, level, seconds):
    enrolled(level).add(speech(12, level=4), "read")
    device = restart()
    device.add(features([], reason="too short"), "read")
    device.add(speech(12, level=2), "read")
    assert not queued(device)
    assert (device.flush(), device.flush()) == (1, 0)
    (record,) = queued(device)
    assert (record.level, record.task, record.period_start) == (level, "read", START)
    assert record.speech_seconds == seconds
    assert coefficients(record, CARD).mean(axis=0).tolist() == [0.5, 0.5]


def test_tasks_and_days_are_kept_apart(enrolled, clock):
    device = enrolled()
    device.add(speech(), "read")
    device.add(speech())
    clock.now += DAY
    device.add(speech())
    assert len(queued(device)) == 2
    device.flush()
    expected = [(START, None), (START, "read"), (START + DAY, None)]
    assert [(record.period_start, record.task) for record in queued(device)] == expected


def test_missing_data_has_its_reason(enrolled):
    device = enrolled()
    for reasons in (["too short", "no signal"], ["no speech", "no signal"]):
        for reason in reasons:
            device.add(features([], reason=reason))
        device.flush()
    device.add(speech(4))
    device.flush()
    assert [record.reason for record in queued(device)] == ["no signal", "no speech", "too little speech"]


def test_an_endless_session_does_not_grow_without_bound(enrolled, monkeypatch):
    monkeypatch.setattr("privsdk._vectors.recorder._MAX_BUFFER_VALUES", 40)
    device = enrolled()
    for _ in range(4):
        device.add(speech(10))
    assert [record.vectors.rows for record in queued(device)] == [20, 20]


def test_a_full_queue_says_so_and_drops_nothing(enrolled):
    device = enrolled()
    device.queue.max_bytes = 2100
    with pytest.raises(QueueFull, match="privsdk upload"):
        for _ in range(10):
            device.add(speech())
            device.flush()
    ids = device.queue.ids()
    assert len(ids) == 3 and device.queue.size_bytes <= 2100
    device.queue.remove(ids[:2])
    device.check()
    assert device.queue.size_bytes == sum(len(record.to_json()) for record in queued(device))


def test_a_batch_is_bounded_in_records_and_bytes(enrolled):
    device = enrolled()
    for _ in range(4):
        device.add(speech())
        device.flush()
    limits = [(3, 10**6), (9, 400), (9, 1)]
    assert [list(device.queue.batch(*limit)) for limit in limits] == [
        device.queue.ids()[:n] for n in (3, 2, 1)
    ]


@pytest.mark.parametrize(
    ("heard", "task", "cause"),
    [
        (speech(card=CARD.model_copy(update={"hash": "0" * 64})), None, "the study uses"),
        (speech(vad="off"), None, "speech detection was off"),
        (speech(), "a\nb", "printable"),
    ],
)
def test_what_the_study_must_not_get_is_refused(enrolled, heard, task, cause):
    device = enrolled()
    with pytest.raises(PrivsdkError, match=cause):
        device.add(heard, task)
    assert device.flush() == 0


def test_enrolment_needs_the_pinned_model(restart):
    device, paper = restart(), load_model("paper").card
    for text, cause in [
        (link(), "missing"),
        (link(model=paper.id), f"not {paper.id}"),
        (link(epsilon=1, budget=9, model=paper.id, hash=paper.hash), "not sealed"),
    ]:
        with pytest.raises(PrivsdkError, match=cause):
            device.enrol(text)
    assert not device.is_enrolled and device.ledger.budget is None


def test_a_new_link_keeps_the_queue_and_another_study_never_gets_it(enrolled):
    device = enrolled()
    device.add(speech())
    device.flush()
    device.enrol(link(token="n" * 43))
    with pytest.raises(PrivsdkError, match="already enrolled"):
        enrolled(study="0" * 32)
    assert (device.link.token, len(queued(device))) == ("n" * 43, 1)


def test_forgetting_leaves_no_trace_on_disk(enrolled, folder):
    device = enrolled()
    device.add(speech(), "first task")
    device.flush()
    device.add(speech(), "second task")
    secrets = [device.link.token.encode(), b"first task", b"second task"]
    assert all(secret in (folder / "device.db").read_bytes() for secret in secrets)
    device.forget()
    assert not any(secret in file.read_bytes() for file in folder.iterdir() for secret in secrets)
    assert os.name != "posix" or (folder / "device.db").stat().st_mode & 0o077 == 0


def test_version_1_of_the_store_opens_whole(folder, restart, clock):
    shutil.copytree(FIXTURES / "python", folder)
    clock.now = START + 2 * DAY
    device = restart()
    status = device.status()
    assert (status.queued, status.rejected, status.epsilon, status.spent, status.budget) == (
        2,
        1,
        100,
        100,
        300,
    )
    device.enrol(link(), str(FIXTURES / "model"))
    assert device.flush() == 1
    assert coefficients(queued(device)[-1], CARD).tolist() == [pytest.approx([-1, -1], abs=0.7)]


def test_version_2_of_the_store_opens_whole(folder, restart, clock):
    shutil.copytree(FIXTURES.with_name("version-2") / "python", folder)
    device = restart()
    device.enrol(link(epsilon=100, budget=300), str(FIXTURES / "model"))
    assert (device.status().queued, device.ledger.spent) == (2, 200)
    assert not device.add_file(
        PreparedFile(
            None,
            lambda start, *_: device.recorder._add_blocks(speech().meta, [speech()], "first", None, start),
        )
    )
    assert device.confirm_periods(clock.now) and device.ledger.spent == 0
    clock.now += DAY
    assert device.flush() == 1
    assert coefficients(queued(device)[0], CARD).tolist() == [pytest.approx([1, 1], abs=0.7)]


def test_a_newer_or_damaged_store_is_left_alone(enrolled, restart, folder):
    enrolled()
    with closing(sqlite3.connect(folder / "device.db")) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(PrivsdkError, match="upgrade"):
        restart()
    (folder / "device.db").write_bytes(b"damaged" * 999)
    with pytest.raises(PrivsdkError, match="not a database"):
        restart()
    assert (folder / "device.db").read_bytes() == b"damaged" * 999
