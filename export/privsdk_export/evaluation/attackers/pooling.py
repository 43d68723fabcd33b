"""Describe a recording of any length by a fixed number of values."""

from collections.abc import Sequence

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin

from privsdk_export.evaluation.attackers.whitening import standardise

Views = dict[str, np.ndarray]
"""Descriptions of the same recordings by name, each [recording, value]."""

_FEW_DIRECTIONS = 16
_DETAILED_DIRECTIONS = 24
_JOINT_DIRECTIONS = 4
_CODEWORDS = 24
_QUANTILES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


def mean_and_deviation(vectors: np.ndarray) -> np.ndarray:
    """Return the plain pooled statistics, or NaN where there are no vectors."""
    if not len(vectors):
        return np.full(2 * vectors.shape[1], np.nan)
    return np.concatenate([vectors.mean(axis=0, dtype=np.float64), vectors.std(axis=0, dtype=np.float64)])


def pool(whitened: Sequence[np.ndarray], known: np.ndarray) -> Views:
    """Return the mean, and a richer view with spread, shape, movement and a histogram of levels.

    Few values generalise better and many find more, so the attackers try both.
    """
    heard = [vectors if len(vectors) else np.zeros((1, vectors.shape[1]), np.float32) for vectors in whitened]
    means = np.stack([vectors.mean(axis=0, dtype=np.float64) for vectors in heard])
    views = {"means": means}
    if means.shape[1] > 2 * _FEW_DIRECTIONS:
        views["the widest directions"] = means[:, :_FEW_DIRECTIONS]
    if any(len(vectors) > 1 for vectors in heard):
        leading = [vectors[:, :_DETAILED_DIRECTIONS] for vectors in heard]
        details = np.stack([_details(vectors) for vectors in leading])
        views["statistics"] = np.hstack([means, details, _histograms(leading, known)])
    return {name: standardise(view, known) for name, view in views.items()}


def timing(starts: np.ndarray, hop_seconds: float) -> np.ndarray:
    """Return what the times of the vectors give away without their values: count, span and pauses."""
    steps = np.diff(starts) / hop_seconds
    return np.log1p(np.array([len(starts), steps.sum(), (steps > 1.5).sum()]))


def without_length(view: np.ndarray, counts: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Remove the part of each statistic that the number of vectors predicts."""
    root = 1 / np.sqrt(np.maximum(counts, 1))
    curve = np.column_stack([np.ones(len(counts)), root, root**2, counts == 0])
    return view - curve @ np.linalg.lstsq(curve[known], view[known], rcond=None)[0]


def _details(vectors: np.ndarray) -> np.ndarray:
    count = len(vectors)
    centred = vectors - vectors.mean(axis=0)
    joint = centred[:, :_JOINT_DIRECTIONS]
    steps = np.abs(np.diff(vectors, axis=0))
    return np.concatenate(
        [
            centred.std(axis=0),
            np.sort(vectors, axis=0)[np.rint(_QUANTILES * (count - 1)).astype(int)].ravel(),
            steps.sum(axis=0) / max(count - 1, 1),
            np.cbrt((joint**3).mean(axis=0)),
            (joint.T @ joint / count)[np.triu_indices(joint.shape[1], 1)],
            *((joint[lag:] * joint[:-lag]).sum(axis=0) / count for lag in (1, 2)),
            [np.count_nonzero(steps.max(axis=1) < 1e-3) / max(count - 1, 1)],
        ]
    )


def _histograms(sequences: Sequence[np.ndarray], known: np.ndarray) -> np.ndarray:
    """Count the nearest codewords. Those of a coarsely quantised model are its levels."""
    counts = [len(vectors) for vectors in sequences]
    vectors = np.concatenate(sequences)
    sample = vectors[np.repeat(known, counts)]
    sample = sample[:: -(-len(sample) // 5000)]
    codewords = np.unique(sample.round(3), axis=0)
    if len(codewords) > _CODEWORDS:
        codewords = KMeans(_CODEWORDS, n_init=1, max_iter=20, random_state=0).fit(sample).cluster_centers_
    histograms = np.zeros((len(sequences), len(codewords)))
    owners = np.repeat(np.arange(len(sequences)), counts)
    np.add.at(histograms, (owners, pairwise_distances_argmin(vectors, codewords)), 1)
    return histograms / histograms.sum(axis=1, keepdims=True)
