"""The tools that the streaming benchmarks compare. Each takes a hop of audio, and describes one window."""

import wave
from collections.abc import Callable
from itertools import cycle

import numpy as np
from _common import EXAMPLE

RATE, WINDOW_SAMPLES, HOP_SAMPLES = 16_000, 3200, 3040
SMILE_SETS = {"eGeMAPSv02": "eGeMAPSv02", "ComParE": "ComParE_2016"}


def example_windows() -> list[np.ndarray]:
    """Return the example's windows but for its pauses, in which privsdk would skip its model."""
    with wave.open(str(EXAMPLE)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / np.float32(32768)
    windows = np.lib.stride_tricks.sliding_window_view(samples, WINDOW_SAMPLES)[::HOP_SAMPLES]
    return [window.copy() for window in windows if window.std() > samples.std() / 2]


def load(tool: str) -> Callable[[], np.ndarray]:
    """Return a step that handles the next window. `tool` is an openSMILE set, or a model's name or folder."""
    windows = cycle(example_windows())
    if tool in SMILE_SETS:
        import opensmile

        smile = opensmile.Smile(
            opensmile.FeatureSet[SMILE_SETS[tool]], opensmile.FeatureLevel.LowLevelDescriptors
        )
        # Calling it returns an array. `process_signal` would add the cost of a data frame.
        return lambda: smile(next(windows), RATE)
    from privsdk import Extractor

    stream = Extractor(tool).stream(RATE)
    stream.push(next(windows)[HOP_SAMPLES:])
    return lambda: stream.push(next(windows)[:HOP_SAMPLES]).vectors
