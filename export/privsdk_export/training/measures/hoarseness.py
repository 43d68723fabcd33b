"""The weights with which `hoarseness` estimates clinicians' ratings."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from scipy.stats import spearmanr
from sklearn.linear_model import Ridge
from torch import Tensor

from privsdk._tables import Recording
from privsdk_export.data.augment import rerecord
from privsdk_export.data.files import write_file
from privsdk_export.data.split import FOLDS, Split
from privsdk_export.jobs.progress import Report
from privsdk_export.nets.measures.summary import signs_of_hoarseness
from privsdk_export.nets.measures.sums import STATISTICS
from privsdk_export.nets.measures.tasks import KINDS

OUT_OF_FOLD_FILE = "hoarseness.json"

_COPIES, _COPIES_WEIGHT = 4, 0.5
_RIDGE = 3.0


def fit_hoarseness(
    recordings: Sequence[Recording],
    split: Split,
    statistics: Callable[[np.ndarray, str], np.ndarray],
    folder: Path,
    report: Report,
) -> Tensor:
    """Return each kind's weights, and write how well those fitted to four folds rank the fifth."""
    random, rows = np.random.default_rng(0), []
    rated = [row for row in recordings if row.ratings[0] is not None]
    for done, row in enumerate(rated, 1):
        samples, kind = row.read(), "vowel" if row.task == "vowel" else "speech"
        # The ratings were made from a headset in a clinic. The copies stand for a phone at home.
        copies = [samples, *(rerecord(samples, [], random) for _ in range(_COPIES))]
        rows.append([signs_of_hoarseness(torch.tensor(statistics(copy, kind))).numpy() for copy in copies])
        report("fitting hoarseness", done, len(rated))
    signs = np.reshape(rows, (len(rated), 1 + _COPIES, len(signs_of_hoarseness(torch.zeros(STATISTICS)))))
    ratings, folds = (
        np.array([row.ratings[0] for row in rated]),
        np.array([split[row.group] for row in rated]),
    )
    is_vowel = np.array([row.task == "vowel" for row in rated], bool)

    fitted, figures = {}, {}
    for name, chosen in (("talk", ~is_vowel), ("vowel", is_vowel)):
        fitted[name] = _fit(signs[chosen], ratings[chosen])
        figures[name] = _out_of_fold(signs[chosen], ratings[chosen], folds[chosen])
    write_file(folder / OUT_OF_FOLD_FILE, json.dumps(figures, indent=1))
    weights = [fitted["talk" if kind["is_talk"] else "vowel"] for kind in KINDS.values()]
    return torch.tensor(np.array(weights), dtype=torch.float32)


def _fit(signs: np.ndarray, ratings: np.ndarray) -> np.ndarray:
    """Take `[recordings, 1 + copies, signs]`. Return the weights that give the rating's square root."""
    if not len(signs):
        return np.full(signs.shape[2], np.nan)
    scale = signs.std(axis=(0, 1)) + 1e-4
    rows, roots = (signs / scale).reshape(-1, len(scale))[:, 1:], np.sqrt(ratings).repeat(1 + _COPIES)
    ridge = Ridge(_RIDGE).fit(rows, roots, np.tile([1, *[_COPIES_WEIGHT / _COPIES] * _COPIES], len(signs)))
    return np.r_[ridge.intercept_, ridge.coef_ / scale[1:]]


def _out_of_fold(signs: np.ndarray, ratings: np.ndarray, folds: np.ndarray) -> dict[str, dict[str, float]]:
    """The last two folds are those that neither trained the network nor chose a setting."""
    if len(set(folds)) < len(FOLDS):
        return {}
    estimates = np.zeros(signs.shape[:2])
    for fold in FOLDS:
        weights = _fit(signs[folds != fold], ratings[folds != fold])
        estimates[folds == fold] = (signs[folds == fold] @ weights).clip(0, 10) ** 2
    return {
        title: {
            "speakers": int(chosen.sum()),
            "spearman": round(spearmanr(estimates[chosen, 0], ratings[chosen])[0], 3),
            "pearson": round(np.corrcoef(estimates[chosen, 0], ratings[chosen])[0, 1], 3),
            "mean_error": round(abs(estimates[chosen, 0] - ratings[chosen]).mean(), 1),
            "spearman_rerecorded": round(spearmanr(estimates[chosen, 1], ratings[chosen])[0], 3),
        }
        for title, chosen in (("all", np.isin(folds, FOLDS)), ("untuned", np.isin(folds, FOLDS[-2:])))
    }
