"""From a link, through recordings and the real server, to the rows of the export."""

import time
from datetime import date, timedelta

import numpy as np
import pytest
import soxr

from privsdk import Baseline, measure
from privsdk._core import load_measures
from privsdk._protocol import noise_deviation

from ..sdk.device.examples import MODEL
from ..sdk.sounds import HELLO, HELLO_FILE, RATE, encode, noise
from ..server.world import DAY, on_disk

NAMES = load_measures().card.names
CHANGE = ("--level", "change", "--baseline", 3)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """The example sentence twice, in that day's faint noise. Played faster, it is also higher."""
    folder = tmp_path_factory.mktemp("recordings")

    def make(day, speed=1.0):
        samples = soxr.resample(np.tile(HELLO, 2), RATE * speed, RATE)
        return encode(folder / f"{day}-{speed}.wav", samples + noise(20, 3e-4, day)[: len(samples)])

    return make


def join(world, *options):
    study, phone = world.add_study(*options), world.device()
    phone("study", "enrol", world.link(study), "--yes")
    return study, phone


def test_a_change_in_the_voice_reaches_the_export_and_the_baseline_does_not(world, recording, tmp_path):
    study, phone = join(world, *CHANGE, "--contact", "Study desk")
    assert "Contact: Study desk" in phone("study", "status").out
    files = [recording(day, 1.0 if day < 4 else 1.4) for day in range(9)]
    first_day = date.fromtimestamp(time.time())
    phone("study", "queue", encode(tmp_path / "mute.wav", np.zeros(RATE)), "--task", "reading")
    for day, file in enumerate(files):
        phone("study", "queue", file, "--task", "reading")
        if day % 4 == 0:
            phone("upload")
        world.next_day()

    unusable, *rows = world.export(study)
    assert (unusable["status"], unusable["reason"], rows[0]["day_order"]) == ("unusable", "no signal", "1")
    assert [row["date"] for row in rows] == [str(first_day + timedelta(day)) for day in range(9)]
    assert [row["status"] for row in rows] == ["baseline"] * 3 + ["compared"] * 6
    assert (rows[3]["unusual"], rows[3]["lasting"], rows[-1]["lasting"]) == ("0", "0", "1")
    assert "pitch up" in rows[-1]["lasting_measures"] and "pitch" not in rows[-1]

    baseline = Baseline(3)
    for file in files[:3]:
        baseline.add(measure(file, task="reading"))
    expected = baseline.compare(measure(files[-1], task="reading"))
    assert float(rows[-1]["distance"]) == pytest.approx(expected.distance, abs=0.002)
    for name, value in expected.values.items():
        cell = rows[-1][f"{name}_change"]
        assert cell == "" if value is None else float(cell) == pytest.approx(value, abs=0.002)


def test_a_new_phone_is_a_new_baseline_and_the_old_link_says_it_is_replaced(world, recording):
    study, old = world.add_study("--level", "measures", "--baseline", 3), world.device("old")
    link = world.link(study)
    assert "identify a voice" in old("study", "enrol", link, "--yes").out
    for day in range(4):
        old("study", "queue", recording(day), "--task", "speech")
        world.next_day()
    old("upload")
    new, new_link = world.device("new"), world.link(study, "new-link")
    assert new("study", "enrol", link, "--yes", ok=False).refused("newer link")
    assert old("upload", ok=False).refused("newer link")
    new("study", "enrol", new_link, "--yes")
    new("study", "queue", recording(4, 1.4), "--task", "speech")
    new("upload")

    *_, last_on_old, first_on_new = rows = world.export(study)
    assert (last_on_old["status"], first_on_new["status"]) == ("compared", "baseline")
    assert len({row["baseline"] for row in rows}) == 2
    assert float(rows[0]["pitch"]) == pytest.approx(measure(recording(0)).values["pitch"], rel=1e-4)


def test_listening_and_a_prompted_task_arrive_apart(world, tmp_path, monkeypatch):
    study, phone = join(world, *CHANGE, "--listen", 60, "--every", 600)
    (tmp_path / "pcm").write_bytes((np.tile(HELLO, 6) * 32767).astype("<i2").tobytes())
    # The task comes first, as it teaches the device whom to listen to.
    for options in (["--task", "speech"], ["--queue"]):
        with (tmp_path / "pcm").open("rb") as pipe:
            monkeypatch.setattr("privsdk._commands.listen._STDIN", pipe.fileno())
            phone("listen", "--stdin", "--rate", RATE, *options)
    phone("upload")
    assert {(row["task"], row["baseline_filled"]) for row in world.export(study)} == {
        ("listening", "1"),
        ("speech", "1"),
    }


def test_with_noise_each_period_gives_one_row_after_its_end(world, recording):
    study, phone = join(world, *CHANGE, "--epsilon", 100, "--budget", 500, "--period-hours", 24)
    start, researcher = time.time() // DAY * DAY, world.site.sign_in
    assert "budget spent" not in researcher().get(f"/studies/{study}").text.lower()
    for files in ([recording(0)], [recording(1)], [recording(2)], [], [recording(4, 1.4)]):
        if files:
            phone("study", "queue", *files, "--task", "reading")
        world.wait_for_the_servers_clock()
        assert "heartbeat" in phone("upload").out
        world.next_day()
        world.wait_for_the_servers_clock()
        assert "Sent 1 record" in phone("upload").out
    assert phone("study", "queue", recording(5), "--task", "reading", ok=False).refused("budget is spent")
    assert "budget spent" in researcher().get(f"/studies/{study}").text.lower()

    rows = world.export(study)
    days = [time.strftime("%Y-%m-%d", time.gmtime(start + day * DAY)) for day in range(5)]
    assert [row["period_start"][:10] for row in rows] == days and not {"task", "distance"} & set(rows[0])
    *filling, empty, changed = np.array([[float(row[f"{name}_change"]) for name in NAMES] for row in rows])
    # The noise cannot be seeded, so the bounds are wide. Alone it sums to about 3.6, and the change to 10.
    deviation = noise_deviation(100, 10)
    assert deviation / 5 < np.abs([*filling, empty]).mean() < 2 * deviation
    assert np.abs(changed).sum() > 6


def test_a_closed_study_takes_nothing_new_and_a_withdrawal_empties_both_sides(world, recording, tmp_path):
    study, phone = join(world, *CHANGE)
    phone("study", "queue", recording(0), "--task", "reading")
    phone("upload")
    phone("study", "queue", recording(1), "--task", "reading")
    world.admin("edit-study", study, "--close")
    assert "Sent 1 record" in phone("upload").out and len(world.export(study)) == 2
    assert phone("study", "queue", recording(2), "--task", "reading", ok=False).refused("closed")
    world.admin("edit-study", study, "--reopen", "--name", "Second year")
    phone("upload")
    phone("study", "queue", recording(2), "--task", "reading")
    assert "Sent 1 record to Second year" in phone("upload").out

    baseline = world.export(study)[0]["baseline"].encode()
    stores = [tmp_path / "study.db", tmp_path / "phone" / "device.db"]
    assert all(baseline in on_disk(store) for store in stores)
    phone("study", "withdraw", "--yes")
    assert world.export(study) == [] and not any(baseline in on_disk(store) for store in stores)


@pytest.mark.parametrize("noisy", [False, True], ids=["plain", "with noise"])
def test_a_study_of_vectors_brings_its_own_model(world, tmp_path, noisy):
    options = ["--level", "pooled", "--epsilon", 1, "--budget", 9, "--period-hours", 24] if noisy else []
    study, phone = world.add_study("--model", MODEL.folder, *options), world.device()
    link = world.link(study)
    assert "#v=1&" in link and MODEL.card.id in phone("study", "enrol", link, "--yes").out
    world.run("extract", HELLO_FILE, "-o", "hello.npz", "--model", tmp_path / "phone" / "study-model")
    phone("study", "queue", "hello.npz")
    world.next_day()
    world.wait_for_the_servers_clock()
    phone("upload")
    (row,) = world.export(study)
    assert row["model_id"] == MODEL.card.id and bool(row["epsilon"]) == noisy
