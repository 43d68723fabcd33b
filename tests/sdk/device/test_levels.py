import numpy as np
import pytest

from privsdk import PrivsdkError
from privsdk._core.model import load_model
from privsdk._protocol.coding import check_record, coefficients, restore, score_record
from privsdk._protocol.levels import RecordMaker, coarse_count
from privsdk._protocol.record import MAX_RECORD_BYTES

from .examples import CARD, MODEL, vectors

HOUR_WINDOWS = 18_948


def release(level, rows, starts=None, card=CARD, seed=0):
    starts = np.arange(len(rows)) * 0.19 if starts is None else starts
    return RecordMaker(card, rng=np.random.default_rng(seed)).from_vectors(level, rows, starts)


def content(records):
    return [record.model_dump(exclude={"id"}) for record in records]


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize(("level", "hidden"), [("ordered", False), ("unordered", True), ("pooled", True)])
def test_order_and_timing_are_hidden(rng, level, hidden):
    rows = vectors(rng.integers(5, size=(33, 2)))
    plain = content(release(level, rows))
    assert (content(release(level, rng.permutation(rows))) == plain) == hidden
    assert (content(release(level, rows, np.arange(33) * 0.57)) == plain) == hidden


@pytest.mark.parametrize(("level", "distinct"), [("ordered", 40), ("unordered", 1), ("pooled", 1)])
def test_lengths_within_a_factor_of_two_look_alike(level, distinct):
    seen = {str(content(release(level, vectors([[3, 1]] * windows)))) for windows in range(40, 80)}
    assert len(seen) == distinct


def test_counts_are_rounded_down():
    assert [coarse_count(n, 5) for n in (0, 4, 5, 9, 10, 19, 20, 1279)] == [0, 0, 5, 5, 10, 10, 20, 640]


def test_a_pooled_mean_does_not_betray_its_denominator(rng):
    for windows in range(20, 40):
        (record,) = release("pooled", vectors(rng.integers(5, size=(windows, 2))))
        twentieths = coefficients(record, CARD) / 0.5 * 20
        np.testing.assert_allclose(twentieths, twentieths.round(), atol=1e-4)


@pytest.mark.parametrize("level", ["unordered", "pooled"])
def test_rounding_the_length_is_unbiased_and_keeps_the_score(rng, level):
    rows = vectors(rng.integers(5, size=(159, 2)))
    records = [release(level, rows, seed=seed)[0] for seed in range(200)]
    means = [restore(record, CARD).mean(axis=0) for record in records]
    np.testing.assert_allclose(np.mean(means, axis=0), rows.mean(axis=0), atol=0.003)
    assert max(abs(score_record(record, MODEL) - MODEL.score(rows)) for record in records) < 0.01


@pytest.mark.parametrize("level", ["ordered", "unordered", "pooled"])
def test_an_hour_of_speech_takes_under_200_kb(rng, level):
    card = load_model().card
    rows = vectors(rng.integers(card.sealing.levels, size=(HOUR_WINDOWS, card.sealing.rank)), card)
    sizes = [
        sum(
            len(record.to_json())
            for part in np.array_split(rows, sessions)
            for record in release(level, part, card=card)
        )
        for sessions in (1, 60)
    ]
    print(f"\n{level}: {sizes[0]} bytes in one session, {sizes[1]} in 60, {rows.nbytes} as float32")
    assert max(sizes) < 200_000


def test_long_speech_of_an_unsealed_model_is_split_or_thinned(rng):
    card, rows = load_model("paper").card, rng.normal(size=(400, 896)).astype(np.float32)
    parts, (thinned,) = release("ordered", rows, card=card), release("unordered", rows, card=card)
    assert np.array_equal(np.concatenate([restore(part, card) for part in parts]), rows)
    for record in [*parts, thinned]:
        check_record(record, card)
        assert len(record.to_json()) < MAX_RECORD_BYTES


@pytest.mark.parametrize("fault", [0.01, np.nan])
def test_vectors_that_the_sealed_model_cannot_give_are_refused(fault):
    with pytest.raises(PrivsdkError, match="extract them again"):
        release("unordered", vectors([[1, 2]] * 5) + np.float32(fault))
