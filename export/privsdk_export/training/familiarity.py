"""How far a recording lies from those that trained the health head."""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.covariance import OAS
from sklearn.model_selection import GroupKFold
from torch import Tensor, nn

from privsdk_export.training.utterances import Utterance

_MOST_WINDOWS = 20_000


class Familiarity(nn.Module):
    """A recording's `[windows, 896]` to its Mahalanobis distance, `[1]`, where 1 is the limit.

    It reads the mean and the deviation of the widest directions, and so not the order of the windows.
    """

    def __init__(self, directions: Tensor) -> None:
        super().__init__()
        self.directions = nn.Parameter(directions.half().float())
        self.whiten = nn.Linear(2 * directions.shape[1], 2 * directions.shape[1])

    def pool(self, vectors: Tensor) -> Tensor:
        values = vectors @ self.directions
        mean = values.mean(dim=0, keepdim=True)
        return torch.cat([mean, (values - mean).abs().mean(dim=0, keepdim=True)], dim=1)

    def forward(self, vectors: Tensor) -> Tensor:
        white = self.whiten(self.pool(vectors))
        return (white * white).sum(dim=1).sqrt()


@torch.no_grad()
def fit_familiarity(vectors: Sequence[Utterance], directions: int = 16, share: float = 0.99) -> Familiarity:
    """Augmented copies count as familiar. The limit is what `share` of the left-out speakers stay within."""
    windows = torch.cat([utterance.features for utterance in vectors])
    covariance = windows[:: -(-len(windows) // _MOST_WINDOWS)].double().T.cov()
    familiarity = Familiarity(torch.linalg.eigh(covariance).eigenvectors[:, -directions:].contiguous())
    pooled = torch.cat([familiarity.pool(copy) for one in vectors for copy in one.copies]).double().numpy()
    speakers = [one.speaker for one in vectors for _ in one.copies]
    scales = pooled.std(axis=0) + 1e-6
    pooled /= scales
    folds = GroupKFold(min(5, len(set(speakers)))).split(pooled, groups=speakers)
    squares = np.concatenate([OAS().fit(pooled[kept]).mahalanobis(pooled[left]) for kept, left in folds])
    fit = OAS().fit(pooled)
    variances, axes = np.linalg.eigh(fit.covariance_)
    whitening = axes.T / np.sqrt(variances[:, None] * np.quantile(squares, share) + 1e-12)
    familiarity.whiten.weight.copy_(torch.from_numpy(whitening / scales))
    familiarity.whiten.bias.copy_(torch.from_numpy(-whitening @ fit.location_))
    return familiarity
