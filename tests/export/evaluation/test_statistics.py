from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal, norm, spearmanr
from sklearn.metrics import roc_auc_score, roc_curve

from privsdk_export.evaluation import bootstrap
from privsdk_export.evaluation.attackers.extrapolation import extrapolate
from privsdk_export.evaluation.attackers.plda import likelihood_ratios
from privsdk_export.evaluation.attackers.rounds import People, plan_rounds
from privsdk_export.evaluation.verification import Trials, equal_error_rate, true_accepts

quick = settings(max_examples=30, derandomize=True, deadline=None)
seeds = st.integers(0, 10_000)


def all_against_all(rng, speakers, separation, repeats=1):
    enrolled, probed = np.tile(np.divmod(np.arange(speakers**2), speakers), repeats)
    return Trials(rng.normal(separation * (enrolled == probed)), enrolled, probed)


@quick
@given(seeds, st.integers(1, 30))
def test_each_auc_replicate_is_a_weighted_auc(seed, levels):
    rng = np.random.default_rng(seed)
    positive, scores = np.arange(40) % 2 == 0, rng.integers(levels, size=40)
    weights = bootstrap.speaker_weights(rng.integers(25, size=40))[:4]
    expected = [roc_auc_score(positive, scores, sample_weight=row) for row in weights]
    assert bootstrap.area_under_curve(positive, scores, weights) == pytest.approx(expected)


@quick
@given(seeds, st.floats(0, 4), st.integers(0, 3))
def test_each_eer_replicate_lies_on_the_weighted_roc_curve_even_with_ties(seed, separation, decimals):
    trials = all_against_all(np.random.default_rng(seed), 20, separation, repeats=3)
    trials = Trials(trials.scores.round(decimals), trials.enrolled, trials.probed)
    same, weights = trials.enrolled == trials.probed, bootstrap.speaker_weights(range(20))[:3]
    for row, found in zip(weights, equal_error_rate(trials, weights), strict=True):
        drawn = row[trials.enrolled] * np.where(same, 1, row[trials.probed])
        false, true, _ = roc_curve(same, trials.scores, sample_weight=drawn)
        assert found == pytest.approx(np.interp(1, false + true, false), abs=0.005)


def test_error_rates_match_the_theory_of_two_gaussians(rng):
    trials, everyone = all_against_all(rng, 30, 2, repeats=100), np.ones((1, 30))
    assert equal_error_rate(trials, everyone) == pytest.approx(norm.cdf(-1), abs=0.01)
    assert true_accepts(trials, everyone, 0.01) == pytest.approx(norm.sf(norm.isf(0.01) - 2), abs=0.03)


def test_constant_scores_are_chance(rng):
    trials = all_against_all(rng, 5, 0)
    trials.scores[:] = 3
    assert equal_error_rate(trials, np.ones((1, 5))) == pytest.approx(0.5)
    assert true_accepts(trials, np.ones((1, 5)), 0.01) == pytest.approx(0.01)


def test_intervals_cover_the_truth_although_a_speakers_recordings_are_alike(rng):
    speakers = np.repeat(np.arange(40), 10)

    def coverage(units):
        weights = bootstrap.speaker_weights(units)
        ends = [
            bootstrap.interval(bootstrap.mean(rng.normal(size=40)[speakers], weights), len(set(units)))
            for _ in range(200)
        ]
        return np.mean([low < 0 < high for low, high in ends])

    assert 0.92 < coverage(speakers) < 0.99
    assert coverage(np.arange(400)) < 0.6


@cache
def weights_of(speakers):
    return bootstrap.speaker_weights(range(speakers))


def difference(rng):
    return 0, bootstrap.mean(rng.normal(size=6), weights_of(6)), 6, False


def accuracy(rng, right, wrong):
    """Each speaker has a rate of their own, and says 150 words."""
    rates = rng.binomial(150, rng.beta(right, wrong, 6)) / 150
    return right / (right + wrong), bootstrap.mean(rates, weights_of(6)), 6, True


def auc(rng, patients, controls):
    ill = np.arange(patients + controls) < patients
    replicates = bootstrap.area_under_curve(ill, rng.normal(ill), weights_of(len(ill)))
    return norm.cdf(0.5**0.5), replicates, len(ill), True


def eer(rng):
    """Some speakers are easier to link than others."""
    trials = all_against_all(rng, 6, 0, repeats=2)
    trials.scores[:] += (trials.enrolled == trials.probed) * rng.normal(1.5, 0.75, 6)[trials.enrolled]
    return norm.cdf(-1.5 / 2.25), equal_error_rate(trials, weights_of(6)), 6, True


@pytest.mark.parametrize(
    ("simulate", "arguments", "studies"),
    [
        (difference, (), 1000),
        (accuracy, (5, 25), 1000),
        (accuracy, (9, 3), 1000),
        (auc, (6, 6), 500),
        (auc, (6, 30), 500),
        (eer, (), 150),
    ],
)
def test_intervals_hold_their_level_with_six_speakers_and_percentiles_do_not(
    rng, simulate, arguments, studies
):
    ends = []
    for _ in range(studies):
        truth, replicates, speakers, share = simulate(rng, *arguments)
        ends.append(
            [bootstrap.interval(replicates, speakers, share=share), np.nanpercentile(replicates, [2.5, 97.5])]
        )
    low, high = np.transpose(ends, (2, 1, 0))
    ours, percentiles = np.mean((low <= truth) & (truth <= high), axis=1)
    print(f"Coverage: {ours:.1%}, and by percentiles {percentiles:.1%}")
    assert ours > 0.935
    assert np.mean(high[0] - low[0]) < 2 * np.mean(high[1] - low[1])
    assert percentiles < ours - 0.02


@pytest.mark.parametrize(("value", "ends"), [(0, (0, 0.459)), (1, (0.541, 1)), (0.5, (0.5, 0.5))])
def test_six_speakers_who_all_agree_leave_room_for_others(value, ends):
    replicates = np.full(1 + bootstrap.REPLICATES, value)
    assert bootstrap.interval(replicates, 6, share=True) == pytest.approx(ends, abs=1e-3)


def test_a_figure_that_is_mostly_undefined_has_no_interval():
    assert bootstrap.interval(np.r_[1.0, 1.0, np.full(bootstrap.REPLICATES - 1, np.nan)], 9) is None


def test_repeatability_recovers_the_planted_variances(rng):
    first, second = rng.normal(0, 3**0.5, 5000) + rng.normal(size=(2, 5000))
    icc, change = bootstrap.repeatability(first, second, np.ones((1, 5000)))
    assert icc == pytest.approx(0.75, abs=0.02)
    assert change == pytest.approx(2.77, abs=0.1)


def test_plda_scores_are_the_ratio_of_two_gaussian_densities():
    apart = np.diag([2 + 1 / 10, 2 + 1 / 3])
    densities = [
        multivariate_normal(cov=cov).logpdf([0.7, -0.4]) for cov in (apart + 2 * (1 - np.eye(2)), apart)
    ]
    found = likelihood_ratios(np.array([2.0]), np.array([[0.7]]), 10, np.array([[-0.4]]), 3)
    assert found.item() == pytest.approx(densities[0] - densities[1])


@quick
@given(seeds)
def test_no_round_learns_from_a_speaker_that_it_scores(seed):
    speaker = np.random.default_rng(seed).permutation(np.arange(120) % 30)
    people = People(speaker, stratum=speaker % 2, scored=speaker < 12, seen=speaker >= 20)
    (usual,), unseen = plan_rounds(people).values()
    for round_ in [usual, *unseen]:
        assert set(speaker[round_.known]).isdisjoint(speaker[round_.scored])
    assert not any((round_.known & people.seen).any() for round_ in unseen)
    assert np.array_equal(unseen[0].scored ^ unseen[1].scored, people.scored)


def test_extrapolation_predicts_a_simulated_hour(rng):
    def error_rate(seconds):
        voices = rng.normal(size=(1000, 1))
        left, right = voices * 0.3 * seconds**0.5 + rng.normal(size=(2, 1000, 1))
        scores = likelihood_ratios(np.array([0.3**2 * seconds]), left, 1, right, 1)
        return equal_error_rate(
            Trials(scores.ravel(), *np.divmod(np.arange(1000**2), 1000)), np.ones((1, 1000))
        )[0]

    seconds = np.array([10, 20, 40, 80, 160])
    predicted = extrapolate(seconds, np.array([error_rate(each) for each in seconds]), np.array([3600]))
    assert predicted == pytest.approx(error_rate(3600), abs=0.05)
    assert extrapolate(seconds, np.full(5, 0.5), np.array([3600])) > 0.45


@pytest.mark.parametrize("seed", range(3))
def test_each_draws_rank_correlation_is_that_of_its_speakers_with_ties(seed):
    random = np.random.default_rng(seed)
    first = random.integers(8, size=40)
    second, weights = first + random.integers(6, size=40), bootstrap.speaker_weights(np.arange(40))[:5]
    expected = [spearmanr(first.repeat(drawn), second.repeat(drawn))[0] for drawn in weights.astype(int)]
    assert bootstrap.rank_correlation(first, second, weights) == pytest.approx(expected)
