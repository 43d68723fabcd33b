"""Attackers that guess a class or a number from pooled statistics."""

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge

from privsdk_export.evaluation.attackers.linkage import LENGTH, LENGTH_ALONE
from privsdk_export.evaluation.attackers.pooling import Views

_PENALTIES = {"linear": 0.03, "strongly regularised linear": 1.0}


def predict(
    views: Views, targets: np.ndarray, known: np.ndarray, scored: np.ndarray, trees: int
) -> dict[str, np.ndarray]:
    """Return each attacker's estimate of `targets[scored]`.

    Targets are [recording, 1] for a number, or [recording, class] for one-hot classes, which are balanced.
    """
    learned = targets[known]
    weights = np.ones(len(learned))
    if targets.shape[1] > 1:
        weights = learned @ (len(learned) / targets.shape[1] / np.maximum(learned.sum(axis=0), 1))

    def run(model: Ridge | ExtraTreesRegressor, view: np.ndarray) -> np.ndarray:
        model.fit(view[known], learned.squeeze(), sample_weight=weights)
        return model.predict(view[scored]).reshape(-1, targets.shape[1])

    def forest(leaf: int) -> ExtraTreesRegressor:
        return ExtraTreesRegressor(trees, max_features="sqrt", min_samples_leaf=leaf, random_state=0)

    estimates = {}
    values = {name: view for name, view in views.items() if name != LENGTH}
    for name, view in values.items():
        for kind, penalty in _PENALTIES.items():
            estimates[f"{kind} on {name}"] = run(Ridge(penalty * len(learned)), view)
    richest = max(values.values(), key=lambda view: view.shape[1])
    if LENGTH in views:
        estimates[LENGTH_ALONE] = run(forest(leaf=5), views[LENGTH])
        richest = np.hstack([richest, views[LENGTH]])
    estimates["trees"] = run(forest(leaf=3), richest)
    return estimates
