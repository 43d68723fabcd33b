"""What pruning, sealing and export need of an extractor."""

import torch
from torch import Tensor, nn

from privsdk._core import DIMENSIONS


class Prunable(nn.Module):
    """`[batch, channels, 1, frames]` to `[batch, 896]`. A pruned output stays in its place as a zero."""

    feature_shape: tuple[int, ...]
    """Of one window."""
    output: nn.Module
    """From the summary to the surviving outputs."""
    positions: Tensor
    """Where each surviving output stands among the 896."""
    whole: tuple[str, ...] = ()
    """The paths of the layers that pruning leaves alone."""

    @property
    def summary_width(self) -> int:
        raise NotImplementedError

    def summarise(self, features: Tensor) -> Tensor:
        """Return the input of `output`, `[batch, summary_width]`."""
        raise NotImplementedError

    def spread(self, outputs: Tensor) -> Tensor:
        """Put the last layer's outputs in their places among the 896."""
        sources = self.positions.new_full((DIMENSIONS,), len(self.positions))
        sources[self.positions] = torch.arange(len(self.positions), device=sources.device)
        return torch.cat([outputs, torch.zeros_like(outputs[:, :1])], dim=1).index_select(1, sources)

    def forward(self, features: Tensor) -> Tensor:
        return self.spread(self.output(self.summarise(features)))
