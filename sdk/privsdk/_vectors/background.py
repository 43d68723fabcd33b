"""How far a recording's speech stands above the steady sound in its pauses."""

import math
from collections import Counter

import numpy as np
from numpy.typing import NDArray

TOO_NOISY = "too noisy to judge"
WARNING = f"{TOO_NOISY}: the background is nearly as loud as the speech; record somewhere quieter, or closer"
# A graph gives this or less for digital silence, and as the background of a window that may hold speech.
_NO_LEVEL_DB = -120


class Background:
    """Has state: make one for each recording. Levels are counted in whole decibels, so memory stays flat."""

    def __init__(self, min_snr_db: float) -> None:
        self._min_snr_db = min_snr_db
        self._speech: Counter[int] = Counter()
        self._pauses: Counter[int] = Counter()

    def add(self, levels_db: NDArray[np.float32], is_speech: NDArray[np.bool_]) -> None:
        """Take the graph's `levels`, `[n, 2]`: each window's own, and that of its background."""
        for (level, background), spoken in zip(levels_db.tolist(), is_speech.tolist(), strict=True):
            if spoken:
                self._speech[math.floor(level)] += 1
            elif (floor := math.floor(background)) > _NO_LEVEL_DB:
                self._pauses[floor] += 1

    @property
    def is_too_noisy(self) -> bool:
        """The quieter pauses count, so that a cough or a door does not. Without any, nothing is known."""
        if not (self._speech and self._pauses):
            return False
        return _quantile(self._speech, 0.75) - _quantile(self._pauses, 0.25) < self._min_snr_db


def _quantile(counts: Counter[int], share: float) -> int:
    remaining = share * counts.total()
    for level in sorted(counts):
        remaining -= counts[level]
        if remaining <= 0:
            break
    return level
