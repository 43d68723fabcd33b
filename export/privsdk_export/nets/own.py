"""A user's own network as an extractor, and the front ends that hand it a window's samples."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from privsdk._core import DIMENSIONS, WINDOW_SAMPLES
from privsdk_export.nets.harmonicity import Harmonicity
from privsdk_export.nets.prunable import Prunable
from privsdk_export.nets.spectra import FrontEnd


class Samples(FrontEnd):
    """The samples as they are, folded so that they can stand beside the channels of `Harmonicity`."""

    frames = Harmonicity.frames
    channels = frame_samples = WINDOW_SAMPLES // frames

    def forward(self, samples: Tensor) -> Tensor:
        return samples.reshape(-1, self.channels, 1, self.frames)


class HarmonicityAndSamples(Harmonicity):
    """Its own channels are for the speech check. The samples follow them."""

    def with_levels(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        features, decibels = super().with_levels(samples)
        return torch.cat([features, samples.reshape(-1, Samples.channels, 1, self.frames)], dim=1), decibels


class OwnExtractor(Prunable):
    """Holds a network from `[batch, 3200]` samples to its surviving outputs."""

    feature_shape = (Samples.channels, 1, Samples.frames)

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network, self.output = network, nn.Identity()
        self.register_buffer("positions", torch.arange(DIMENSIONS))

    @property
    def summary_width(self) -> int:
        return len(self.positions)

    def summarise(self, features: Tensor) -> Tensor:
        # A copy, since the features are used again and a network may work in place.
        return self.network(features[:, -Samples.channels :].reshape(-1, WINDOW_SAMPLES).clone())

    def forward(self, features: Tensor) -> Tensor:
        if not torch.onnx.is_in_onnx_export():
            return super().forward(features)
        # The exporter may take a network's batch for fixed, so nothing here asks for its size.
        sources = self.spread(torch.arange(1, len(self.positions) + 1)[None])[0]
        return functional.pad(self.summarise(features), (1, 0)).index_select(1, sources)
