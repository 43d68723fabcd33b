"""Bags of audio words: how often a recording's frames fall nearest to each entry of two codebooks."""

from collections.abc import Callable

import numpy as np
from sklearn.cluster import kmeans_plusplus

_WORDS = 1000


def fit_audio_words(known: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Draw one codebook for the descriptors and one for their deltas, spread out as k-means++ does."""
    centre, scale = known.mean(axis=0), np.maximum(known.std(axis=0), np.float32(1e-12))
    codebooks = []
    for half in np.hsplit((known - centre) / scale, 2):
        words, _ = kmeans_plusplus(
            half.astype(float), min(_WORDS, len(known)), n_local_trials=1, random_state=0
        )
        codebooks.append(words.astype(np.float32))

    def count(frames: np.ndarray) -> np.ndarray:
        """Return the log counts as one row, or no row for no frames."""
        counts = [
            np.bincount(((words**2).sum(axis=1) / 2 - half @ words.T).argmin(axis=1), minlength=len(words))
            for half, words in zip(np.hsplit((frames - centre) / scale, 2), codebooks, strict=True)
        ]
        return np.log1p(np.concatenate(counts), dtype=np.float32)[None][: len(frames)]

    return count
