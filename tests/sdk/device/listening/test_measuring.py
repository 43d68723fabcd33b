"""`listen` in a study that follows change."""

from datetime import date, datetime
from types import SimpleNamespace

import numpy as np
import pytest

from privsdk import PrivsdkError, measure
from privsdk._commands.listen import _into_study
from privsdk._device.device import Device
from privsdk._device.listening.display import Display
from privsdk._device.listening.loop import Schedule

from ...sounds import HELLO_FILE
from ..change_examples import EARLIER, STUDY, change_link, close_to, queued
from ..examples import DAY, START
from .signals import repeated
from .test_periods import Playback

MIDNIGHT = datetime(2026, 1, 2).timestamp()


class Room(Playback):
    """It speaks in every stretch. `meanwhile` runs at the end of each pause."""

    def __init__(self, clock, meanwhile=lambda: None, seconds=4):
        super().__init__(repeated(seconds), clock)
        self.began, self.meanwhile = clock.now, meanwhile

    def wait_until(self, seconds):
        self.clock.now = self.began + seconds
        self.meanwhile()
        return seconds


@pytest.fixture
def join(restart, clock, monkeypatch):
    monkeypatch.setattr("privsdk._commands.listen.Device", lambda folder: Device(folder, clock))

    def enrol(**fields):
        device = restart()
        device.enrol(change_link(**fields), study=STUDY)
        return device

    return enrol


def listen_in(room, device, schedule, task=None):
    setup = SimpleNamespace(
        open_source=lambda: room,
        display=Display("speech"),
        schedule=schedule,
        microphone=None,
        voice=None,
        redo=False,
    )
    _into_study(device.recorder, device, setup, task and task.name)


def test_a_prompted_task_gives_what_its_recording_gives(listen, join):
    device, samples = join(level="measures"), repeated(5)
    result = listen(samples.tobytes(), "--task", "story")
    (record,) = queued(device)
    assert record.measures == close_to(measure(samples, 16_000).values, rel=1e-4)
    assert "Tell of your day.\nTake your time." in result.err and "has 1 of 3" in result.out
    assert listen(b"", "--task", "song").refused("no task song")
    assert "nothing was heard" in listen(b"", "--task", "story").out and len(queued(device)) == 1


def test_the_stretches_of_one_day_are_one_session(join, clock, capsys):
    clock.now = MIDNIGHT - 1500
    device = join()
    listen_in(Room(clock), device, Schedule(4, 600, 2404))
    assert [(record.day, record.task) for record in queued(device)] == [
        ("2026-01-01", None),
        ("2026-01-02", None),
    ]
    out = capsys.readouterr().out
    assert "12.0 s heard" in out and "8.0 s heard" in out


def test_midnight_does_not_cut_a_task(join, clock):
    clock.now = MIDNIGHT - 2
    device = join()
    listen_in(Room(clock), device, Schedule(), STUDY.tasks[0])
    assert [(record.day, record.progress.filled) for record in queued(device)] == [("2026-01-01", 1)]


def test_with_noise_a_session_is_filed_before_another_process_closes_its_period(
    join, restart, clock, monkeypatch
):
    monkeypatch.setattr("privsdk._protocol.change.add_noise", lambda units, epsilon: units)
    clock.now = START + DAY - 300
    device = join(epsilon=1, budget=9)
    for seconds in (3, 4, 5):
        device.add(measure(repeated(seconds), 16_000), None, day=date(2025, 12, seconds))
    listen_in(Room(clock, restart().close_periods, 6), device, Schedule(6, 600, 606))
    (record,) = queued(device)
    assert record.period_start == START and np.any(record.units)


@pytest.mark.parametrize(("task", "records"), [(None, 1), (STUDY.tasks[0], 0)], ids=["listening", "a task"])
def test_a_fault_keeps_what_was_overheard_but_not_half_a_task(join, clock, task, records):
    class Unplugged(Room):
        def record(self, frames):
            yield from super().record(frames)
            raise PrivsdkError("unplugged")

    device = join()
    with pytest.raises(PrivsdkError, match="unplugged"):
        listen_in(Unplugged(clock), device, Schedule(), task)
    assert len(queued(device)) == records


def test_a_withdrawal_closes_the_microphone(join, restart, clock):
    device, room = join(), Room(clock, seconds=60)
    record = room.record
    room.record = lambda frames: restart().begin_withdrawal() or record(frames)
    with pytest.raises(PrivsdkError, match="withdrawing"):
        listen_in(room, device, Schedule())
    assert clock.now - room.began < 6 and not device.status().tasks[2:]


class Killed(BaseException):
    """No handler of the program catches it, so nothing is saved on the way out."""


def kill_after(seconds, device, clock):
    class Doomed(Room):
        def record(self, frames):
            yield from super().record(frames)
            raise Killed

    with pytest.raises(Killed):
        listen_in(Doomed(clock, seconds=seconds), device, Schedule())


def test_a_kill_loses_only_the_last_seconds_of_listening(join, restart, clock):
    device = join(level="measures")
    kill_after(55, device, clock)
    assert not queued(device)
    clock.now += DAY
    restart().check()
    (record,) = queued(device)
    assert record.day == "2026-01-01"
    assert record.measures == close_to(measure(repeated(55)[: 40 * 16_000], 16_000).values, rel=1e-4)


def test_with_noise_what_a_kill_left_joins_its_own_period(join, restart, clock, monkeypatch):
    monkeypatch.setattr("privsdk._protocol.change.add_noise", lambda units, epsilon: units)
    device = join(epsilon=1, budget=9)
    for seconds in (3, 4, 5):
        device.add(measure(repeated(seconds), 16_000), None, day=date(2025, 12, seconds))
    kill_after(26, device, clock)
    clock.now += 2 * DAY
    restart().close_periods()
    assert [bool(np.any(record.units)) for record in queued(device)] == [True, False]


def test_speech_that_another_listener_has_queued_does_not_count_twice(join, restart, clock, capsys):
    class Shared(Room):
        def record(self, frames):
            yield from super().record(frames)
            restart().recorder.begin_listening(clock.now, clock.now + 1)

    device = join()
    listen_in(Shared(clock, seconds=26), device, Schedule())
    assert len(queued(device)) == 1 and "s of speech" not in capsys.readouterr().out


def test_listening_keeps_what_it_heard_when_the_study_closes(join, restart, clock):
    class Closing(Room):
        def record(self, frames):
            for chunk in super().record(frames):
                yield chunk
                restart().note_closed(True)

    device = join()
    with pytest.raises(PrivsdkError, match="closed"):
        listen_in(Closing(clock, seconds=9), device, Schedule())
    assert [record.progress.filled for record in queued(device)] == [1]


def test_sessions_are_measured_with_the_measures_that_the_link_pins(privsdk, listen, folder):
    with Device(folder) as device:
        device.enrol(change_link(**EARLIER), study=STUDY)
        assert privsdk("study", "queue", HELLO_FILE, "--task", "story").status == 0
        assert listen(repeated(8).tobytes(), "--task", "story").status == 0
        assert [record.model_id for record in queued(device)] == ["measures-1"] * 2
