"""The fixed grid of windows: window k starts at sample k * HOP_SAMPLES."""

import numpy as np
from numpy.typing import NDArray

SAMPLE_RATE = 16_000
WINDOW_SAMPLES = 3200
HOP_SAMPLES = 3040
DIMENSIONS = 896

Samples = NDArray[np.float32]


def cut_windows(samples: Samples) -> Samples:
    """Return a `[n, WINDOW_SAMPLES]` view of all complete windows."""
    if len(samples) < WINDOW_SAMPLES:
        return np.empty((0, WINDOW_SAMPLES), np.float32)
    if len(samples) < WINDOW_SAMPLES + HOP_SAMPLES:
        return samples[None, :WINDOW_SAMPLES]
    shape = (1 + (len(samples) - WINDOW_SAMPLES) // HOP_SAMPLES, WINDOW_SAMPLES)
    (stride,) = samples.strides
    return np.lib.stride_tricks.as_strided(samples, shape, (HOP_SAMPLES * stride, stride), writeable=False)
