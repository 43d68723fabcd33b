"""MMSE noise suppression: Ephraim and Malah's estimate of the short-time spectral amplitude.

The noise is tracked through the probability that speech is present (Gerkmann and Hendriks).
"""

import numpy as np
from scipy import signal, special

_FRAME_SAMPLES = 512
_QUIETEST_SHARE = 0.1
_SNR_OF_SPEECH = 10 ** (15 / 10)
_NOISE_MEMORY = 0.8
_PRESENCE_MEMORY = 0.9
_MOST_PRESENCE = 0.99
_PRIOR_MEMORY = 0.98
_LEAST_PRIOR_SNR = 10 ** (-25 / 10)
_SILENT_POWER = 1e-20


def suppress_noise(samples: np.ndarray) -> np.ndarray:
    """Return as many 16 kHz samples, with steady noise turned down."""
    if len(samples) < _FRAME_SAMPLES:
        return samples
    window = np.sqrt(signal.windows.hann(_FRAME_SAMPLES, sym=False))
    spectra = signal.stft(samples, window=window, nperseg=_FRAME_SAMPLES)[2]
    gains = _gains(np.abs(spectra.T).astype(np.float64) ** 2 + _SILENT_POWER)
    cleaned = signal.istft(spectra * gains.T, window=window, nperseg=_FRAME_SAMPLES)[1]
    return cleaned[: len(samples)].astype(np.float32)


def _gains(powers: np.ndarray) -> np.ndarray:
    """Return the gain for each of `powers`, `[frame, bin]`."""
    # A turn may begin in the middle of a word, so the first estimate comes from its quietest frames.
    levels = powers.sum(axis=1)
    noise = powers[levels <= np.quantile(levels, _QUIETEST_SHARE)].mean(axis=0)
    usual_presence, speech = np.zeros_like(noise), noise
    gains = np.empty_like(powers)
    for power, gain in zip(powers, gains, strict=True):
        presence = 1 / (1 + (1 + _SNR_OF_SPEECH) * np.exp(-power / noise / (1 + 1 / _SNR_OF_SPEECH)))
        usual_presence += (1 - _PRESENCE_MEMORY) * (presence - usual_presence)
        # Noise that has grown louder would otherwise pass for speech for ever.
        presence[(usual_presence > _MOST_PRESENCE) & (presence > _MOST_PRESENCE)] = _MOST_PRESENCE
        noise = noise + (1 - _NOISE_MEMORY) * (1 - presence) * (power - noise)
        posterior = power / noise
        prior = _PRIOR_MEMORY * speech / noise + (1 - _PRIOR_MEMORY) * np.maximum(posterior - 1, 0)
        share = 1 - 1 / (1 + np.maximum(prior, _LEAST_PRIOR_SNR))
        half = share * posterior / 2
        bessels = (1 + 2 * half) * special.i0e(half) + 2 * half * special.i1e(half)
        gain[:] = np.minimum(np.sqrt(np.pi * half / 2) / posterior * bessels, 1)
        speech = gain**2 * power
    return gains
