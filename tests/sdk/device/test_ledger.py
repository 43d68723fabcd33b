import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from privsdk import PrivsdkError
from privsdk._device.device import Device
from privsdk._device.ledger import BudgetSpent
from privsdk._device.queue import QueueFull
from privsdk._protocol.coding import coefficients

from .examples import CARD, DAY, START, queued, speech


def days(device):
    return [(record.period_start - START) // DAY for record in queued(device)]


def test_one_record_goes_out_for_each_period_silent_or_not(enrolled, restart, clock):
    device = enrolled(epsilon=100, budget=1000)
    device.add(speech(level=4), "read")
    restart().add(speech(level=4), "count")
    assert device.flush() == 0
    clock.now += 3 * DAY
    assert (device.flush(), device.flush(), device.ledger.spent) == (3, 0, 300)
    assert days(device) == [0, 1, 2]
    for record, mean in zip(queued(device), [1, 0, 0], strict=True):
        assert coefficients(record, CARD).tolist() == [pytest.approx([mean, mean], abs=0.7)]
        assert (record.task, record.speech_seconds, record.reason) == (None, None, None)


def test_a_spent_budget_refuses_until_its_owner_raises_it(enrolled, restart, clock):
    device = enrolled(epsilon=0.1, budget=0.3)
    clock.now += 10 * DAY
    with pytest.raises(BudgetSpent, match=r"0\.3 of 0\.3"):
        device.add(speech())
    assert days(restart()) == [0, 1, 2]
    device.set_privacy(None, 0.5)
    clock.now += DAY
    device.add(speech())
    assert days(device) == [0, 1, 2, 10]


@pytest.mark.parametrize("leaves", [False, True])
def test_no_new_link_refills_the_budget(enrolled, clock, leaves):
    device = enrolled(epsilon=1, budget=2)
    clock.now += 2 * DAY
    device.flush()
    if leaves:
        device.forget()
    device = enrolled(epsilon=1, budget=500, token="n" * 43, **{"study": "0" * 32} if leaves else {})
    assert (device.ledger.spent, device.ledger.budget) == (2, 2)
    with pytest.raises(BudgetSpent):
        device.check()


def test_a_participant_may_ask_for_more_privacy_and_never_for_less(enrolled, clock):
    device = enrolled("ordered")
    with pytest.raises(PrivsdkError, match="--budget"):
        device.set_privacy(1, None)
    device.set_privacy(1, 5)
    device.add(speech())
    clock.now += DAY
    device.flush()
    assert [(record.level, record.noise.epsilon) for record in queued(device)] == [("pooled", 1)]
    device.forget()
    with pytest.raises(PrivsdkError, match="at most"):
        enrolled(epsilon=1, budget=5).set_privacy(2, None)


def test_periods_wait_undebited_while_the_queue_is_full(enrolled, clock):
    device = enrolled(epsilon=1, budget=9)
    device.queue.max_bytes = 500
    clock.now += 4 * DAY
    with pytest.raises(QueueFull):
        device.check()
    assert (days(device), device.ledger.spent) == ([0, 1], 2)
    device.queue.remove(device.queue.ids())
    device.flush()
    assert (days(device), device.ledger.spent) == ([2, 3], 4)


def test_a_process_that_dies_between_debit_and_queue_has_done_neither(enrolled, folder, clock):
    device = enrolled(epsilon=1, budget=9)
    script = (
        "import os, pathlib, sys; from privsdk._device.device import Device;"
        f"device = Device(pathlib.Path(sys.argv[1]), lambda: {START + DAY});"
        "device.queue.put = lambda record: os._exit(40 + int(device.ledger.spent)); device.flush()"
    )
    assert subprocess.run([sys.executable, "-c", script, folder]).returncode == 41
    assert (device.ledger.spent, days(device)) == (0, [])
    clock.now += DAY
    device.flush()
    assert (device.ledger.spent, days(device)) == (1, [0])


def test_rival_connections_release_each_period_once(enrolled, folder):
    device = enrolled(epsilon=1, budget=99)

    def live(_):
        with Device(folder) as rival:
            for day in range(16):
                rival.close_periods(START + day * DAY)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(live, range(3)))
    assert (device.ledger.spent, days(device)) == (15, list(range(15)))


@pytest.mark.parametrize("seed", range(4))
def test_no_history_overspends_or_releases_an_hour_twice(enrolled, clock, seed):
    rng, device, sent = random.Random(seed), enrolled(epsilon=1, budget=30), []
    for _ in range(60):
        clock.now += rng.randint(-20, 30) * 3600
        with suppress(BudgetSpent):
            device.add(speech(rng.randrange(9)))
        sent += queued(device)
        device.queue.remove(device.queue.ids())
        if rng.random() < 0.15:
            device.forget()
            device = enrolled(epsilon=rng.choice([0.5, 2]), budget=999, period=rng.choice([7, 24]) * 3600)
    hours = [record.period_start // 3600 + hour for record in sent for hour in range(record.period_hours)]
    assert len(sent) > 5 and len(hours) == len(set(hours))
    assert sum(record.noise.epsilon for record in sent) == device.ledger.spent <= 30
