"""Sessions with known values, for tests that are not about audio."""

from dataclasses import replace
from functools import cache

import numpy as np

from privsdk import Baseline, measure

from ..sounds import HELLO, RATE

# About a real day's variation.
SPREADS = {
    "pitch": 0.05,
    "pitch_spread": 0.15,
    "speech_rate": 0.06,
    "articulation_rate": 0.05,
    "hnr": 0.05,
    "cpp": 0.03,
}


@cache
def hello():
    return measure(HELLO, RATE)


def day(random, **factors):
    """The example's session on another day, with some measures multiplied."""
    values = {
        name: value and value * factors.get(name, 1) * np.exp(random.normal(0, SPREADS.get(name, 0.02)))
        for name, value in hello().values.items()
    }
    return replace(hello(), values=values, seconds_speech=30.0)


def baseline_of(sessions):
    baseline = Baseline(len(sessions))
    assert all([baseline.add(session) for session in sessions])
    return baseline
