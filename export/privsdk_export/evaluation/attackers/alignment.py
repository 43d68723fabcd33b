"""Find when each letter of a transcript is spoken, by forced alignment with Gaussians from a flat start.

An attacker has the audio of its own training speakers. Knowing the times lets a recogniser learn in a
minute what CTC over whole sentences would take an hour to find.
"""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.fft import dct
from torchaudio.functional import forced_align

_CEPSTRA = 13
_CONTEXT = (-2, 0, 2)
_PASSES = 10
_TRAINING_RECORDINGS = 128


def align(spectra: Sequence[np.ndarray], letters: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return the frame at which each letter starts. `spectra` are [frame, band]; letter 0 is the space."""
    frames = [_cepstra(each) for each in spectra]
    by_length = np.argsort([len(each) for each in frames])
    short = by_length[:_TRAINING_RECORDINGS]
    paths = {
        row: letters[row][np.arange(len(frames[row])) * len(letters[row]) // len(frames[row])]
        for row in short
    }
    kinds = 1 + max(each.max() for each in letters)
    for rows in [short] * _PASSES + [by_length]:
        labels = np.concatenate([paths[row] for row in short])
        weights, offsets = _gaussians(np.concatenate([frames[row] for row in short]), labels, kinds)
        for row in rows:
            # The space serves as CTC's blank: a pause that may come between any two letters, or not at all.
            fits, spoken = torch.tensor(frames[row] @ weights + offsets), letters[row][letters[row] > 0]
            paths[row] = forced_align(fits[None], torch.tensor(spoken)[None])[0][0].numpy()
    return [_starts(paths[row], letters[row]) for row in range(len(frames))]


def _starts(path: np.ndarray, letters: np.ndarray) -> np.ndarray:
    """Take each frame's letter. A space starts where the letter before it ends."""
    firsts = np.flatnonzero((np.diff(path, prepend=0) != 0) & (path > 0))
    lasts = np.flatnonzero((np.diff(path, append=0) != 0) & (path > 0))
    spoken = np.cumsum(letters > 0)
    return np.where(letters > 0, firsts[spoken - 1], np.r_[0, lasts + 1][spoken])


def _cepstra(spectra: np.ndarray) -> np.ndarray:
    cepstra = dct(spectra - spectra.mean(axis=0), norm="ortho")[:, :_CEPSTRA]
    return np.hstack([np.roll(cepstra, shift, axis=0) for shift in _CONTEXT]).astype(np.float32)


def _gaussians(frames: np.ndarray, labels: np.ndarray, kinds: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the linear log likelihoods of one Gaussian for each letter, with a shared covariance."""
    members = np.eye(kinds, dtype=np.float32)[labels]
    means = members.T @ frames / (members.sum(axis=0)[:, None] + 1)
    weights = np.linalg.solve(np.cov((frames - means[labels]).T) + 1e-3 * np.eye(frames.shape[1]), means.T)
    return weights.astype(np.float32), (-0.5 * (means.T * weights).sum(axis=0)).astype(np.float32)
