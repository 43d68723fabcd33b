"""Voices whose every cycle is known, and sessions with known values for tests that are not about audio."""

from dataclasses import replace
from functools import cache

import numpy as np

from privsdk import Baseline, measure

from ..sounds import HELLO, RATE, noise, vowel

# About a real day's variation.
SPREADS = {
    "pitch": 0.05,
    "pitch_spread": 0.15,
    "speech_rate": 0.06,
    "articulation_rate": 0.05,
    "hnr": 0.05,
    "cpp": 0.03,
}


def silence(seconds):
    return np.zeros(int(seconds * RATE), np.float32)


def pulses(periods, amplitudes=1):
    """An /a/: the same ring of three formants, begun at fractional times. Periods are in samples."""
    samples = np.zeros(int(periods.sum()) + 900)
    for start, amplitude in zip(np.cumsum(periods), np.resize(amplitudes, len(periods)), strict=True):
        since = (np.arange(1, 800) - start % 1) / RATE
        ring = sum(
            size * np.exp(-np.pi * width * since) * np.sin(2 * np.pi * hertz * since)
            for hertz, width, size in ((720, 130, 1), (1180, 150, -0.6), (2550, 200, 0.05))
        )
        samples[int(start) + 1 :][:799] += amplitude * ring
    return (0.3 * samples / abs(samples).max()).astype(np.float32)


def syllables(intervals):
    """A "pa", as a puff and then an /a/ that falls, begun again after each interval in seconds."""
    voice = pulses(np.linspace(125, 140, 30) * np.random.default_rng(0).normal(1, 0.005, 30))[120:]
    syllable = np.r_[noise(0.012, 0.02), voice * np.linspace(1, 0.5, len(voice))]
    samples = silence(sum(intervals) + 0.4)
    for start, interval in zip(np.cumsum(intervals) - intervals + 0.2, intervals, strict=True):
        one = syllable[: int(min(0.7 * interval, 0.2) * RATE)]
        places = np.arange(len(one))
        samples[round(start * RATE) :][: len(one)] = one * np.minimum(places / 100, places[::-1] / 400).clip(
            max=1
        )
    return samples


SOUNDS = {"reading": HELLO, "speech": HELLO, "vowel": vowel(3), "syllables": syllables([0.2] * 20)}
"""Each kind of task, done as it was asked."""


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
