"""From a recording's mean output to a probability and a rating, fitted on unseen speakers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from privsdk_export.evaluation.bootstrap import (
    Estimate,
    area_under_curve,
    estimate,
    rank_correlation,
    speaker_weights,
)
from privsdk_export.settings.recipe import Rating
from privsdk_export.training.catalogue import Entry

# If the held-out speakers show no signal, the score stays near one half and keeps its order.
_MIN_SLOPE = 0.01


@dataclass(frozen=True)
class Calibration:
    slope: float
    offset: float
    threshold: float


@dataclass(frozen=True)
class RatingLine:
    rating: Rating
    slope: float
    offset: float

    def __call__(self, means: Any) -> Any:
        return self.rating.from_share(self.slope * means + self.offset)

    def usual_error(self, entries: Sequence[Entry], values: np.ndarray) -> float:
        return float(np.abs(self(values) - [entry.recording.ratings[0] for entry in entries]).mean())


def calibrate(logits: Sequence[float], positive: Sequence[bool], sensitivity: float) -> Calibration:
    """Fit Platt scaling for a population of which half has the condition."""
    values = np.asarray(logits)
    centre, spread = values.mean(), max(values.std(), 1e-6)
    fit = LogisticRegression(class_weight="balanced").fit((values[:, None] - centre) / spread, positive)
    slope = max(fit.coef_.item(), _MIN_SLOPE) / spread
    offset = fit.intercept_.item() - slope * centre
    scores = expit(slope * values[np.asarray(positive)] + offset)
    threshold = np.quantile(scores, 1 - sensitivity, method="lower")
    return Calibration(float(slope), float(offset), float(threshold))


def fit_ratings(entries: Sequence[Entry], values: np.ndarray, rating: Rating) -> RatingLine:
    """Fit the ratings by least squares. The line never falls, so the estimate rises with the score."""
    shares = np.array([entry.target for entry in entries])
    slope = max(np.cov(values, shares, ddof=0)[0, 1], 0) / max(values.var(), 1e-12)
    return RatingLine(rating, float(slope), float(shares.mean() - slope * values.mean()))


def agreement(entries: Sequence[Entry], values: np.ndarray, *, either_way: bool = False) -> Estimate:
    """Return the rank correlation of `values` with the ratings, or else their AUC for the labels."""
    speakers = [entry.speaker for entry in entries]
    weights, chance = speaker_weights(speakers), chance_for(entries)
    if entries[0].targets:
        found = rank_correlation(np.array([entry.target for entry in entries]), values, weights)
    else:
        found = area_under_curve(np.array([entry.positive for entry in entries]), values, weights)
    found = 2 * chance - found if either_way and found[0] < chance else found
    return estimate(found, len(set(speakers)), share=not entries[0].targets)


def chance_for(entries: Sequence[Entry]) -> float:
    return 0 if entries[0].targets else 0.5


class Score(nn.Module):
    """The graph of `head.onnx`: one recording's `[windows, 896]` vectors to `outputs`, each `[1]`."""

    def __init__(
        self,
        window_outputs: nn.Module,
        calibration: Calibration,
        line: RatingLine | None = None,
        familiarity: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.window_outputs, self.familiarity = window_outputs, familiarity
        self._calibration, self._line = calibration, line

    @property
    def outputs(self) -> list[str]:
        return ["score", *(["estimate"] if self._line else []), *(["distance"] if self.familiarity else [])]

    def forward(self, vectors: Tensor) -> tuple[Tensor, ...]:
        mean = self.window_outputs(vectors).mean(dim=0)[:1]
        results = [torch.sigmoid(self._calibration.slope * mean + self._calibration.offset)]
        if self._line:
            results.append(self._line(mean))
        return *results, *([self.familiarity(vectors)] if self.familiarity else [])
