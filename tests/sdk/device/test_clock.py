"""A study with noise, on a device whose clock is wrong."""

import random
import shutil
import sqlite3
from contextlib import closing, suppress

import pytest

from privsdk._device.device import Device
from privsdk._device.ledger import BudgetSpent
from privsdk._device.upload import upload
from privsdk._protocol.coding import coefficients
from privsdk._protocol.record import parse_record

from .examples import CARD, DAY, FIXTURES, MODEL, START, link, speech

YEAR = 365 * DAY


class Participant:
    """The `clock` fixture is the true time, and the device's is off by `error`."""

    def __init__(self, folder, clock, server):
        self.error, self.clock, self.server = 0, clock, server
        self.device = Device(folder, lambda: clock.now + self.error)

    def enrol(self):
        self.device.enrol(link(epsilon=100, budget=9000, server=self.server.url), str(MODEL.folder))

    def speak(self, days=1):
        for _ in range(days):
            with suppress(BudgetSpent):
                self.device.add(speech(level=4))
            self.clock.now += DAY

    def received(self):
        """Each record's day, and whether it holds speech."""
        records = [parse_record(record) for _, _, batch in self.server.requests for record in batch]
        return [
            ((record.period_start - START) // DAY, coefficients(record, CARD).mean() > 0.5)
            for record in records
        ]


@pytest.fixture
def person(folder, clock, server):
    person = Participant(folder, clock, server)
    with person.device:
        yield person


@pytest.mark.parametrize("error", [DAY, 30 * DAY, 120 * DAY, YEAR, 200 * YEAR])
@pytest.mark.parametrize("listens", [False, True])
def test_a_clock_that_is_ahead_spends_nothing_and_loses_no_earlier_speech(person, error, listens):
    person.enrol()
    person.device.add(speech(level=4))
    person.error = error
    if listens:
        with suppress(BudgetSpent):
            person.device.check()
    upload(person.device)
    person.device.check()
    assert (person.device.ledger.spent, person.received()) == (0, [])
    assert "ahead of the study's server" in person.device.clock_warning
    person.error = 0
    assert person.device.clock_warning is None
    person.clock.now += DAY
    person.speak(2)
    upload(person.device)
    assert (person.device.ledger.spent, person.received()) == (300, [(0, True), (1, True), (2, True)])


@pytest.mark.parametrize(
    ("error", "uploads"),
    [(error, True) for error in (-START, -YEAR, -20 * DAY, 20 * DAY, YEAR)]
    + [(error, False) for error in (-START - DAY, -START, -YEAR, 20 * DAY, YEAR)],
)
def test_enrolling_with_a_wrong_clock_costs_nothing(person, error, uploads):
    person.error = error
    person.enrol()
    if uploads:
        upload(person.device)
        assert "the study's server" in person.device.clock_warning
    person.error = 0
    person.speak(2)
    upload(person.device)
    assert (person.device.ledger.spent, person.received()) == (200, [(0, True), (1, True)])


def test_days_counted_in_1970_are_taken_back(person):
    person.error = -START
    person.enrol()
    person.speak(3)
    assert person.device.flush() == 1 and "a year that has passed" in person.device.clock_warning
    assert upload(person.device).corrected
    assert (person.device.ledger.spent, person.received()) == (0, [])


def test_a_clock_that_falls_back_loses_no_earlier_day_and_adds_to_none(person):
    person.enrol()
    upload(person.device)
    person.speak(2)
    person.error = -START
    person.device.add(speech(999, level=0))
    upload(person.device)
    person.error = 0
    upload(person.device)
    assert person.received() == [(0, True), (1, True)]


@pytest.mark.parametrize("error", [-3 * 3600, 3 * 3600])
def test_a_clock_that_is_hours_off_still_sends_every_day(person, error):
    person.error = error
    person.enrol()
    for _ in range(3):
        person.speak()
        upload(person.device)
    assert person.received() == [(0, True), (1, True), (2, True)]


def test_a_device_that_version_1_left_in_the_future_recovers(folder, clock, server):
    shutil.copytree(FIXTURES / "python", folder)
    with closing(sqlite3.connect(folder / "device.db")) as database, database:
        database.execute("DELETE FROM queue")
        database.execute("DELETE FROM sessions")
        database.execute("UPDATE ledger SET spent = budget, closed_until = ?", (START + YEAR,))
    person = Participant(folder, clock, server)
    with person.device as device:
        device.enrol(link(server=server.url), str(MODEL.folder))
        device.set_privacy(None, 900)
        assert "once said a later date" in device.clock_warning
        person.speak(2)
        assert upload(device).corrected
        assert (device.ledger.spent, device.clock_warning) == (500, None)
    assert person.received() == [(0, True), (1, True)]


@pytest.mark.parametrize("seed", range(3))
def test_a_server_that_misstates_the_time_gets_no_day_twice_early_or_free(person, server, clock, seed):
    rng = random.Random(seed)
    person.enrol()
    upload(person.device)
    server.clock = lambda: clock.now + rng.choice([0, 0, -YEAR, -2 * DAY, DAY, YEAR])
    for _ in range(20):
        person.speak(rng.randrange(2))
        upload(person.device)
        days = [day for day, _ in person.received()]
        assert len(days) == len(set(days)) and all(START + (day + 1) * DAY <= clock.now for day in days)
        assert person.device.ledger.spent == 100 * len(days)
    assert days


def test_the_command_tells_the_participant(privsdk, enrolled, server):
    enrolled(server=server.url)
    for command in (["upload"], ["study", "status"]):
        result = privsdk(*command)
        assert result.status == 0 and "days ahead of the study's server; set it right" in result.err
