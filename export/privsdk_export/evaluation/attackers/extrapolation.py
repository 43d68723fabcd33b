"""Carry a measured curve of linkability on to amounts of speech that no corpus holds."""

from functools import cache

import numpy as np

_TRAITS = (1, 2, 3, 4, 6, 8, 16, 32)
_LOG_SIGNAL = np.linspace(-10, 12, 67)
_DRAWS = 20_000


def extrapolate(seconds: np.ndarray, error_rates: np.ndarray, to_seconds: np.ndarray) -> np.ndarray:
    """Return the equal error rates of the simulated speakers that fit the measured ones best.

    Those speakers have a few Gaussian traits that never drift, heard through noise that averages out.
    """
    offsets = np.linspace(-12, 6, 361)[:, None]
    fits = []
    for traits in _TRAITS:
        fitted = np.interp(offsets + np.log(seconds), _LOG_SIGNAL, _error_rates(traits))
        misfit = ((fitted - error_rates) ** 2).sum(axis=1)
        fits.append((misfit.min(), traits, offsets[misfit.argmin(), 0]))
    _, traits, offset = min(fits)
    return np.interp(offset + np.log(to_seconds), _LOG_SIGNAL, _error_rates(traits))


@cache
def _error_rates(traits: int) -> np.ndarray:
    """Return the best verifier's error at each ratio of the traits' variance to the noise's."""
    sums, differences = np.random.default_rng(0).chisquare(traits, (2, _DRAWS))
    rates = []
    for signal in np.exp(_LOG_SIGNAL):
        correlation = signal / (1 + signal)
        same = np.sort(sums - differences)
        other = np.sort(sums / (1 + correlation) - differences / (1 - correlation))
        rejects = np.arange(_DRAWS) / _DRAWS
        accepts = 1 - np.searchsorted(other, same) / _DRAWS
        rates.append(np.maximum(rejects, accepts).min())
    return np.minimum.accumulate(rates)
