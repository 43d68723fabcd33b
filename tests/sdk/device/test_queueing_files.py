import shutil
import tracemalloc

import numpy as np
import pytest

from privsdk._protocol.coding import coefficients
from privsdk._vectors.formats import write_features

from .examples import CARD, MODEL, features, link, queued, speech


@pytest.fixture
def join(privsdk, restart):
    def run(*arguments, **fields):
        privsdk("study", "enrol", link(*arguments, **fields), "--model", MODEL.folder, "--yes")
        return restart()

    return run


@pytest.mark.parametrize("again", ["a.npz", "copy.npz", "a.csv", "a.jsonl"])
@pytest.mark.parametrize("together", [False, True])
def test_a_recording_is_queued_once_under_any_name_or_format(privsdk, join, tmp_path, again, together):
    device = join("ordered")
    for name in {"a.npz", again}:
        write_features(tmp_path / name, [speech(10)], input_sha256="a" * 64)
    if not together:
        privsdk("study", "queue", "a.npz", "--task", "read")
    result = privsdk("study", "queue", "a.npz", tmp_path / again)
    assert result.status == 0 and f"{again}: this recording was already queued" in result.err
    assert [record.vectors.rows for record in queued(device)] == [10]


def test_with_noise_too_and_until_the_device_leaves(privsdk, join, tmp_path):
    device = join(epsilon=1, budget=9)
    write_features(tmp_path / "a.npz", [speech(10)])
    shutil.copy("a.npz", "b.npz")
    assert "Added" in privsdk("study", "queue", "a.npz").out
    assert "Nothing was added" in privsdk("study", "queue", "b.npz").out
    device.forget()
    join()
    assert "Queued 1" in privsdk("study", "queue", "b.npz").out


def test_another_channel_or_another_silent_day_is_no_repeat(privsdk, join, tmp_path):
    device = join()
    for name, heard in {"left": speech(level=1), "right": speech(level=3), "quiet": features([])}.items():
        write_features(tmp_path / f"{name}.npz", [heard], input_sha256="a" * 64)
    for name, day in [("left", 1), ("right", 1), ("quiet", 1), ("quiet", 2), ("quiet", 2)]:
        privsdk("study", "queue", f"{name}.npz", "--date", f"2026-01-0{day}")
    assert len(queued(device)) == 4


@pytest.mark.parametrize("level", ["ordered", "unordered", "pooled"])
def test_a_long_file_is_queued_in_flat_memory(privsdk, join, tmp_path, monkeypatch, level):
    monkeypatch.setattr("privsdk._vectors.recorder._MAX_FILE_VALUES", 4000)
    device, levels = join(level), np.random.default_rng(0).integers(2, 5, (10_240, 2))
    write_features(tmp_path / "long.npz", [features(levels)])
    tracemalloc.start()
    try:
        assert privsdk("study", "queue", "long.npz").status == 0
        assert tracemalloc.get_traced_memory()[1] < (tmp_path / "long.npz").stat().st_size / 3
    finally:
        tracemalloc.stop()
    records = queued(device)
    values = np.concatenate([coefficients(record, CARD) for record in records])
    assert sum(record.speech_seconds for record in records) == pytest.approx(10_240 * 0.19)
    assert values.mean() == pytest.approx(0.5, abs=0.03)
    assert level != "ordered" or (values == (levels - 2) / 2).all()
