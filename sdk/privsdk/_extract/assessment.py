"""From the vectors of one recording to a score."""

from dataclasses import dataclass

import numpy as np

from privsdk._core.card import NOTICE
from privsdk._core.errors import PrivsdkError
from privsdk._core.features import Features
from privsdk._core.model import Model, describe_model
from privsdk._core.windows import DIMENSIONS

_UNFAMILIAR = "unlike the recordings that the model was trained on"


@dataclass(frozen=True)
class Assessment:
    """The health head's view of one recording. With too little speech, `score` and `flagged` are None."""

    condition: str
    score: float | None
    """A calibrated probability."""
    flagged: bool | None
    """Whether `score` reaches `threshold`. None too if the recording is unlike the head's training."""
    threshold: float
    reason: str | None
    """Why there is no score, or no flag."""
    windows: int
    min_windows: int
    model_id: str
    model_hash: str
    warnings: tuple[str, ...]
    notice: str = NOTICE


def assess(features: Features, model: Model, source: str) -> Assessment:
    """Score `features`, which `source` names in errors."""
    card, meta, vectors = model.card, features.meta, features.vectors
    if (meta.model_id, meta.model_hash) != (card.id, card.hash):
        raise PrivsdkError(
            f"{source}: made by the model {describe_model(meta.model_id, meta.model_hash)}, "
            f"not {describe_model(card.id, card.hash)}; assess with the model that extracted it"
        )
    if vectors.shape[1:] != (DIMENSIONS,) or not np.isfinite(vectors).all():
        raise PrivsdkError(f"{source}: its vectors are not rows of {DIMENSIONS} numbers; extract it again")
    warnings = meta.warnings
    if meta.settings.vad == "off":
        warnings += ("speech detection was off, and the score is calibrated only for detected speech",)
    score = model.score(vectors) if len(vectors) >= card.health.min_windows else None
    reason = "too little speech" if score is None else _UNFAMILIAR if model.is_unfamiliar(vectors) else None
    return Assessment(
        condition=card.health.condition,
        score=score,
        flagged=None if score is None or reason else score >= card.health.threshold,
        threshold=card.health.threshold,
        reason=reason,
        windows=len(vectors),
        min_windows=card.health.min_windows,
        model_id=card.id,
        model_hash=card.hash,
        warnings=warnings,
    )
