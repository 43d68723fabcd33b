"""Bags of audio words: how often a recording's frames fall nearest to each entry of two codebooks."""

from dataclasses import dataclass

import numpy as np
from sklearn.cluster import kmeans_plusplus

_WORDS = 1000


@dataclass(frozen=True)
class AudioWords:
    centre: np.ndarray
    scale: np.ndarray
    codebooks: list[np.ndarray]
    """One for the descriptors and one for their deltas."""

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        """Return the log counts as one row, or no row for no frames."""
        halves = np.hsplit((frames - self.centre) / self.scale, 2)
        counts = [
            np.bincount(((words**2).sum(axis=1) / 2 - half @ words.T).argmin(axis=1), minlength=len(words))
            for half, words in zip(halves, self.codebooks, strict=True)
        ]
        return np.log1p(np.concatenate(counts), dtype=np.float32)[None][: len(frames)]


def fit_audio_words(frames: np.ndarray) -> AudioWords:
    """Draw each codebook from standardised training `frames`, spread out as k-means++ does."""
    centre, scale = frames.mean(axis=0), np.maximum(frames.std(axis=0), np.float32(1e-12))
    codebooks = [
        kmeans_plusplus(half.astype(np.float64), min(_WORDS, len(frames)), n_local_trials=1, random_state=0)[
            0
        ]
        for half in np.hsplit((frames - centre) / scale, 2)
    ]
    return AudioWords(centre, scale, [words.astype(np.float32) for words in codebooks])
