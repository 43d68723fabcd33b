"""Linear erasure. A projection is uncorrelated with a concept exactly when it is orthogonal to the inputs'
covariance with that concept, so the fit is confined to such projections: those that LEACE (Belrose et al.
2023) leaves.
"""

import torch
from scipy.linalg import null_space
from torch import Tensor
from torch.nn import functional


def guarded_directions(traces: Tensor) -> Tensor:
    """Return `[width, free]`, an orthonormal basis of the weights that read none of `[width, c]` traces."""
    return torch.from_numpy(null_space(functional.normalize(traces, dim=0).T.numpy(), rcond=1e-6))
