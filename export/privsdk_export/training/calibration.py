"""From a recording's mean log-odds to a probability, fitted on speakers that the model never saw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

# If the held-out speakers show no signal, the score stays near one half and keeps its order.
_MIN_SLOPE = 0.01


@dataclass(frozen=True)
class Calibration:
    slope: float
    offset: float
    threshold: float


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


class Score(nn.Module):
    """The graph of `head.onnx`: one recording's `[windows, 896]` vectors to a probability, `[1]`."""

    def __init__(
        self, window_logits: nn.Module, calibration: Calibration, familiarity: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.window_logits, self.familiarity = window_logits, familiarity
        self._calibration = calibration

    def forward(self, vectors: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        """With `familiarity`, its `distance` follows the probability."""
        logit = self.window_logits(vectors).mean(dim=0)
        score = torch.sigmoid(self._calibration.slope * logit + self._calibration.offset)
        return (score, self.familiarity(vectors)) if self.familiarity else score
