"""Each attacker succeeds where something was planted, and fails where nothing was."""

import numpy as np
import pytest
from pystoi import stoi

from privsdk_export.evaluation.attackers.alignment import align
from privsdk_export.evaluation.attackers.classifier import fit_classifier
from privsdk_export.evaluation.attackers.decoding import Language, best_letters
from privsdk_export.evaluation.attackers.linkage import Linker
from privsdk_export.evaluation.attackers.pooling import pool, without_length
from privsdk_export.evaluation.attackers.predictors import predict
from privsdk_export.evaluation.attackers.recurrent import read_words
from privsdk_export.evaluation.attackers.rounds import People
from privsdk_export.evaluation.attackers.spectra import griffin_lim, log_mel
from privsdk_export.evaluation.attackers.tdnn import embed_speakers
from privsdk_export.evaluation.attackers.whitening import whiten
from privsdk_export.evaluation.verification import equal_error_rate

from ..audit.world import RATE, say

SPEAKER = np.repeat(np.arange(70), 8)
SCORED = SPEAKER >= 40
SEEN = SPEAKER < 36


def link(sequences, seen=False, views=pool):
    """Return each attacker's EER, from four recordings on each side."""
    people = People(SPEAKER, np.zeros(len(SPEAKER)), SCORED, SEEN & seen)
    linker = Linker(views(whiten(sequences, ~SCORED), ~SCORED), people, np.ones(len(SPEAKER)))
    found = linker.trials(SCORED, 4, 4, draws=3)
    return {name: equal_error_rate(trials, np.ones((1, 70)))[0] for name, trials in found.items()}


def spread_out(codes, rng, width=64):
    """Hide a few values among many, as a sealed model does."""
    basis = np.linalg.qr(rng.normal(size=(width, codes[0].shape[1])))[0].T
    return [(code @ basis).astype(np.float32) for code in codes]


def test_linkage_finds_a_voiceprint_that_was_only_scaled_down(rng):
    def vectors(voiceprint):
        voices = np.pad(rng.normal(0, voiceprint, (70, 3)), ((0, 0), (3, 0)))
        scale = np.repeat([1, 1e-4], 3)
        return spread_out([(voices[who] + rng.normal(size=(20, 6))) * scale for who in SPEAKER], rng)

    assert min(link(vectors(1)).values()) < 0.05
    assert min(link(vectors(0)).values()) > 0.4


def test_whitening_keeps_exactly_the_rank(rng):
    vectors = spread_out([rng.integers(4, size=(30, 3)) + 5.0 for _ in range(50)], rng, width=896)
    white = np.concatenate(whiten(vectors, np.ones(50, bool)))
    assert np.cov(white.T, bias=True) == pytest.approx(np.eye(3), abs=1e-4)


@pytest.mark.parametrize("count", [0, 5])
def test_constant_and_empty_recordings_are_chance(count):
    rates = link([np.full((count, 8), 0.1, np.float32)] * len(SPEAKER))
    assert (min(rates.values()), max(rates.values())) == pytest.approx((0.5, 0.5))


def test_linkage_finds_a_voice_in_the_rhythm_of_two_levels(rng):
    flips = rng.uniform(0.05, 0.95, 70)
    codes = [np.cumsum(rng.random((60, 1)) < flips[who], axis=0) % 2 for who in SPEAKER]
    rates = link(spread_out(codes, rng))
    assert rates["PLDA on statistics"] < 0.2
    assert rates["PLDA on means"] > 0.35


def test_linkage_is_not_fooled_by_training_speakers_that_were_made_to_look_alike(rng):
    voices = rng.normal(0, 0.5, (70, 2)) * (np.arange(70) >= 36)[:, None]
    decoys = rng.normal(0, 2, (70, 10)) * (np.arange(70) < 36)[:, None]
    rates = link([np.r_[voices[who], decoys[who]] + rng.normal(size=(10, 12)) for who in SPEAKER], seen=True)
    unseen = min(rate for name, rate in rates.items() if "unseen" in name)
    assert unseen < 0.2
    assert unseen < rates["PLDA on means"] - 0.03


def test_length_is_taken_out_of_the_statistics_of_noise(rng):
    counts = rng.choice([3, 5, 8, 12], 70)[SPEAKER]
    noise = [rng.normal(size=(count, 8)) for count in counts]

    def cleaned(whitened, known):
        return {"statistics": without_length(pool(whitened, known)["statistics"], counts, known)}

    # Short recordings still vary more than long ones, so a little remains. The random control measures it.
    assert min(link(noise).values()) < 0.3
    assert min(link(noise, views=cleaned).values()) > 0.35


@pytest.mark.parametrize("planted", [True, False])
def test_tdnn_hears_how_one_value_follows_another(rng, planted):
    angles = rng.uniform(0, 2 * np.pi, 70) * planted
    turns = [angles[who] * np.arange(12) + rng.uniform(0, 7) + rng.normal(0, 0.1, 12) for who in SPEAKER]

    def embedded(whitened, known):
        return {"a TDNN": embed_speakers(whitened, SPEAKER, known, steps=60)}

    best = min(link([np.c_[np.cos(turn), np.sin(turn)] for turn in turns], views=embedded).values())
    assert best < 0.15 if planted else best > 0.38


@pytest.mark.parametrize("planted", [True, False])
def test_recurrent_net_reads_a_word_from_order_alone(rng, planted):
    words, known = rng.integers(2, size=400), np.arange(400) < 200
    sequences = [np.sort(rng.normal(size=(3, 1)), axis=0)[:: -1 if word and planted else 1] for word in words]
    guesses = read_words([np.float32(each) for each in sequences], np.eye(2)[words], known, steps=40)
    assert np.mean(guesses.argmax(axis=1) == words[~known]) == pytest.approx(1 if planted else 0.5, abs=0.1)


def test_trees_find_a_class_that_no_line_separates(rng):
    values, known = rng.normal(size=(800, 2)), np.arange(800) < 500
    classes = (values.prod(axis=1) > 0).astype(int)
    found = predict({"means": values}, np.eye(2)[classes], known, ~known, trees=20)
    right = {name: np.mean(guess.argmax(axis=1) == classes[~known]) for name, guess in found.items()}
    assert right["trees"] > 0.9
    assert right["linear on means"] < 0.65


def test_health_classifier_ignores_recordings_without_vectors(rng):
    ill = np.arange(100) % 2 == 0
    pooled = rng.normal(ill[:, None], size=(100, 300))
    pooled[[0, 99]] = np.nan
    scores = fit_classifier(pooled[:60], ill[:60], np.arange(60) % 3)(pooled[60:])
    assert np.array_equal(scores[:-1] > 0.5, ill[60:-1])
    assert np.isnan(scores[-1])


def test_alignment_finds_where_letters_start(rng):
    sounds = rng.normal(0, 2, (5, 40))
    letters = [np.cumsum(rng.integers(1, 4, 12)) % 4 + 1 for _ in range(40)]
    durations = rng.integers(4, 10, (40, 12))
    frames = [sounds[np.repeat(own, lasts)] for own, lasts in zip(letters, durations, strict=True)]
    found = align([each + rng.normal(size=each.shape) for each in frames], letters)
    assert np.abs(found - (durations.cumsum(axis=1) - durations)).mean() < 1


def test_the_word_model_mends_a_misheard_letter():
    alphabet = " abdeg"
    chances = np.full((9, 7), 0.01)
    chances[range(9), [0 if letter == "-" else 1 + alphabet.index(letter) for letter in "bb-ag e-g"]] = 0.6
    chances[4, 1 + alphabet.index("d")], chances[6, 1 + alphabet.index("e")] = 0.3, 0.6
    assert best_letters(np.log(chances), alphabet) == "bag eg"
    assert Language(["bad eg", "bed"]).best_words(np.log(chances), alphabet) == "bad eg"


def test_griffin_lim_rebuilds_the_speech_that_it_was_given(rng):
    first, other = (np.float32(say(text, 1, rng)) for text in ("bad cage head jig", "fig ace cage head"))
    rebuilt = griffin_lim(log_mel(first, np.zeros(1), len(first) // 160)[0])
    assert stoi(first, rebuilt, RATE) > 0.7
    assert stoi(other, rebuilt, RATE) < 0.4
