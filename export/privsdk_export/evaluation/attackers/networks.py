"""What the neural attackers share: their inputs and their training loop."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn

from privsdk_export.nets.descent import descend

_DECAY = 0.05


@contextmanager
def seeded() -> Iterator[np.random.Generator]:
    """Make an attack repeatable, and leave the caller's random state alone."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield np.random.default_rng(0)


def as_inputs(whitened: Sequence[np.ndarray], directions: int) -> list[torch.Tensor]:
    """Return the leading directions as [vector, value], with one zero vector for an empty recording."""
    leading = [vectors[:, :directions] for vectors in whitened]
    return [
        torch.tensor(vectors) if len(vectors) else torch.zeros(1, vectors.shape[1]) for vectors in leading
    ]


def fit(network: nn.Module, next_loss: Callable[[], torch.Tensor], steps: int, peak_rate: float) -> None:
    descend(
        next_loss,
        _Muon(network.train(), peak_rate),
        steps,
        title="an attacker",
        schedule=lambda progress: min(progress / 0.05, 1, (1 - progress) / 0.7),
        max_gradient=1,
    )
    network.eval().requires_grad_(False)


class _Muon(torch.optim.Optimizer):
    """Orthogonalised momentum for matrices, which needs few steps, and Adam for the rest.

    torch's own Muon works in bfloat16, which most CPUs only emulate.
    """

    def __init__(self, network: nn.Module, rate: float) -> None:
        super().__init__(network.parameters(), {"lr": rate})
        self._matrices = [(one, torch.zeros_like(one)) for one in network.parameters() if one.ndim == 2]
        self._adam = torch.optim.Adam([one for one in network.parameters() if one.ndim != 2], fused=True)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        rate = self._adam.param_groups[0]["lr"] = self.param_groups[0]["lr"]
        self._adam.step()
        for weights, momentum in self._matrices:
            assert weights.grad is not None
            update = _orthogonalised(weights.grad.lerp(momentum.lerp_(weights.grad, 0.1), 0.9))
            weights.mul_(1 - _DECAY * rate).sub_(update, alpha=0.2 * rate * max(weights.shape) ** 0.5)


def _orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """Push the singular values towards 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix


class Block(nn.Module):
    """A residual step over [batch, time, channel]: each channel along time, then across channels."""

    def __init__(self, channels: int, kernel: int) -> None:
        super().__init__()
        self.along = nn.Conv2d(channels, channels, (1, kernel), padding="same", groups=channels)
        self.across = nn.Sequential(
            nn.LayerNorm(channels),
            nn.Linear(channels, 2 * channels),
            nn.ReLU(),
            nn.Linear(2 * channels, channels),
        )

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        # As an image with channels last, this is several times faster on a CPU than Conv1d.
        mixed = self.along(frames[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[:, 0]
        return frames + self.across(mixed)
