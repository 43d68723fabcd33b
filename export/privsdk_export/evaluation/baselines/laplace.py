"""Laplace noise on each vector, then PCA. For measurement only: its noise is seeded, and so no secret."""

from dataclasses import dataclass

import numpy as np
from sklearn.decomposition import PCA

_RANGE_QUANTILES = (0.01, 0.99)


@dataclass(frozen=True)
class Mechanism:
    """Clips each value to a range of width 1, so that the L1 sensitivity is the number of values."""

    low: np.ndarray
    span: np.ndarray
    epsilon: float
    """For one vector. Infinity adds no noise."""

    def __call__(self, vectors: np.ndarray, random: np.random.Generator) -> np.ndarray:
        bounded = np.clip((vectors - self.low) / self.span, 0, 1)
        if np.isinf(self.epsilon):
            return bounded
        first, second = random.standard_exponential((2, *vectors.shape), np.float32)
        return bounded + len(self.low) / self.epsilon * (first - second)


@dataclass(frozen=True)
class NoisyComponents:
    mechanism: Mechanism
    centre: np.ndarray
    components: np.ndarray

    def __call__(self, vectors: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return ((self.mechanism(vectors, random) - self.centre) @ self.components.T).astype(np.float32)


def fit_noisy_components(vectors: np.ndarray, epsilon: float, components: int) -> NoisyComponents:
    """Take the ranges from training `vectors`, and as in the paper, the components from their noisy copy."""
    low, high = np.quantile(vectors, _RANGE_QUANTILES, axis=0).astype(np.float32)
    mechanism = Mechanism(low, np.where(high > low, high - low, np.float32(1)), epsilon)
    noisy = mechanism(vectors, np.random.default_rng(0))
    analysis = PCA(min(components, len(vectors)), svd_solver="covariance_eigh").fit(noisy)
    return NoisyComponents(mechanism, analysis.mean_, analysis.components_)
