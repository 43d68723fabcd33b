"""The fresh health classifier that every feature set gets."""

from collections.abc import Callable

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_sample_weight

from privsdk_export.evaluation.attackers.whitening import fit_scaling

_STRENGTHS = np.logspace(-1.5, 2.5, 7)
_OUTLIER = 5


def fit_classifier(
    pooled: np.ndarray, ill: np.ndarray, folds: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a logistic regression whose regularisation was chosen by leaving out each of `folds`.

    A row of NaN is a recording without vectors. It teaches nothing and scores NaN.
    """
    heard = np.isfinite(pooled).all(axis=1)
    pooled, ill, folds = pooled[heard], ill[heard], folds[heard]
    if len(set(ill)) < 2:
        return lambda rows: np.full(len(rows), 0.5)
    scaling = fit_scaling(pooled)

    def scale(rows: np.ndarray) -> np.ndarray:
        return np.clip(scaling(np.nan_to_num(rows)), -_OUTLIER, _OUTLIER) / np.sqrt(pooled.shape[1])

    # An L2 penalty does not change under rotation, so the rows' own span gives the same fit, much sooner.
    basis = np.linalg.svd(scale(pooled), full_matrices=False)[2].T
    rotated = scale(pooled) @ basis
    losses, weights = np.zeros(len(_STRENGTHS)), compute_sample_weight("balanced", ill)
    for fold in np.unique(folds):
        inside = folds != fold
        if len(set(ill[inside])) == 2:
            for index, strength in enumerate(_STRENGTHS):
                logits = _fit(rotated[inside], ill[inside], strength).decision_function(rotated[~inside])
                surprise = np.logaddexp(0, np.where(ill[~inside], -logits, logits))
                losses[index] += np.average(surprise, weights=weights[~inside])
    model = _fit(rotated, ill, _STRENGTHS[losses.argmin()])
    return lambda rows: np.where(
        np.isfinite(rows).all(axis=1), model.predict_proba(scale(rows) @ basis)[:, 1], np.nan
    )


def _fit(rows: np.ndarray, ill: np.ndarray, strength: float) -> LogisticRegression:
    return LogisticRegression(C=strength, class_weight="balanced", max_iter=1000).fit(rows, ill)
