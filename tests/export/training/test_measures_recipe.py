"""The measures' recipe at a tiny size, and the arithmetic that its graphs are traced from."""

import csv
import inspect

import numpy as np
import pytest
import soundfile
import torch

from privsdk import measure
from privsdk._commands.main import main
from privsdk._core import Measures, load_measures
from privsdk_export.nets.measures.comparison import Distance, InOwnSpreads
from privsdk_export.nets.measures.cycles import CycleStatistics
from privsdk_export.nets.measures.pitch import lagged_products
from privsdk_export.nets.measures.spectrum import Spectrum, frame_centres, standardise
from privsdk_export.nets.measures.sums import STATISTICS
from privsdk_export.nets.measures.timing import OnsetStatistics, count_pauses

from ...sdk.change.voices import SOUNDS, syllables

RECIPE = """
kind = "measures"
id = "tiny"
split = "split.csv"
width = 12
steps = 150
batch_frames = 400
learning_rate = 0.01
sounds = 4
synthetic_vowels = 4

[calibration]
days = "days.csv"
speaker_column = "who"
day_column = "day"
columns = { jitter = ["jitter", 1] }

[calibration.condition_steps]
snr = 0.1
reverberation = 0.1
band_low = 0.4
band_high = 0.2
clipping = 0.07
other_voices = 0.25
suppression = 5
background = 9
"""
CORPUS = """
[[corpora]]
name = "{0}"
manifest = "list.csv"
task = "{0}"
roles = {1}
copies = {2}
has_english_text = true
credit = "made up"
"""


def test_the_recipe_builds_graphs_that_the_runtime_runs(tmp_path, rng):
    rows = [["path", "speaker", "task", "text", "severity"]]
    sounds = {
        "speech": SOUNDS["speech"][:40_000],
        "vowel": SOUNDS["vowel"],
        "syllables": syllables([0.5] * 6),
    }
    for number, task in enumerate(["speech"] * 8 + ["vowel", "vowel", "syllables"]):
        noisy = sounds[task] + rng.normal(0, 1e-3, len(sounds[task]))
        soundfile.write(tmp_path / f"{number}.wav", noisy, 16_000)
        rows.append([f"{number}.wav", "one", task, "hello this is a synthetic voice", 5 * number])
    days = [["who", "day", "jitter"], *(["one", day, rng.lognormal()] for day in range(9))]
    for name, table in (("list", rows), ("days", days), ("split", [["group", "part"], ["one", "train"]])):
        with (tmp_path / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(table)
    corpora = CORPUS.format("speech", ["speech", "sittings", "visits", "ratings"], 2)
    corpora += CORPUS.format("vowel", ["vowels"], 8) + CORPUS.format("syllables", ["syllables"], 6)
    (tmp_path / "tiny.toml").write_text(RECIPE + corpora)
    with pytest.raises(SystemExit, match="0"):
        main(["train", str(tmp_path / "tiny.toml"), "-o", str(tmp_path / "built")])

    built, shipped = Measures(tmp_path / "built"), load_measures()
    assert built.card.measures == shipped.card.measures and built.card.causes == shipped.card.causes
    assert [task.measures for task in built.card.tasks] == [task.measures for task in shipped.card.tasks]
    talk = measure(tmp_path / "0.wav", measures=tmp_path / "built")
    assert 0 < talk.values["hoarseness"] < 40 and talk.values["pitch"] == pytest.approx(100, rel=0.1)


def test_the_shipped_graphs_are_todays_arithmetic():
    """A graph's weights are only in its file, so each is checked from what the one before it gave."""
    for kind, graph, module in (
        ("vowel", "cycles", CycleStatistics()),
        ("syllables", "onsets", OnsetStatistics()),
    ):
        measures, samples = load_measures(), SOUNDS[kind]
        pool = {"samples": samples, "statistics": np.zeros(STATISTICS, np.float32), "prompted": [1]}
        pool |= measures.outputs("frames", pool | measures.card.task(kind).inputs)
        inputs = {name: torch.tensor(pool[name]) for name in inspect.signature(module.forward).parameters}
        (shipped,) = measures.run(graph, **pool)
        assert shipped.max() > 10
        np.testing.assert_allclose(module(**inputs), shipped, rtol=0.02, atol=0.02)


@pytest.mark.parametrize("seed", range(20))
def test_pauses_are_the_same_wherever_the_blocks_end(seed):
    random = np.random.default_rng(seed)
    lengths = random.choice([1, 4, 9, 10, 30, 200, 501, 900], 12)
    speech, prompted = torch.tensor(np.repeat((np.arange(12) + seed) % 2, lengths)).float(), seed % 3 > 0
    gaps = np.diff(np.flatnonzero(speech)) - 1
    pauses = gaps[(gaps >= 10) & (prompted | (gaps <= 500))]
    sums, carried = torch.zeros(3), torch.zeros(3)
    for block in speech.tensor_split(
        sorted(random.choice(np.arange(1, len(speech)), 4, replace=False).tolist())
    ):
        added, carried = count_pauses(block, carried, torch.tensor([float(prompted)]))
        sums += added
    assert sums.tolist() == [len(pauses), pauses.sum(), speech.sum() + gaps[gaps < 10].sum()]


def test_the_spectrum_is_the_fourier_transform():
    standard, _ = standardise(torch.randn(5000))
    power = Spectrum()(standard)
    centre = int(frame_centres(power[0])[7])
    window = 1 - torch.cos((torch.arange(768) + 0.5) * 2 * torch.pi / 768)
    expected = torch.fft.rfft(standard[centre - 384 : centre + 384] * window).abs()[:384] ** 2
    torch.testing.assert_close(power[:, 7], expected, rtol=1e-3, atol=1e-3)


def test_lagged_products_are_the_cross_correlation():
    first, wider = torch.randn(3, 40), torch.randn(3, 48)
    expected = np.array(
        [np.correlate(one.numpy(), other.numpy()) for one, other in zip(wider, first, strict=True)]
    )
    np.testing.assert_allclose(lagged_products(first, wider, 5), expected, atol=1e-4)


@pytest.mark.parametrize("columns", [1, 4, 18])
def test_one_distance_in_twenty_is_above_one_whatever_is_absent(rng, columns):
    correlation = 0.7 + 0.3 * np.eye(columns + 1)
    draws = torch.tensor(rng.multivariate_normal(np.zeros(columns + 1), correlation, 600))
    draws[:, 0] = torch.nan
    above = [float(Distance()(draw.float(), torch.tensor(correlation).float())) > 1 for draw in draws]
    assert np.mean(above) == pytest.approx(0.05, abs=0.025)


def test_with_many_sessions_the_spread_is_the_persons_own(rng):
    rows = torch.tensor(rng.normal([5, -40], [2, 0.5], (400, 2))).float()
    scaled = InOwnSpreads()(rows, torch.ones_like(rows))
    assert scaled.centre.tolist() == pytest.approx([5, -40], abs=0.25)
    assert scaled.spread.tolist() == pytest.approx([2, 0.5], rel=0.1)
