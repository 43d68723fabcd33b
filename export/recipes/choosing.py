"""What the scripts that compare settings share. None of them scores a speaker who has a matched row."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale

from privsdk_export.data.corpora import Clip, Corpora
from privsdk_export.training.balance import overlap_weights

_Settings = TypeVar("_Settings", bound=BaseModel)


def ignore(*_: object) -> None:
    """Runs in parallel draw no progress bars."""


def varied(settings: _Settings, changes: Mapping[str, Any]) -> _Settings:
    """Return `settings` with `changes`, in which a table changes only the keys that it names."""
    update = {
        key: varied(getattr(settings, key), value) if isinstance(value, dict) else value
        for key, value in changes.items()
    }
    return settings.model_copy(update=update)


def unmatched_clips(data: Path, names: Sequence[str]) -> list[Clip]:
    corpora = Corpora(Path(__file__).with_name("split.csv"), 0)
    rows = [(name, row) for name in names for row in corpora.read(data / name / "manifest.csv", ())]
    matched = {row.group for _, row in rows if row.matched}
    once = {row.path.resolve(): Clip(name, row, corpora.split[row.group]) for name, row in rows}
    return [clip for clip in once.values() if clip.speaker not in matched]


def balanced_auc(clips: Sequence[Clip], scores: np.ndarray) -> float:
    """The AUC with age and sex balanced."""
    ill, weights = _labels_and_weights(clips)
    return round(float(roc_auc_score(ill, scores, sample_weight=weights)), 3)


def probe_auc(clips: Sequence[Clip], means: np.ndarray) -> dict[float, float]:
    """Return the out-of-fold AUC of ridge regression, for each penalty."""
    (ill, weights), parts = _labels_and_weights(clips), np.array([clip.part for clip in clips])
    means, aucs = np.nan_to_num(scale(means.astype(float))), {}
    for penalty in (0.1, 0.3, 1, 3, 10):
        scores = np.zeros(len(clips))
        for held_out in np.unique(parts)[:, None] == parts:
            ridge = Ridge(penalty * weights[~held_out].sum()).fit(
                means[~held_out], ill[~held_out], weights[~held_out]
            )
            scores[held_out] = ridge.predict(means[held_out])
        aucs[penalty] = balanced_auc(clips, scores)
    return aucs


def _labels_and_weights(clips: Sequence[Clip]) -> tuple[np.ndarray, np.ndarray]:
    ill = np.array([clip.recording.label != "healthy" for clip in clips])
    return ill, overlap_weights([clip.recording for clip in clips], ill)
