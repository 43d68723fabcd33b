"""A recording's quietest moments, which hold the room and the equipment more than the voice."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_FRAME_SAMPLES, _HOP_SAMPLES = 512, 128
_QUIETEST_FRAMES = 4
_BINS_PER_BAND = 8


def quietest_spectrum(samples: np.ndarray) -> np.ndarray:
    """Return the log power in 39 bands. The lowest eight are single bins, where hum and rumble lie."""
    frames = sliding_window_view(np.pad(samples, (0, max(0, _FRAME_SAMPLES - len(samples)))), _FRAME_SAMPLES)
    frames = frames[::_HOP_SAMPLES]
    quietest = frames[np.argsort(frames.std(axis=1))[:_QUIETEST_FRAMES]]
    power = (np.abs(np.fft.rfft(quietest * np.hanning(_FRAME_SAMPLES))) ** 2).mean(axis=0)
    bands = power[_BINS_PER_BAND:-1].reshape(-1, _BINS_PER_BAND).mean(axis=1)
    return np.log(np.concatenate([power[:_BINS_PER_BAND], bands]) + 1e-12)
