import math

import numpy as np
import pytest
from scipy.stats import beta

from privsdk._protocol import levels, noise
from privsdk._protocol.coding import coefficients
from privsdk._protocol.levels import RecordMaker
from privsdk._protocol.noise import GRID, add_noise, clip_to_grid
from privsdk._protocol.noise_preview import preview, records_within
from privsdk._protocol.record import Noise

from .examples import CARD, vectors

TRIALS = 3000
DOUBT = 1e-6


def epsilon_lower_bound(epsilon):
    """Tell the two furthest periods apart from whole records, and bound ε from the attack's error rates."""
    maker, setting = RecordMaker(CARD), Noise(epsilon=epsilon, clip=0.5)

    def hits(level):
        records = (maker.noisy(np.full(2, 10.0 * level), 10, setting) for _ in range(TRIALS))
        return sum((coefficients(record, CARD) >= threshold).all() for record in records)

    threshold = levels.clip_to_grid(np.ones(2), 0.5) * 0.5 / GRID
    true, false = hits(4), hits(0)
    return math.log(beta.ppf(DOUBT, true, TRIALS - true + 1) / beta.isf(DOUBT, false + 1, TRIALS - false))


def test_the_empirical_epsilon_is_within_the_promise_and_near_it():
    bound = epsilon_lower_bound(1)
    print(f"\nepsilon 1: at least {bound:.2f}")
    assert 0.2 < bound <= 1


@pytest.mark.parametrize(
    ("module", "name", "bug"),
    [
        (noise, "SENSITIVITY", GRID),
        (levels, "clip_to_grid", lambda pooled, clip: (pooled * GRID / clip).clip(-GRID, GRID).astype(int)),
    ],
    ids=["the radius as the sensitivity", "each coefficient clipped alone"],
)
def test_the_empirical_epsilon_catches_a_planted_bug(monkeypatch, module, name, bug):
    monkeypatch.setattr(module, name, bug)
    bound = epsilon_lower_bound(1)
    print(f"\nepsilon 1 with a bug: at least {bound:.2f}")
    assert bound > 1


def test_clipping_never_leaves_the_ball_and_spares_what_is_inside():
    rng = np.random.default_rng(0)
    for _ in range(2000):
        pooled, clip = rng.normal(size=rng.integers(1, 33)), 10 ** rng.uniform(-3, 3)
        units = clip_to_grid(pooled, clip)
        assert np.abs(units).sum() <= GRID
        if np.abs(pooled).sum() < 0.95 * clip:
            assert np.abs(units * clip / GRID - pooled).max() <= clip / GRID


def test_a_record_with_noise_differs_from_silence_in_its_values_alone():
    maker, setting = RecordMaker(CARD), Noise(epsilon=1, clip=2)
    records = [
        maker.from_vectors("pooled", vectors([[4, 0]] * windows), np.arange(windows), setting)[0]
        for windows in (0, 1, 5000)
    ]
    assert len({str(record.model_dump(exclude={"id": True, "vectors": {"data"}})) for record in records}) == 1
    assert len({len(record.to_json()) for record in records}) == 1


def test_the_preview_predicts_the_error():
    forecast = preview(CARD, 2, records=25, participants=4)
    errors = add_noise(np.zeros((800, 25), int), 2) * 2 / GRID
    assert forecast.total_epsilon == 50
    assert errors.std() == pytest.approx(forecast.record_error, rel=0.05)
    assert errors.mean(axis=1).std() == pytest.approx(forecast.person_error, rel=0.15)
    assert errors.reshape(-1, 4).mean(axis=1).std() == pytest.approx(forecast.cohort_period_error, rel=0.08)
    assert errors.reshape(-1, 100).mean(axis=1).std() == pytest.approx(forecast.cohort_error, rel=0.3)


def test_budgets_add_up_exactly():
    assert records_within(0.3, 0.1) == 3
    assert preview(CARD, 0.1, 3).total_epsilon == 0.3
