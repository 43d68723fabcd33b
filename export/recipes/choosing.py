"""What the scripts that compare settings share. None of them scores a speaker who has a matched row."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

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


def probe_auc(clips: Sequence[Clip], rows: np.ndarray) -> dict[float, list[float]]:
    """Return each penalty's out-of-fold AUCs of `[hearings, clips, values]`. Only the first teaches."""
    (ill, weights), parts = _labels_and_weights(clips), np.array([clip.part for clip in clips])
    scaler, aucs = StandardScaler().fit(rows[0].astype(float)), {}
    rows = np.nan_to_num([scaler.transform(hearing.astype(float)) for hearing in rows])
    for penalty in (0.1, 0.3, 1, 3, 10):
        scores = np.zeros(rows.shape[:2])
        for left in np.unique(parts)[:, None] == parts:
            ridge = Ridge(penalty * weights[~left].sum()).fit(rows[0, ~left], ill[~left], weights[~left])
            scores[:, left] = [ridge.predict(hearing[left]) for hearing in rows]
        aucs[penalty] = [balanced_auc(clips, hearing) for hearing in scores]
    return aucs


def _labels_and_weights(clips: Sequence[Clip]) -> tuple[np.ndarray, np.ndarray]:
    ill = np.array([clip.recording.label != "healthy" for clip in clips])
    return ill, overlap_weights([clip.recording for clip in clips], ill)
