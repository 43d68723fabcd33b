"""Formant coordination (Williamson et al.): how the first three formants move together over time."""

import numpy as np

from privsdk._core import SAMPLE_RATE

FRAME_SECONDS = 0.01
_FORMANTS = (1, 2, 3)
_DELAY_FRAMES = (1, 3, 7, 15)
_DELAYS = 15
_SHORTEST_SAMPLES = SAMPLE_RATE // 10
_LEAST_VARIANCE = 1e-6


def formant_tracks(samples: np.ndarray) -> np.ndarray:
    """Return Praat's first three formants in kHz, [frame, 3], every 10 ms. NaN where it finds none."""
    import parselmouth

    times = FRAME_SECONDS * np.arange(len(samples) / SAMPLE_RATE // FRAME_SECONDS)
    tracks = np.full((len(times), len(_FORMANTS)), np.nan, np.float32)
    if len(samples) >= _SHORTEST_SAMPLES:
        found = parselmouth.Sound(samples.astype(np.float64), SAMPLE_RATE).to_formant_burg(FRAME_SECONDS)
        for track, number in zip(tracks.T, _FORMANTS, strict=True):
            # A matrix holds 0 for a missing formant.
            hertz = parselmouth.praat.call(found, "To Matrix", number).values[0]
            if hertz.any():
                track[:] = np.interp(times, found.xs()[hertz > 0], hertz[hertz > 0]) / 1000
    return tracks


def coordination(tracks: np.ndarray) -> np.ndarray:
    """Return [1, 188] for a recording's `tracks`, or no row if they are too short.

    For each of four delays, 15 delayed copies of the tracks give the 45 eigenvalues of their correlation,
    and the total power and the entropy of their covariance. A copy is padded with its track's mean.
    """
    tracks = tracks[np.isfinite(tracks).all(axis=1)].astype(np.float64)
    if len(tracks) < 2:
        return np.zeros((0, len(_DELAY_FRAMES) * (_DELAYS * len(_FORMANTS) + 2)), np.float32)
    centred, values = tracks - tracks.mean(axis=0), []
    for step in _DELAY_FRAMES:
        shifts = step * np.arange(_DELAYS)
        copies = np.zeros((len(centred) + shifts[-1], _DELAYS, len(_FORMANTS)))
        for copy, shift in enumerate(shifts):
            copies[shift : shift + len(centred), copy] = centred
        columns = copies.reshape(len(copies), -1)
        covariance = columns.T @ columns / len(centred) + _LEAST_VARIANCE * np.eye(columns.shape[1])
        scale = np.sqrt(np.diag(covariance))
        values += [
            np.linalg.eigvalsh(covariance / np.outer(scale, scale))[::-1],
            np.array([np.log(np.trace(covariance)), np.linalg.slogdet(covariance)[1]]),
        ]
    return np.concatenate(values, dtype=np.float32)[None]
