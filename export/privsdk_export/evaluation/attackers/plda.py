"""Two-covariance PLDA: the likelihood ratio that two sets of recordings share a speaker."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from sklearn.covariance import ledoit_wolf_shrinkage

_LEAST_VARIANCE = 1e-3


@dataclass(frozen=True)
class Plda:
    """After `projection`, one speaker's recordings have unit variance and the speakers have `between`."""

    projection: np.ndarray
    between: np.ndarray


def group_means(values: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each group's mean, and each row's index among the groups."""
    names, index = np.unique(groups, return_inverse=True)
    return np.stack([values[index == group].mean(axis=0) for group in range(len(names))]), index


def fit_plda(values: np.ndarray, speakers: np.ndarray) -> Plda:
    """Fit to centred, standardised `values`, [recording, value]."""
    means, index = group_means(values, speakers)
    counts, width = np.bincount(index), values.shape[1]
    residuals = values - means[index]
    freedom = max(len(values) - len(means), 1)
    within = residuals.T @ residuals / freedom
    # Ledoit and Wolf's amount suits the covariance itself; its inverse needs more when recordings are few.
    shrinkage = max(ledoit_wolf_shrinkage(residuals[:, :64], assume_centered=True), width / (width + freedom))
    within = (1 - shrinkage) * within + np.diag(shrinkage * np.diag(within) + _LEAST_VARIANCE)
    root = cholesky(within, lower=True)
    weights = counts / (counts + 2)
    weights /= weights.sum()
    spread = solve_triangular(root, means.T * np.sqrt(weights), lower=True)
    directions, lengths, _ = np.linalg.svd(spread, full_matrices=False)
    # The mean of a few recordings holds noise too, which would otherwise pass for a voice.
    between = np.maximum(lengths**2 - weights @ (1 / counts), _LEAST_VARIANCE)
    return Plda(solve_triangular(root.T, directions), between)


def likelihood_ratios(
    between: np.ndarray, enrolled: np.ndarray, enrolled_count: int, probes: np.ndarray, probe_count: int
) -> np.ndarray:
    """Return log ratios [enrolled, probe] for projected means of so many recordings each."""
    trust = between / (between + 1 / enrolled_count)
    expected = enrolled * trust
    same, other = between * (1 - trust) + 1 / probe_count, between + 1 / probe_count
    return (
        (expected / same) @ probes.T
        - (expected**2 / same).sum(axis=1, keepdims=True) / 2
        + (probes**2 * (1 / other - 1 / same)).sum(axis=1) / 2
        + np.log(other / same).sum() / 2
    )
