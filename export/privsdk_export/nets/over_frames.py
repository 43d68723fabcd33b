"""Statistics over the frames of a window, `[batch, frames, values]`."""

from torch import Tensor


def change(values: Tensor, frames: int = 1) -> Tensor:
    return values[:, frames:] - values[:, :-frames]


def mean(values: Tensor) -> Tensor:
    return values.mean(dim=1, keepdim=True)


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Average over frames. The result fades to 0 where almost no frame has weight."""
    return (values * weights).sum(dim=1, keepdim=True) / (weights.sum(dim=1, keepdim=True) + 0.3)
