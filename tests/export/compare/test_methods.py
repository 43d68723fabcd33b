"""The paper's baselines, statistics and noise suppression, each on data with a known answer."""

import math
import weakref

import numpy as np
import pytest

from privsdk_export.compare.claims import judge
from privsdk_export.compare.experiment import Point
from privsdk_export.compare.results import Row
from privsdk_export.compare.sources import FoldFeatures
from privsdk_export.compare.statistics import empirical_epsilon, over_folds, wilcoxon
from privsdk_export.data.suppression import suppress_noise
from privsdk_export.evaluation.baselines.audio_words import fit_audio_words
from privsdk_export.evaluation.baselines.formants import coordination
from privsdk_export.evaluation.baselines.laplace import NoisyComponents
from privsdk_export.evaluation.bootstrap import Estimate
from privsdk_export.settings.comparison import Arm


@pytest.fixture(params=range(3))
def random(request):
    return np.random.default_rng(request.param)


def test_laplace_noise_has_the_scale_of_the_whole_vectors_sensitivity(random):
    vectors = random.normal(size=(5000, 20)).astype(np.float32)
    plain, noisy = (NoisyComponents(vectors, epsilon, 8) for epsilon in (math.inf, 4))
    clipped = plain.mechanism(100 * vectors, random)
    assert (clipped.min(), clipped.max()) == (0, 1)
    assert np.abs(noisy.mechanism(100 * vectors, random) - clipped).mean() == pytest.approx(20 / 4, rel=0.02)
    assert noisy(vectors, random).shape == (5000, 8)


def test_a_bag_of_audio_words_counts_each_frame_once_in_each_codebook_and_forgets_order(random):
    frames = random.normal(size=(1500, 6)).astype(np.float32)
    words = fit_audio_words(frames)
    bag = words(frames[:70])
    assert np.expm1(bag).reshape(2, 1000).sum(axis=1) == pytest.approx([70, 70])
    np.testing.assert_array_equal(bag, words(frames[:70][::-1]))
    assert words(frames[:0]).shape == (0, 2000)


def test_formants_that_move_together_need_fewer_eigenvalues(random):
    apart = random.normal(size=(400, 3))
    together = apart[:, :1] + 0.05 * apart
    # Each of the 15 delays of one shared track takes one eigenvalue.
    assert coordination(together)[0, :15].sum() > 44
    assert coordination(apart)[0, :15].sum() < 25
    assert coordination(np.full((9, 3), np.nan)).shape == (0, 188)


def test_the_empirical_epsilon_finds_a_known_ratio_and_none_in_noise(random):
    def trials(shift):
        same = np.arange(40_000) % 2 == 0
        return random.laplace(size=len(same)) + shift * same, same

    found = empirical_epsilon([trials(0), trials(1)], [trials(0), trials(1)])
    assert found.low < 1 < found.high < found.low + 0.5
    assert found.value == pytest.approx(1, abs=0.15)
    assert empirical_epsilon([trials(0)], [trials(0)]).low == 0


def test_fold_statistics_have_their_textbook_values():
    figure = over_folds([1, 2, 3, 4, 5])
    assert (figure.value, figure.low, figure.high) == pytest.approx((3, 1.0368, 4.9632), abs=1e-4)
    assert wilcoxon([1, 2, 3, 4, 5], [0] * 5) == 0.0625
    assert wilcoxon([1, 2, 3, 4, 5], [1, 2, 3, 4, 5]) == 1


@pytest.mark.parametrize(
    ("accuracy", "eer", "verdict"),
    [
        (0.5, 0.21, "supported"),
        (0.5, 0.19, "supported"),
        (0.9, 0.21, "contradicted"),
        (0.5, 0.45, "inconclusive"),
        (0.9, 0.05, "inconclusive"),
    ],
)
def test_a_claim_is_judged_only_at_equal_privacy(accuracy, eer, verdict):
    def row(point, accuracy, eer):
        found = Row(point, {"fresh_eer_1": Estimate(value=eer, interval=(eer - 0.03, eer + 0.03))})
        noise = np.random.default_rng(round(10 * accuracy)).normal(0, 0.01, 5)
        found.add_folds("fresh_balanced_accuracy", (accuracy + noise).tolist())
        return found

    pruned = Point("pruning", "Integrated Gradients", 0.3, Arm(criterion="integrated_gradients"))
    far = row(Point("minimax", "minimax", 9), 0.1, 0.5)
    (finding,) = judge([row(pruned, 0.7, 0.2), far, row(Point("minimax", "minimax", 1), accuracy, eer)])
    assert finding.verdict == verdict


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [(0.7, 0.5, "supported"), (0.7, 0.7, "contradicted"), (0.5, 0.5, "inconclusive")],
)
def test_health_is_brought_to_chance_only_from_above_it(before, after, verdict):
    def row(point, accuracy):
        found = Row(point)
        found.add_folds("balanced_accuracy", (accuracy + np.linspace(-0.02, 0.02, 5)).tolist())
        return found

    pruned = Point("pruning", "SHAP, no adaptation", 0.3, Arm(criterion="shap", adapt=False))
    (finding,) = judge([row(Point("unpruned", "unpruned"), before), row(pruned, after)])
    assert finding.verdict == verdict


def test_a_methods_vectors_are_freed_as_soon_as_its_trial_ends():
    features = FoldFeatures([object()] * 5, None)
    alive = weakref.ref(features)
    del features
    assert alive() is None


def test_suppression_turns_noise_down_and_keeps_speech(random):
    times = np.arange(64_000) / 16_000
    speech = 0.3 * np.sin(2 * np.pi * 220 * times) * (times % 1 > 0.6)
    noise = random.normal(0, 0.05, len(times))
    cleaned = suppress_noise((speech + noise).astype(np.float32))
    assert np.mean((cleaned - speech) ** 2) < np.mean(noise**2) / 5
    assert not suppress_noise(np.zeros(4000, np.float32)).any()
