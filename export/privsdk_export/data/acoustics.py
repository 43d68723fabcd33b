"""Rooms, filters and changes of pace whose size is known."""

import av
import numpy as np
from scipy import signal

from privsdk._core import SAMPLE_RATE


def room_response(decay_seconds: float, direct_db: float, random: np.random.Generator) -> np.ndarray:
    """Return a response that falls 60 dB in `decay_seconds`, with the direct sound `direct_db` above it."""
    seconds = np.arange(int(decay_seconds * SAMPLE_RATE)) / SAMPLE_RATE
    low_pass = signal.butter(1, random.uniform(1000, 4000), fs=SAMPLE_RATE, output="sos")
    noise = random.normal(size=len(seconds))
    low = signal.sosfilt(low_pass, noise)
    # Walls and air take the high frequencies first.
    decay = 1e-3 ** (seconds / decay_seconds)
    response = low * decay + (noise - low) * decay ** random.uniform(1, 1.8)
    response[: random.integers(1, 200)] = 0
    for place in random.integers(30, min(800, len(seconds)), random.integers(8)):
        response[place] += random.normal(0, 8) * decay[place]
    response *= 10 ** (-direct_db / 20) / np.linalg.norm(response)
    response[0] = 1
    return response / np.linalg.norm(response)


def convolve(samples: np.ndarray, response: np.ndarray) -> np.ndarray:
    return signal.fftconvolve(samples, response)[: len(samples)]


def limit_band(samples: np.ndarray, low_hz: float, high_hz: float, order: int) -> np.ndarray:
    """Filter at each end that is inside the band. Order 0 is a wall, as resampling leaves."""
    if not order:
        hertz = np.fft.rfftfreq(len(samples), 1 / SAMPLE_RATE)
        return np.fft.irfft(np.fft.rfft(samples) * ((low_hz <= hertz) & (hertz <= high_hz)), len(samples))
    for edge, kind in ((low_hz, "highpass"), (high_hz, "lowpass")):
        if 0 < edge < SAMPLE_RATE / 2:
            samples = signal.sosfilt(signal.butter(order, edge, kind, fs=SAMPLE_RATE, output="sos"), samples)
    return samples


def change_tempo(samples: np.ndarray, tempo: float) -> np.ndarray:
    """Return the speech `tempo` times as fast, from 0.5 up, at the same pitch."""
    graph = av.filter.Graph()
    source = graph.add_abuffer(sample_rate=SAMPLE_RATE, format="flt", layout="mono")
    graph.link_nodes(source, graph.add("atempo", str(tempo)), graph.add("abuffersink")).configure()
    frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], format="flt", layout="mono")
    frame.sample_rate, frame.pts = SAMPLE_RATE, 0
    graph.push(frame)
    graph.push(None)
    parts = []
    try:
        while True:
            parts.append(graph.pull().to_ndarray()[0])
    except av.EOFError:
        return np.concatenate(parts)
