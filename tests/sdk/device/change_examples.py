"""A study that follows change, and sessions for it. Nothing here names a value of the bundled measures."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from privsdk import measure
from privsdk._core import load_measures
from privsdk._protocol import StudyDescription, StudyTask, parse_change_record
from privsdk._protocol.link import parse_link

from ..sounds import HELLO, RATE
from .examples import DAY, LINK, OFFLINE

MEASURES = load_measures().card
EARLIER = {"model": "measures-1", "hash": load_measures("measures-1").card.hash}
"""The fields of a link to a study that an earlier release began."""
PITCH = MEASURES.names.index("pitch")
STUDY = StudyDescription(
    name="Voice diary",
    contact="The study desk,\ndesk@example.org",
    baseline_sessions=3,
    tasks=[
        StudyTask(name="Story", kind="speech", prompt="Tell of your day.\nTake your time."),
        StudyTask(name="passage", kind="reading", prompt="Read the card.", every_days=7),
    ],
)


def change_link(level="change", epsilon=None, budget=None, **fields):
    noise = {"epsilon": epsilon, "budget": budget, "period": epsilon and DAY, "clip": epsilon and 10.0}
    pinned = {"level": level, "model": MEASURES.id, "hash": MEASURES.hash, "server": OFFLINE}
    return parse_link(LINK).model_copy(update=pinned | noise | fields).format()


@cache
def _measured(kind, measures):
    return measure(np.tile(HELLO, 2), RATE, task=kind, measures=measures)


def session(seed, pitch=1.0, kind="speech", measures=MEASURES.id):
    """The example sentence on another day: each measure is within a percent of its own value."""
    rng, usual = np.random.default_rng(seed), _measured(kind, measures)
    values = {name: value and value * rng.uniform(0.99, 1.01) for name, value in usual.values.items()}
    return replace(usual, values=values | {"pitch": values["pitch"] * pitch})


def close_to(values, **tolerance):
    return [value if value is None else pytest.approx(value, **tolerance) for value in values.values()]


def silence(kind="speech"):
    return measure(np.zeros(RATE, np.float32), RATE, task=kind)


def queued(device):
    return [parse_change_record(text) for text in device.queue.batch(10_000, 10**9).values()]
