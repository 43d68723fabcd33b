"""Listening across midnight, from a source that moves the clock as a microphone would."""

import numpy as np
import pytest

from privsdk import PrivsdkError
from privsdk._core.features import Settings
from privsdk._core.model import load_model
from privsdk._device.listening.loop import Calendar, Extraction, Schedule, run
from privsdk._device.listening.queueing import Queueing

from ..examples import DAY, START, link, queued
from .signals import repeated

MODEL = load_model()
SILENCE = np.zeros(16_000 * 7, "<i2")


class Playback:
    name, sample_rate, warnings = "playback", 16_000, ()

    def __init__(self, samples, clock, chunk_frames=1600):
        self.samples, self.clock, self.chunk_frames, self.opened = samples, clock, chunk_frames, 0

    def record(self, frames):
        self.opened += 1
        for first in range(0, min(frames, len(self.samples)), self.chunk_frames):
            self.clock.now += self.chunk_frames / 16_000
            yield self.samples[first : first + self.chunk_frames]


@pytest.fixture
def listen_from(restart, clock, monkeypatch):
    # How busy this machine is must not move the cut.
    monkeypatch.setattr("privsdk._device.listening.loop.time", type("Time", (), {"monotonic": lambda: 0}))

    def listen(moment, source, schedule=None, **fields):
        clock.now, device = moment, restart()
        device.forget()
        device.enrol(link("ordered", model=MODEL.card.id, hash=MODEL.card.hash, **fields))
        calendar = Calendar(clock, device.link.period_start, device.check)
        extraction = Extraction(
            source, MODEL, Settings(vad="auto"), [Queueing(device, device.recorder, None)]
        )
        run(source, schedule or Schedule(), extraction, calendar)
        device.flush()
        return device

    return listen


@pytest.mark.parametrize("chunk_frames", [1600, 32_768])
def test_a_days_record_is_the_same_whatever_was_heard_before_midnight(listen_from, clock, chunk_frames):
    days = []
    noise = np.random.default_rng(0).integers(-9000, 9000, len(SILENCE)).astype("<i2")
    for before in (repeated(7), noise, SILENCE):
        source = Playback(np.concatenate([before, repeated(6)]), clock, chunk_frames)
        days.append(queued(listen_from(START + DAY - 7, source)))
    assert [[record.period_start for record in records] for records in days] == [[START, START + DAY]] * 3
    assert days[0][0].vectors and not days[2][0].vectors
    assert len({(second.vectors.data, second.gaps) for _, second in days}) == 1


def test_with_noise_the_last_seconds_count_for_their_own_day(listen_from, clock, monkeypatch):
    windows = []
    monkeypatch.setattr(
        "privsdk._protocol.levels.RecordMaker.noisy",
        lambda maker, total, count, noise: windows.append(count) or maker.missing("pooled", "no speech"),
    )
    source = Playback(np.concatenate([repeated(4), SILENCE]), clock)
    listen_from(START + DAY - 4, source, epsilon=1, budget=9).close_periods(START + 2 * DAY)
    assert windows[0] > 10 and windows[1] == 0


def test_after_a_withdrawal_the_microphone_stays_closed(listen_from, clock, restart):
    source = Playback(SILENCE, clock)
    source.wait_until = lambda seconds: restart().begin_withdrawal() or seconds
    with pytest.raises(PrivsdkError, match="withdrawing"):
        listen_from(START, source, Schedule(1, 10))
    assert source.opened == 1
