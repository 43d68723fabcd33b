"""Guess a condition from frames, with the audit's predictors and with the SVM of the DACS paper."""

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from privsdk_export.evaluation.attackers.linkage import LENGTH
from privsdk_export.evaluation.attackers.pooling import Views, mean_and_deviation
from privsdk_export.evaluation.attackers.predictors import predict
from privsdk_export.evaluation.attackers.whitening import fit_scaling, standardise, whitening_matrix

SVM = "SVM on means"
MASK = "the mask"
_FOLDS = 5
_TREES = 60
_FRAME_DIRECTIONS, _FRAME_FEATURES = 32, 512


class Describer:
    """Describes an utterance of any length by a fixed number of values. `sample` holds typical frames."""

    def __init__(self, sample: np.ndarray) -> None:
        self._scaling = fit_scaling(sample)
        self._whitening = whitening_matrix(self._scaling(sample))
        self._widest = (self._scaling.gain[:, None] * self._whitening[:, :_FRAME_DIRECTIONS]).astype(
            np.float32
        )
        inputs = 2 * self._widest.shape[1]
        random = np.random.default_rng(0)
        self._weights = random.standard_normal((inputs, _FRAME_FEATURES), np.float32) / inputs**0.5
        self._offsets = random.standard_normal(_FRAME_FEATURES, np.float32) / 2

    def __call__(self, frames: np.ndarray, mask: np.ndarray | None) -> dict[str, np.ndarray]:
        statistics = mean_and_deviation(frames)
        means = statistics[: frames.shape[1]]
        # A random layer over pairs of frames finds what no mean or spread of single nodes shows.
        white = (frames - self._scaling.centre.astype(np.float32)) @ self._widest
        pairs = np.hstack([white, np.roll(white, 1, axis=0)])
        views = {
            "means": means,
            "whitened means": self._scaling(means) @ self._whitening,
            "statistics": statistics,
            "frames": np.maximum(pairs @ self._weights + self._offsets, 0).mean(axis=0),
            LENGTH: np.log([len(frames)]),
        }
        return views if mask is None else views | {MASK: mask.mean(axis=0)}


def attack(
    views: Views, speakers: np.ndarray, positive: np.ndarray, scored: np.ndarray
) -> dict[str, np.ndarray]:
    """Return each attacker's score of each scored utterance. Above 0 means a patient.

    Scored speakers fall into folds, and attackers learn from the other folds: once from those alone, since a
    protection can mislead on the speakers whom it was fitted to, and once from everyone else as well.
    """
    everyone, targets = np.ones(len(speakers), bool), np.eye(2)[positive.astype(int)]
    views = {name: standardise(view, everyone) for name, view in views.items()}
    kernels = {f"SVM on {name}": rbf_kernel(view) for name, view in views.items()}
    folds, scores = _folds(speakers, positive, scored), dict[str, np.ndarray]()
    for pool, usable in (("scored speakers", scored), ("all speakers", everyone)):
        for fold in np.unique(folds[scored]):
            known, asked = usable & (folds != fold), folds == fold
            found = predict(views, targets, known, asked, _TREES)
            guesses = {name: each[:, 1] - each[:, 0] for name, each in found.items()}
            for name, kernel in kernels.items():
                svm = SVC(kernel="precomputed", class_weight="balanced")
                svm.fit(kernel[np.ix_(known, known)], positive[known])
                guesses[name] = svm.decision_function(kernel[np.ix_(asked, known)])
            for name, guess in guesses.items():
                scores.setdefault(f"{name}, from {pool}", np.zeros(len(folds)))[asked] = guess
    return {name: values[scored] for name, values in scores.items()}


def _folds(speakers: np.ndarray, positive: np.ndarray, scored: np.ndarray) -> np.ndarray:
    """Deal out each label's speakers in turn, so that every fold leaves both labels to learn from."""
    folds = np.full(len(speakers), -1)
    for rows in (scored & positive, scored & ~positive):
        names, index = np.unique(speakers[rows], return_inverse=True)
        folds[rows] = np.random.default_rng(0).permutation(len(names))[index] % _FOLDS
    return folds
