"""Errors in what a recogniser wrote."""

from collections.abc import Sequence

import jiwer
import numpy as np


def count_edits(said: Sequence[str], heard: Sequence[str], *, letters: bool = False) -> np.ndarray:
    """Return [2, transcript]: the words, or letters, that are wrong, and how many were said."""
    compare = jiwer.process_characters if letters else jiwer.process_words
    counts = [compare(one, other) for one, other in zip(said, heard, strict=True)]
    wrong = np.array([each.substitutions + each.deletions for each in counts])
    return wrong + np.array([(each.insertions, each.hits) for each in counts]).T
