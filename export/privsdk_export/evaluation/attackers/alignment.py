"""Find when each letter of a transcript is spoken, with a hidden Markov model trained from a flat start.

An attacker has the audio of its own training speakers. Knowing the times lets a recogniser learn in a
minute what CTC over whole sentences would take an hour to find.
"""

from collections.abc import Sequence

import numpy as np
from scipy.fft import dct

_CEPSTRA = 13
_CONTEXT = (-2, 0, 2)
_PASSES = 10
_TRAINING_RECORDINGS = 128
_BATCH = 32


def align(spectra: Sequence[np.ndarray], letters: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return the frame at which each letter starts. `spectra` are [frame, band]; letter 0 is the space."""
    frames = [_cepstra(each) for each in spectra]
    by_length = np.argsort([len(each) for each in frames])
    short = by_length[:_TRAINING_RECORDINGS]
    states = {row: np.arange(len(frames[row])) * len(letters[row]) // len(frames[row]) for row in short}
    kinds = 1 + max(each.max() for each in letters)
    for rows in [short] * _PASSES + [by_length]:
        labels = np.concatenate([letters[row][states[row]] for row in short])
        weights, offsets = _gaussians(np.concatenate([frames[row] for row in short]), labels, kinds)
        for first in range(0, len(rows), _BATCH):
            batch = rows[first : first + _BATCH]
            fits = [(frames[row] @ weights + offsets)[:, letters[row]] for row in batch]
            states |= zip(batch, _best_paths(fits, [letters[row] == 0 for row in batch]), strict=True)
    return [np.searchsorted(states[row], np.arange(len(letters[row]))) for row in range(len(frames))]


def _cepstra(spectra: np.ndarray) -> np.ndarray:
    cepstra = dct(spectra - spectra.mean(axis=0), norm="ortho")[:, :_CEPSTRA]
    return np.hstack([np.roll(cepstra, shift, axis=0) for shift in _CONTEXT]).astype(np.float32)


def _gaussians(frames: np.ndarray, labels: np.ndarray, kinds: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the linear log likelihoods of one Gaussian for each letter, with a shared covariance."""
    members = np.eye(kinds, dtype=np.float32)[labels]
    means = members.T @ frames / (members.sum(axis=0)[:, None] + 1)
    weights = np.linalg.solve(np.cov((frames - means[labels]).T) + 1e-3 * np.eye(frames.shape[1]), means.T)
    return weights.astype(np.float32), (-0.5 * (means.T * weights).sum(axis=0)).astype(np.float32)


def _best_paths(fits: Sequence[np.ndarray], spaces: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return each frame's letter by Viterbi search through [frame, letter]. A space may take no time."""
    frames, letters = np.max([fit.shape for fit in fits], axis=0)
    padded = np.zeros((frames, len(fits), letters), np.float32)
    skip_cost = np.full((len(fits), letters), -np.inf, np.float32)
    for row, (fit, space) in enumerate(zip(fits, spaces, strict=True)):
        padded[: len(fit), row, : len(space)] = fit
        skip_cost[row, 1 + np.flatnonzero(space[:-1])] = 0
    best = np.full((len(fits), 2 + letters), -np.inf, np.float32)
    best[:, 2] = 0
    moves = np.zeros(padded.shape, np.int8)
    for frame in range(frames):
        stay, step, skip = best[:, 2:], best[:, 1:-1], best[:, :-2] + skip_cost
        near = np.maximum(stay, step)
        moves[frame] = np.maximum(step > stay, (skip > near) * np.int8(2))
        best[:, 2:] = np.maximum(near, skip) + padded[frame]
    lengths, state = np.array([fit.shape for fit in fits]).T - [[0], [1]]
    paths = np.zeros((len(fits), frames), int)
    for frame in reversed(range(frames)):
        paths[:, frame] = state
        state = state - moves[frame, np.arange(len(fits)), state] * (frame < lengths)
    return [path[:length] for path, length in zip(paths, lengths, strict=True)]
