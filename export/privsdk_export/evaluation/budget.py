"""How much data and training the attackers get. Counts, never clocks, so that a result can be repeated."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AttackBudget:
    """A network with zero steps is left out."""

    name: str
    speakers: int
    """In each part of each corpus."""
    recordings: int
    """Of each speaker."""
    background_seconds: float
    """Of each speaker from whom the attackers on speakers and traits learn."""
    seeds: int
    draws: int
    trees: int
    tdnn_steps: int
    recurrent_steps: int
    recogniser_steps: int
    decoder_steps: int


FULL = AttackBudget(
    name="full",
    speakers=400,
    recordings=200,
    background_seconds=120,
    seeds=10,
    draws=8,
    trees=100,
    tdnn_steps=400,
    recurrent_steps=150,
    recogniser_steps=700,
    decoder_steps=300,
)
QUICK = AttackBudget(
    name="quick",
    speakers=14,
    recordings=20,
    background_seconds=25,
    seeds=1,
    draws=3,
    trees=25,
    tdnn_steps=0,
    recurrent_steps=0,
    recogniser_steps=0,
    decoder_steps=0,
)
