"""Undo any scaling, so that information which was only made small is found again."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import randomized_svd

# Rounding to float32 leaves about 1e-15 in a null direction of standardised vectors.
_NULL_VARIANCE = 1e-11
_VECTORS_PER_DIRECTION = 6
_MOST_VECTORS = 20_000
_WIDEST_EXACT = 2048
_MOST_APPROXIMATE_DIRECTIONS = 400
_OUTLIER = 8


@dataclass(frozen=True)
class Scaling:
    centre: np.ndarray
    gain: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (values - self.centre) * self.gain


def fit_scaling(values: np.ndarray) -> Scaling:
    """Return what gives each column unit variance, and sets a constant one to zero."""
    centre, spread = values.mean(axis=0, dtype=np.float64), values.std(axis=0, dtype=np.float64)
    varies = spread > 1e-12 * np.abs(centre)
    return Scaling(centre, varies / np.where(varies, spread, 1))


def standardise(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Scale all rows by the `known` ones, and rein in outliers."""
    return np.clip(fit_scaling(values[known])(values), -_OUTLIER, _OUTLIER)


def whiten(sequences: Sequence[np.ndarray], known: np.ndarray) -> list[np.ndarray]:
    """Return the sequences along the principal directions of the `known` ones, each with unit variance.

    The widest direction comes first. Null ones go, and so do those that too few vectors support.
    """
    sample = np.concatenate([sequence for sequence, use in zip(sequences, known, strict=True) if use])
    if len(sample) < 2:
        return [np.zeros((len(sequence), 1), np.float32) for sequence in sequences]
    sample = sample[:: -(-len(sample) // _MOST_VECTORS)]
    scaling = fit_scaling(sample)
    matrix = whitening_matrix(scaling(sample))
    whitened = []
    for first in range(0, len(sequences), 128):
        batch = sequences[first : first + 128]
        white = np.clip(scaling(np.concatenate(batch)) @ matrix, -_OUTLIER, _OUTLIER).astype(np.float32)
        whitened += np.split(white, np.cumsum([len(sequence) for sequence in batch])[:-1])
    return whitened


def whitening_matrix(scaled: np.ndarray) -> np.ndarray:
    count, width = scaled.shape
    most = max(count // _VECTORS_PER_DIRECTION, 1)
    if width > _WIDEST_EXACT:
        most = min(most, _MOST_APPROXIMATE_DIRECTIONS)
        _, lengths, rows = randomized_svd(scaled, most, n_iter=2, random_state=0)
        variances, directions = lengths**2 / count, rows.T
    else:
        variances, directions = np.linalg.eigh(scaled.T @ scaled / count)
    kept = [index for index in np.argsort(-variances)[:most] if variances[index] > _NULL_VARIANCE]
    return directions[:, kept] / np.sqrt(variances[kept]) if kept else np.zeros((width, 1))
