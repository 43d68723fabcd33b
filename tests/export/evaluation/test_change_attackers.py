import numpy as np
import pytest

from privsdk_export.evaluation.attackers.linkage import Linker
from privsdk_export.evaluation.attackers.rounds import People
from privsdk_export.evaluation.questions.change import describe, linked


@pytest.mark.parametrize(
    ("mixing", "leaks"),
    [
        (lambda rng: np.eye(6), False),
        (lambda rng: np.diag(np.exp(rng.normal(size=6))), True),
        (lambda rng: (np.eye(6) + 3 * np.outer(rng.choice([-1, 1], 6), np.ones(6))) / 8, True),
    ],
    ids=["nothing", "spread", "correlations"],
)
def test_the_attackers_find_what_is_planted_beside_a_mean_of_zero(rng, mixing, leaks):
    speakers = np.arange(160) // 2
    voices = [mixing(rng) for _ in range(80)]
    records = [rng.normal(size=(8, 6)) @ voices[speaker].T for speaker in speakers]
    records = [rows - rows.mean(axis=0) for rows in records]
    scored = speakers >= 40
    people = People(speakers, np.zeros(160), scored, np.zeros(160, bool))
    trials = Linker(describe(records, ~scored), people, np.ones(160)).trials(scored, 1, 1, 2)
    rate = linked("change_eer", [trials]).estimate.value
    assert rate < 0.15 if leaks else rate > 0.35
