"""The tools that the streaming benchmarks compare. Each takes a hop of audio at a step."""

import wave
from collections.abc import Callable
from itertools import count, cycle
from typing import Literal

import numpy as np
from _common import EXAMPLE

RATE, WINDOW_SAMPLES, HOP_SAMPLES = 16_000, 3200, 3040
SMILE_SETS = {"eGeMAPSv02": "eGeMAPSv02", "ComParE": "ComParE_2016"}
MEASURES: dict[str, Literal["speech", "vowel"]] = {
    "measures of speech": "speech",
    "measures of a vowel": "vowel",
}
SESSION_HOPS = 53
"""Ten seconds. The measures work in blocks, and most hops cost them nothing, so whole sessions are timed."""


def example_windows() -> list[np.ndarray]:
    """Return the example's windows but for its pauses, in which privsdk would skip its model."""
    with wave.open(str(EXAMPLE)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / np.float32(32768)
    windows = np.lib.stride_tricks.sliding_window_view(samples, WINDOW_SAMPLES)[::HOP_SAMPLES]
    return [window.copy() for window in windows if window.std() > samples.std() / 2]


def cycle_hops(tool: str) -> int:
    """Return after how many steps a tool has done all its kinds of work."""
    return SESSION_HOPS if tool in MEASURES else len(example_windows())


def _load_measures(task: Literal["speech", "vowel"]) -> Callable[[], np.ndarray]:
    from privsdk import MeasureStream

    hops = [window[:HOP_SAMPLES] for window in example_windows()]
    if task == "vowel":
        # A hop holds whole periods of 200 Hz.
        harmonics = np.arange(1, 20)[:, None]
        wave = (np.sin(2 * np.pi * 200 * harmonics * np.arange(HOP_SAMPLES) / RATE) / harmonics).sum(axis=0)
        hops = [np.float32(0.1) * wave.astype(np.float32) + hop / 50 for hop in hops]
    stream, numbers = MeasureStream(RATE, task=task), count(1)

    def step() -> np.ndarray:
        nonlocal stream
        number = next(numbers)
        stream.push(hops[number % len(hops)])
        if number % SESSION_HOPS:
            return np.zeros(0)
        session, stream = stream.flush(), MeasureStream(RATE, task=task)
        if session.reason:
            raise SystemExit(f"the {task} of the benchmark was not measured: {session.reason}")
        return np.array([value for value in session.values.values() if value is not None])

    return step


def load(tool: str) -> Callable[[], np.ndarray]:
    """Return a step that handles the next hop. `tool` is in SMILE_SETS or MEASURES, or names a model."""
    if tool in MEASURES:
        return _load_measures(MEASURES[tool])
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
