import csv
from pathlib import Path

import numpy as np
import pytest

from privsdk import Contours, PrivsdkError, measure

from ..sounds import HELLO, RATE, encode, vowel

FRAMES = np.zeros((4, 25), np.float32)
FRAMES[0, [1, 2, 13]] = 100, 101, 99
FRAMES[2, [1, 2, 13, 23]] = 1
FRAMES[3, [1, 2, 13, 23]] = 0.4, 0.2, 2, 0.2


@pytest.fixture
def praat():
    parselmouth = pytest.importorskip("parselmouth")
    call = parselmouth.praat.call

    def read(path):
        grid, tiers = parselmouth.read(str(path)), {}
        for tier in range(1, call(grid, "Get number of tiers") + 1):
            kind, time = (
                ("interval", "start time") if call(grid, "Is interval tier", tier) else ("point", "time")
            )
            tiers[call(grid, "Get tier name", tier)] = [
                (
                    round(call(grid, f"Get {time} of {kind}", tier, n), 4),
                    call(grid, f"Get label of {kind}", tier, n),
                )
                for n in range(1, call(grid, f"Get number of {kind}s", tier) + 1)
            ]
        return grid, tiers

    return read


def test_frames_become_arrays_and_events():
    contours = Contours.from_frames([FRAMES[:, :3], FRAMES[:, 3:]], 0.51)
    np.testing.assert_array_equal(contours.pitch[:4], [np.nan, 100, 101, np.nan])
    np.testing.assert_allclose(contours.pauses, [[0.06, 0.26]])
    np.testing.assert_allclose(contours.syllables, [0.05, 0.27, 0.27])


def test_praat_reads_the_grid_and_its_own_copy_is_never_replaced(praat, tmp_path):
    contours, path = Contours.from_frames([FRAMES], 0.51).moved(10), tmp_path / "a.TextGrid"
    contours.save_textgrid(path)
    contours.save_textgrid(path)
    grid, tiers = praat(path)
    assert (grid.xmin, grid.xmax) == (10, 10.51)
    assert tiers["speech"] == [(10, ""), (10.02, "speech"), (10.06, "pause"), (10.26, "speech"), (10.48, "")]
    assert tiers["syllables"] == [(10.05, "1"), (10.27, "2, 3")]
    assert (
        tiers["pitch"] == [(10.03, "100.0"), (10.05, "101.0"), (10.27, "99.0")] and len(tiers["level"]) == 25
    )
    grid.save(str(path))
    with pytest.raises(PrivsdkError, match="exists and is not"):
        contours.save_textgrid(path)


@pytest.mark.parametrize(("blocks", "text"), [([], ""), ([np.ones((4, 5), np.float32)], "speech")])
def test_a_grid_may_be_all_silence_or_all_speech(praat, tmp_path, blocks, text):
    Contours.from_frames(blocks, 0.1).save_textgrid(tmp_path / "a.TextGrid")
    assert praat(tmp_path / "a.TextGrid")[1]["speech"] == [(0, text)]


def test_contours_explain_the_numbers():
    samples = np.concatenate([HELLO, np.zeros(RATE), np.tile(HELLO, 4)])
    session = measure(samples, RATE, task="reading", contours=True)
    contours = session.contours
    assert len(contours.times) == len(samples) // 320
    assert np.nanmedian(contours.pitch) == pytest.approx(session.values["pitch"], rel=0.03)
    spoken = np.ptp(contours.times[contours.is_speech])
    assert len(contours.syllables) / spoken == pytest.approx(session.values["speech_rate"], rel=0.1)
    lengths = np.diff(contours.pauses)
    assert lengths.mean() == pytest.approx(session.values["pause_length"], rel=1e-3)
    assert lengths.sum() / spoken == pytest.approx(session.values["pause_share"], rel=0.01)
    start, end = max(contours.pauses, key=np.diff)
    assert start < len(HELLO) / RATE + 0.1 and end > len(HELLO) / RATE + 0.9


def test_the_command_writes_a_grid_for_each_row_on_its_files_clock(privsdk, praat):
    encode(Path("a.wav"), np.concatenate([HELLO, vowel(seconds=3, pitch_hz=200)]))
    Path("in.csv").write_text("path,start,end,task\na.wav,0,5,reading\ngone.wav,,,\na.wav,5.5,,vowel\n")
    assert privsdk("measure", "in.csv", "-o", "out.csv", "--textgrids", "grids").status == 1
    _, failed, held = csv.DictReader(Path("out.csv").read_text().splitlines())
    assert (failed["textgrid"], Path(held["textgrid"])) == ("", Path("grids/a-3.TextGrid"))
    grid, tiers = praat(held["textgrid"])
    assert grid.xmin == 5.5 and np.median([float(mark) for _, mark in tiers["pitch"]]) == pytest.approx(
        200, abs=2
    )
    assert privsdk("measure", "a.wav", "-o", "o.csv", "--textgrids", "g", "--measures", "measures-1").refused(
        "no contours"
    )
