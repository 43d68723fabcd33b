import numpy as np
import pytest

from privsdk._vectors.background import Background

NONE = -200


def is_too_noisy(speech_db, pauses_db):
    background = Background(min_snr_db=15)
    levels = np.array(
        [[level, NONE] for level in speech_db] + [[0, level] for level in pauses_db], np.float32
    )
    background.add(levels, np.arange(len(levels)) < len(speech_db))
    return background.is_too_noisy


@pytest.mark.parametrize(
    ("pauses_db", "expected"),
    [
        pytest.param([-35] * 4, False, id="at the limit"),
        pytest.param([-34] * 4, True, id="past it"),
        pytest.param([], False, id="a vowel without a pause"),
        pytest.param([-60, -60, -10, -10, -10], False, id="a door and a cough"),
        pytest.param([-130] * 20 + [-25] * 2, True, id="noise between digital silence"),
        pytest.param([NONE] * 9, False, id="windows that may be speech"),
    ],
)
def test_speech_is_compared_with_its_quieter_pauses(pauses_db, expected):
    assert is_too_noisy([-40, -30, -20, -20], pauses_db) == expected


@pytest.mark.parametrize("seed", range(5))
def test_neither_the_order_nor_the_gain_matters(seed):
    random = np.random.default_rng(seed)
    speech, pauses = random.integers(-40, -10, 30), random.integers(-40, -20, 9)
    assert is_too_noisy(speech, pauses) == is_too_noisy(speech[::-1] - 33, random.permutation(pauses) - 33)
