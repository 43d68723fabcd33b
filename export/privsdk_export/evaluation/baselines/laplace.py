"""Laplace noise on each vector, then PCA. For measurement only: its noise is seeded, and so no secret."""

import numpy as np
from sklearn.decomposition import PCA

_RANGE_QUANTILES = (0.01, 0.99)


class NoisyComponents:
    def __init__(self, known: np.ndarray, epsilon: float, components: int) -> None:
        """Take the ranges from `known` vectors, and as in the paper, the components from their noisy copy.

        `epsilon` is for one vector. Infinity adds no noise.
        """
        low, high = np.quantile(known, _RANGE_QUANTILES, axis=0).astype(np.float32)
        self._low, self._span, self._epsilon = low, np.where(high > low, high - low, np.float32(1)), epsilon
        noisy = self.mechanism(known, np.random.default_rng(0))
        self._analysis = PCA(min(components, len(known)), svd_solver="covariance_eigh").fit(noisy)

    def mechanism(self, vectors: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Clip each value to a range of width 1, so that the L1 sensitivity is the number of values."""
        bounded = np.clip((vectors - self._low) / self._span, 0, 1)
        if np.isinf(self._epsilon):
            return bounded
        first, second = random.standard_exponential((2, *vectors.shape), np.float32)
        return bounded + len(self._low) / self._epsilon * (first - second)

    def __call__(self, vectors: np.ndarray, random: np.random.Generator) -> np.ndarray:
        centred = self.mechanism(vectors, random) - self._analysis.mean_
        return (centred @ self._analysis.components_.T).astype(np.float32)
