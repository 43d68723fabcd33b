"""Kernel attackers, who guess a condition from frames. The SVM on means is that of the DACS paper."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVC

from privsdk_export.evaluation.attackers.pooling import Views, mean_and_deviation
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
            "length": np.log([len(frames)]),
        }
        return views if mask is None else views | {MASK: mask.mean(axis=0)}


@dataclass(frozen=True)
class Cohort:
    """One value for each utterance."""

    speakers: np.ndarray
    positive: np.ndarray
    scored: np.ndarray


def attack(views: Views, cohort: Cohort) -> dict[str, np.ndarray]:
    """Return each attacker's score of each scored utterance. Above 0 means a patient.

    Scored speakers fall into folds, and attackers learn from the other folds: once from those alone, since a
    protection can mislead on the speakers whom it was fitted to, and once from everyone else as well.
    """
    everyone = np.ones(len(cohort.speakers), bool)
    scaled = {name: standardise(view, everyone) for name, view in views.items()}
    kernels = dict(_kernels(scaled))
    described = np.hstack([view for name, view in scaled.items() if "means" not in name])
    trees = f"trees on everything{' with the mask' if MASK in views else ''}"
    folds, scores = _folds(cohort), dict[str, np.ndarray]()
    for pool, usable in (("scored speakers", cohort.scored), ("all speakers", everyone)):
        for fold in np.unique(folds[cohort.scored]):
            known, asked = usable & (folds != fold), folds == fold
            labels, weights = cohort.positive[known], _weights(cohort, known)
            guesses = {}
            for name, kernel in kernels.items():
                inner, outer = kernel[np.ix_(known, known)], kernel[np.ix_(asked, known)]
                if name.startswith("SVM"):
                    guesses[name] = (
                        SVC(kernel="precomputed").fit(inner, labels, weights).decision_function(outer)
                    )
                else:
                    ridge = KernelRidge(kernel="precomputed").fit(inner + 1, 2.0 * labels - 1, weights)
                    guesses[name] = ridge.predict(outer + 1)
            forest = ExtraTreesClassifier(_TREES, min_samples_leaf=3, random_state=0)
            guesses[trees] = (
                forest.fit(described[known], labels, weights).predict_proba(described[asked])[:, 1] - 0.5
            )
            for name, guess in guesses.items():
                scores.setdefault(f"{name}, from {pool}", np.zeros(len(folds)))[asked] = guess
    return {name: values[cohort.scored] for name, values in scores.items()}


def _kernels(scaled: Views) -> Iterator[tuple[str, np.ndarray]]:
    for name, view in scaled.items():
        products = view @ view.T / max(view.var(axis=0).sum(), 1e-12)
        lengths = np.diag(products)
        yield f"linear on {name}", products
        # The radial kernel of scikit-learn's default support vector machine.
        yield f"SVM on {name}", np.exp(2 * products - lengths[:, None] - lengths)


def _folds(cohort: Cohort) -> np.ndarray:
    """Deal out each label's speakers in turn, so that every fold leaves both labels to learn from."""
    folds = np.full(len(cohort.speakers), -1)
    for label in (False, True):
        rows = cohort.scored & (cohort.positive == label)
        names, index = np.unique(cohort.speakers[rows], return_inverse=True)
        folds[rows] = np.random.default_rng(0).permutation(len(names))[index] % _FOLDS
    return folds


def _weights(cohort: Cohort, known: np.ndarray) -> np.ndarray:
    """Weigh the labels equally, and within a label the speakers."""
    _, index, counts = np.unique(cohort.speakers[known], return_inverse=True, return_counts=True)
    weights, labels = 1 / counts[index], cohort.positive[known].astype(int)
    return weights / np.bincount(labels, weights)[labels] * len(weights) / 2
