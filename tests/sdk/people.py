"""Two synthetic people: the example sentence, and the same played faster, which shortens its vocal tract."""

from functools import cache

import numpy as np
import soxr

from privsdk import Voice

from .sounds import HELLO, RATE, noise

_LOUD = np.flatnonzero(np.abs(HELLO) > 0.01)
MINE = HELLO[_LOUD[0] : _LOUD[-1]]
THEIRS = soxr.resample(MINE, 1.6 * RATE, RATE)


def talk(*turns):
    """Join turns, and pauses given in seconds, over a faint hiss. Return that, and when each ends."""
    parts = [np.zeros(int(turn * RATE), np.float32) if np.isscalar(turn) else turn for turn in turns]
    samples = np.concatenate(parts)
    hiss = noise(len(samples) / RATE + 1, 2e-4)[: len(samples)]
    return samples + hiss, np.cumsum([len(part) for part in parts]) / RATE


ENROLMENT, _ = talk(*[MINE, 0.33] * 6)
TWO_PEOPLE, _ = talk(*[MINE, 0.33] * 3, *[THEIRS, 0.33] * 5)
DINNER, ENDS = talk(MINE, 1.5, THEIRS, THEIRS, 1.5, MINE)


@cache
def my_voice():
    return Voice.enrol(ENROLMENT, RATE)
