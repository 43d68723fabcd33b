import time

import numpy as np
import pytest

from privsdk import Extractor
from privsdk._core.model import load_model
from privsdk._device.device import Device
from privsdk._protocol import StudyDescription
from privsdk._protocol.coding import restore

from ...sounds import HELLO, encode, noise
from ..examples import DAY, link, queued
from .signals import repeated

CARD = load_model().card
SAMPLES = repeated(30)
PCM = SAMPLES.tobytes()


@pytest.fixture
def enrol(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("device")
    monkeypatch.setenv("PRIVSDK_FOLDER", str(folder))
    # A day must not end in the middle of a test.
    noon = time.time() // DAY * DAY + DAY / 2
    monkeypatch.setattr("privsdk._commands.listen.Device", lambda folder: Device(folder, lambda: noon))
    with Device(folder, lambda: noon) as device:

        def join(*arguments, listen=60, every=60, **fields):
            device.enrol(
                link(*arguments, model=CARD.id, hash=CARD.hash, listen=listen, every=every, **fields)
            )
            # Like a device that joined before the voice check, which test_own_voice.py covers.
            device.database.run("DELETE FROM voice")
            return device

        yield join


@pytest.mark.parametrize("level", ["ordered", "unordered", "pooled"])
def test_a_run_becomes_one_record_at_the_level_of_the_study(listen, enrol, tmp_path, level):
    device, expected = enrol(level), Extractor().extract(SAMPLES, 16_000).vectors
    result = listen(PCM, "--queue")
    (record,) = queued(device)
    vectors = restore(record, CARD)
    assert (result.status, record.level, record.reason) == (0, level, None)
    assert "1 record in the queue" in result.out and not list(tmp_path.iterdir())
    np.testing.assert_allclose(vectors.mean(axis=0), expected.mean(axis=0), atol=0.3 * expected.std())
    if level == "ordered":
        np.testing.assert_allclose(vectors, expected, atol=1e-6)
    assert (len(vectors) == 1) == (level == "pooled")


def test_the_schedule_of_the_study_applies_but_not_to_a_prompted_task(listen, enrol):
    device = enrol("ordered", listen=5, every=20)
    assert "10.0 s heard" in listen(PCM, "--queue").out
    assert "30.0 s heard" in listen(PCM, "--task", "read").out
    passive, prompted = queued(device)
    assert (passive.task, prompted.task) == (None, "read")
    assert max(passive.skipped_windows()) > 14 / 0.19


def test_silence_is_queued_with_its_reason(listen, enrol):
    device = enrol()
    listen(bytes(320_000), "--queue")
    assert [record.reason for record in queued(device)] == ["no signal"]


def test_with_epsilon_nothing_is_queued_until_the_period_ends(listen, enrol, tmp_path):
    device = enrol()
    result = listen(PCM, "--epsilon", 100, "--budget", 100)
    assert (result.status, queued(device), list(tmp_path.iterdir())) == (0, [], [])
    assert "with epsilon 100" in result.out

    assert device.close_periods(device.clock() + DAY) == 1
    (record,) = queued(device)
    assert (record.level, record.noise.epsilon, record.speech_seconds) == ("pooled", 100, None)
    assert listen(PCM, "--queue").refused("budget")


def test_a_queue_that_cannot_take_records_is_refused_at_once(listen, enrol):
    assert listen(PCM, "--queue").refused("not enrolled")
    device = enrol()
    listen(PCM, "--queue")
    device.queue.max_bytes = 1
    assert listen(PCM, "--queue").refused("queue is full")
    assert len(queued(device)) == 1


def test_what_assess_withholds_as_too_noisy_is_never_sent(listen, enrol, privsdk, tmp_path):
    """It starts without a pause, so its first seconds do not show the noise."""
    device = enrol("ordered")
    device.describe(StudyDescription(name="Voices", record_versions=[1, 2, 3]))
    talk = np.concatenate([HELLO, HELLO, np.zeros(64_000), HELLO, np.zeros(64_000)])
    noisy = talk + noise(60, HELLO.std() / 2.5)[: len(talk)]
    privsdk("extract", encode(tmp_path / "noisy.wav", noisy), "-o", tmp_path / "noisy.npz")
    assert "too noisy" in privsdk("assess", tmp_path / "noisy.npz").out
    assert "too noisy" in privsdk("study", "queue", tmp_path / "noisy.npz").err
    for options in (["--queue"], ["--task", "read"]):
        assert "too noisy" in listen((noisy * 32767).astype("<i2").tobytes(), *options).err
    assert [(record.reason, record.vectors) for record in queued(device)] == [("too noisy", None)] * 3
