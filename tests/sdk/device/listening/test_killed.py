"""A kill while a stream's start waits for the verdict on its noise."""

import shutil

import numpy as np
import pytest

from privsdk._core.features import Settings
from privsdk._core.model import load_model
from privsdk._device.listening.loop import Calendar, Extraction, Schedule, run
from privsdk._device.listening.queueing import Queueing
from privsdk._protocol import StudyDescription
from privsdk._protocol.coding import coefficients

from ...sounds import HELLO, noise
from ..examples import DAY, FIXTURES, START, link, queued
from .signals import repeated
from .test_measuring import Killed

MODEL = load_model()
QUIET = repeated(12)
_TALK = np.concatenate([HELLO, HELLO, np.zeros(64_000), HELLO, np.zeros(64_000)])
_IN_NOISE = ((_TALK + noise(60, HELLO.std() / 2.5)[: len(_TALK)]) * 32767).astype("<i2")
# Its first seconds do not show the noise.
NOISY = np.concatenate([QUIET[:80_000], _IN_NOISE])


class Playback:
    name, sample_rate, warnings = "playback", 16_000, ()

    def __init__(self, samples, meanwhile):
        self.samples, self.meanwhile = samples, meanwhile

    def record(self, frames):
        for first in range(0, len(self.samples), 16_000):
            yield self.samples[first : first + 16_000]
            self.meanwhile(first + 16_000)


def listen(device, samples, task=None, meanwhile=lambda frames: None):
    sinks = [Queueing(device, device.recorder, task)]
    extraction = Extraction(source := Playback(samples, meanwhile), MODEL, Settings(vad="auto"), sinks)
    run(source, Schedule(), extraction, Calendar(device.clock, device.link.period_start, device.check))
    device.flush()


def kill_at_the_end(device, samples, task=None):
    def kill(frames):
        if frames >= len(samples):
            raise Killed

    with pytest.raises(Killed):
        listen(device, samples, task, kill)


@pytest.fixture
def join(restart):
    def enrol(level="ordered", **fields):
        device = restart()
        device.forget()
        study = StudyDescription(name="Voices", record_versions=[1, 2, 3])
        device.enrol(link(level, model=MODEL.card.id, hash=MODEL.card.hash, **fields), study=study)
        return device

    return enrol


@pytest.mark.parametrize(("level", "task"), [("ordered", None), ("ordered", "read"), ("pooled", None)])
def test_what_was_saved_is_sent_as_a_recording_that_ended_there(join, restart, clock, level, task):
    listen(device := join(level), QUIET[:160_000], task)
    (whole,) = queued(device)
    kill_at_the_end(device := join(level), QUIET, task)
    assert not restart().flush() and not restart().close_periods(clock.now + 3600)
    assert restart().close_periods(clock.now + DAY) == 1
    (record,) = queued(device)
    assert (record.task, record.period_start, record.speech_seconds) == (task, START, whole.speech_seconds)
    # A pooled record's mean is rounded at random.
    rounding = MODEL.card.sealing.step / 20 if level == "pooled" else 0
    assert abs(coefficients(record, MODEL.card) - coefficients(whole, MODEL.card)).max() <= rounding


def test_the_next_run_sends_it_by_its_own_verdict(join, restart):
    listen(device := join(), QUIET[:160_000])
    (whole,) = queued(device)
    for killed, later in ((QUIET, NOISY), (NOISY, QUIET[:160_000])):
        kill_at_the_end(device := join(), killed)
        listen(restart(), later)
        assert [record.vectors for record in queued(device)] == [whole.vectors]


def test_no_other_process_sends_the_start_of_a_stream_that_proves_noisy(join, restart):
    def meanwhile(frames):
        restart().flush()
        verdicts.update(device.database.run("SELECT too_noisy FROM held"))

    device, verdicts = join(), set()
    listen(device, NOISY, meanwhile=meanwhile)
    assert verdicts == {(False,), (True,)}
    assert [(record.reason, record.vectors) for record in queued(device)] == [("too noisy", None)]


def test_with_noise_only_a_mean_is_held_and_it_joins_its_own_period(join, restart, clock, monkeypatch):
    windows = []
    monkeypatch.setattr(
        "privsdk._protocol.levels.RecordMaker.noisy",
        lambda maker, total, count, noise: windows.append(count) or maker.missing("pooled", "no speech"),
    )
    kill_at_the_end(device := join(epsilon=1, budget=9), QUIET)
    sizes = device.database.run("SELECT length(rows), length(starts) FROM held")
    assert sizes == [(4 * MODEL.card.sealing.rank, 0)] * 2
    restart().close_periods(clock.now + 2 * DAY)
    assert windows[0] > 30 and windows[1:] == [0]


def test_a_withdrawal_deletes_it(join):
    kill_at_the_end(device := join(), QUIET)
    assert device.database.run("SELECT * FROM held")
    device.begin_withdrawal()
    assert not device.database.run("SELECT * FROM held")


def test_version_7_of_the_store_opens_whole(folder, restart):
    shutil.copytree(FIXTURES.with_name("version-7") / "python", folder)
    device = restart()
    device.close_periods(START + DAY)
    found = [
        (record.task, record.reason, record.vectors and record.vectors.rows) for record in queued(device)
    ]
    assert found == [(None, None, 45), ("read", "too noisy", None)]
