"""Whose turn it is, decided a few seconds late, and which windows that leaves."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from privsdk._core.card import Detector
from privsdk._core.windows import HOP_SAMPLES, Samples
from privsdk._voice.embedding import Embedder, Window
from privsdk._voice.enrolment import Voice, unpack

_LOOK_AHEAD_WINDOWS = 16
# Over five seconds, after which the measures take a silence for the end of the talk and not for a pause.
_MAX_HELD_WINDOWS = 28


class Rule(NamedTuple):
    """A window's evidence for the participant is its cosine with the voiceprint, less a threshold.

    It counts by the length of the embedding, with which the model says how much the window tells.
    """

    threshold: float
    per_coherence: float
    """The threshold rises by this times the voice's coherence: some people sound more alike throughout."""
    switch_in_speech: float
    """The evidence that it takes to change speakers between two windows of speech."""
    switch_in_pause: float


RULE = Rule(0.2, 0.28, 0.3, 0.02)
"""For voice-1, from `benchmarks/voice.py --tuning`."""


class Likeness(NamedTuple):
    cosine: float
    weight: float


class Turns:
    """The best path through two states, the participant and someone else, with a fixed look ahead.

    With two states, Viterbi's algorithm needs one number: the lead of the best path that ends in the first.
    A switch caps that lead at its cost.
    """

    def __init__(self, coherence: float, rule: Rule = RULE) -> None:
        self._rule, self._lead = rule, 0.0
        self._threshold = rule.threshold + rule.per_coherence * coherence
        self._undecided: list[tuple[float, float, float]] = []

    def push(self, windows: list[Likeness | None], *, last: bool = False) -> list[bool]:
        """Take the next windows, with None for a pause. Return which of the oldest are the participant's."""
        for window in windows:
            evidence = window.weight * (window.cosine - self._threshold) if window else 0.0
            cost = self._rule.switch_in_speech if window else self._rule.switch_in_pause
            self._lead = evidence + min(max(self._lead, -cost), cost)
            self._undecided.append((self._lead, evidence, cost))
        decisions, ahead = [], 0.0
        for lead, evidence, cost in reversed(self._undecided):
            decisions.append(lead + ahead > 0)
            ahead = min(max(evidence + ahead, -cost), cost)
        decisions = decisions[0 if last else _LOOK_AHEAD_WINDOWS :][::-1]
        del self._undecided[: len(decisions)]
        return decisions


def likeness(window: Window, voiceprint: NDArray[np.float64]) -> Likeness | None:
    if (row := window.embedding) is None:
        return None
    length = float(row @ row) ** 0.5
    return Likeness(float(row @ voiceprint) / (length or 1), length)


class VoiceCheck:
    """One recording at 16 kHz, less other people's speech and the silence on both sides of it."""

    def __init__(self, voice: Voice, detector: Detector) -> None:
        model, self._voiceprint, coherence = unpack(voice)
        self.embedder = Embedder(model, detector)
        self.is_others_turn = False
        self._turns = Turns(coherence)
        self._undecided: list[Window] = []
        self._silence: list[Window] = []
        self._own_windows = self._others_windows = 0

    @property
    def others_share(self) -> float:
        """Of the speech that has been decided."""
        return self._others_windows / max(self._own_windows + self._others_windows, 1)

    def push(self, samples: Samples, *, last: bool = False) -> list[Window]:
        """Return the windows that are now known to stay, in order."""
        kept: list[Window] = []
        for block in self.embedder.push(samples, last=last):
            self._undecided += block
            kept += self._sort(self._turns.push([likeness(window, self._voiceprint) for window in block]))
        if last:
            kept += self._sort(self._turns.push([], last=True)) + self._silence
            self._silence = []
        return kept

    def _sort(self, decisions: list[bool]) -> list[Window]:
        kept: list[Window] = []
        for window, is_own in zip(self._undecided, decisions, strict=False):
            if is_speech := window.embedding is not None:
                self.is_others_turn = not is_own
                self._own_windows += is_own
                self._others_windows += not is_own
            self._silence = [] if self.is_others_turn else [*self._silence, window]
            if is_speech or len(self._silence) >= _MAX_HELD_WINDOWS:
                kept += self._silence
                self._silence = []
        del self._undecided[: len(decisions)]
        return kept


@dataclass(frozen=True)
class OwnAudio:
    """What the check leaves, as samples. If it hears nobody else, they are the recording's own."""

    check: VoiceCheck

    def push(self, samples: Samples, *, last: bool = False) -> Samples:
        parts = [window.samples[:HOP_SAMPLES] for window in self.check.push(samples, last=last)]
        if last and not self.check.is_others_turn:
            parts.append(self.check.embedder.rest)
        return np.concatenate(parts) if parts else np.empty(0, np.float32)
