"""Who an attacker learns from and who it is scored on. No speaker is ever on both sides."""

from dataclasses import dataclass

import numpy as np

_HALVINGS = 2
_FEWEST_TO_HALVE = 8


@dataclass(frozen=True)
class People:
    """One entry for each recording."""

    speaker: np.ndarray
    stratum: np.ndarray
    """Speakers are compared only within a stratum: one corpus and one sex."""
    scored: np.ndarray
    seen: np.ndarray
    """Whether the speaker trained the extractor."""


@dataclass(frozen=True)
class Round:
    known: np.ndarray
    scored: np.ndarray


def plan_rounds(people: People) -> dict[str, list[Round]]:
    """Return the ways to train an attacker, keyed by a suffix for its name.

    An extractor can hide its own training speakers better than anyone else, and an attacker that learns
    from them learns too little. So a second one learns only from unseen speakers, among them half of the
    scored ones, and is scored on the other half.
    """
    plans = {"": [Round(~people.scored, people.scored)]}
    speakers, first = np.unique(people.speaker[people.scored], return_index=True)
    if people.seen.any() and len(speakers) >= _FEWEST_TO_HALVE:
        rounds = []
        for seed in range(_HALVINGS):
            shuffle = np.random.default_rng(seed).permutation(len(speakers))
            ordered = speakers[np.lexsort((shuffle, people.stratum[people.scored][first]))]
            for half in (ordered[::2], ordered[1::2]):
                scored = people.scored & np.isin(people.speaker, half)
                rounds.append(Round(~people.seen & ~scored, scored))
        plans[", learned on unseen speakers"] = rounds
    return plans
