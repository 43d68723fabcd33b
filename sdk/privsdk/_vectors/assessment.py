"""From the vectors of one recording to a score."""

from dataclasses import dataclass

import numpy as np

from privsdk._core.card import NOTICE
from privsdk._core.errors import PrivsdkError
from privsdk._core.features import Features
from privsdk._core.model import Model, describe_model
from privsdk._core.windows import DIMENSIONS
from privsdk._vectors.background import TOO_NOISY

TOO_LITTLE = "too little speech"
_AT_CHANCE = "the model was not shown to be better than chance"
_UNFAMILIAR = "unlike the recordings that the model was trained on"


@dataclass(frozen=True)
class Assessment:
    """The health head's view of one recording. With too little speech or too much noise, it has no score."""

    condition: str
    score: float | None
    """A calibrated probability."""
    flagged: bool | None
    """Whether `score` reaches `threshold`. None too if the head cannot be trusted on this recording."""
    threshold: float
    reason: str | None
    """Why there is no score, or no flag."""
    windows: int
    min_windows: int
    model_id: str
    model_hash: str
    warnings: tuple[str, ...]
    notice: str = NOTICE
    estimate: float | None = None
    """The rating that the model expects on `scale`, if it learned from ratings."""
    usual_error: float | None = None
    """How far, on average, an estimate lies from the rating."""
    scale: str | None = None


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
    score = flagged = estimate = None
    if any(warning.startswith(TOO_NOISY) for warning in warnings):
        reason: str | None = TOO_NOISY
    elif len(vectors) < card.health.min_windows:
        reason = TOO_LITTLE
    else:
        score, reason = model.score(vectors), _doubt(model, vectors)
        if not reason:
            flagged, estimate = card.health.flags(score), model.estimate(vectors)
    scale = card.health.scale
    return Assessment(
        condition=card.health.condition,
        score=score,
        flagged=flagged,
        threshold=card.health.threshold,
        reason=reason,
        windows=len(vectors),
        min_windows=card.health.min_windows,
        model_id=card.id,
        model_hash=card.hash,
        warnings=warnings,
        estimate=estimate,
        usual_error=scale.usual_error if scale else None,
        scale=scale.title if scale else None,
    )


def _doubt(model: Model, vectors: np.ndarray) -> str | None:
    if not model.card.health.better_than_chance:
        return _AT_CHANCE
    return _UNFAMILIAR if model.is_unfamiliar(vectors) else None
