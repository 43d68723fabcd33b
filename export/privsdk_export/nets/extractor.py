"""The MobileNetV2 extractor, from a front end's features to the 896 values.

Convolutions are 2-D with a height of 1, so that their channels can lie side by side in memory.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from privsdk._core import DIMENSIONS
from privsdk_export.nets.front_ends import FRONT_ENDS
from privsdk_export.nets.products import convolve
from privsdk_export.nets.prunable import Prunable
from privsdk_export.settings.architecture import Architecture


def _convolution(
    inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1
) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, (1, kernel), (1, stride), (0, kernel // 2), groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
    )


class InvertedResidual(nn.Module):
    def __init__(
        self, inputs: int, hidden: int, outputs: int, kernel: int, stride: int, residual: bool
    ) -> None:
        super().__init__()
        self.expand = _convolution(inputs, hidden)
        self.depthwise = _convolution(hidden, hidden, kernel, stride, groups=hidden)
        self.project = _convolution(hidden, outputs)
        self.residual = residual

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = self.project(self.depthwise(self.expand(inputs).relu()).relu())
        return (outputs + inputs if self.residual else outputs).relu()


class Extractor(Prunable):
    output: nn.Linear
    feature_mean: Tensor
    feature_scale: Tensor

    def __init__(self, architecture: Architecture, state: Mapping[str, Tensor] | None = None) -> None:
        """Make a new extractor, or restore one from `state`, whose shapes give the widths after pruning."""
        super().__init__()

        def width(layer: str, unpruned: int) -> int:
            return unpruned if state is None else len(state[f"{layer}.weight"])

        self.architecture = architecture
        front_end = FRONT_ENDS[architecture.front_end]
        self.feature_shape = (front_end.channels, 1, front_end.frames)
        channels, frames = width("stem.0", architecture.stem), front_end.frames
        self.stem = _convolution(front_end.channels, channels, architecture.kernel)
        self.blocks = nn.Sequential()
        planned = [architecture.stem, *architecture.blocks]
        for index, stride in enumerate(architecture.strides):
            hidden = width(f"blocks.{index}.expand.0", planned[index] * architecture.expansions[index])
            outputs = width(f"blocks.{index}.project.0", planned[index + 1])
            residual = stride == 1 and planned[index] == planned[index + 1]
            self.blocks.append(
                InvertedResidual(channels, hidden, outputs, architecture.kernel, stride, residual)
            )
            channels, frames = outputs, -(-frames // stride)
        summary_width = channels if architecture.pooling == "mean" else channels * frames
        self.output = nn.Linear(summary_width, width("output", DIMENSIONS))
        self.register_buffer("positions", torch.arange(self.output.out_features))
        self.register_buffer("feature_mean", torch.zeros(front_end.channels, 1, 1))
        self.register_buffer("feature_scale", torch.ones(front_end.channels, 1, 1))
        if state is not None:
            self.load_state_dict(state)

    def standardise_to(self, features: Tensor) -> None:
        """Give each channel of features like these a mean of 0 and a variance of 1."""
        deviation, mean = torch.std_mean(features, dim=(0, 2, 3))
        self.feature_mean.copy_(mean[:, None, None])
        self.feature_scale.copy_(1 / deviation[:, None, None].clamp(min=1e-3))

    @property
    def summary_width(self) -> int:
        return self.output.in_features

    def summarise(self, features: Tensor) -> Tensor:
        if torch.onnx.is_in_onnx_export():
            mean, scale = self.feature_mean.flatten(), self.feature_scale.flatten()
            return self._summarise_by_products((features[:, :, 0].transpose(1, 2) - mean) * scale)
        standard = (features - self.feature_mean) * self.feature_scale
        # With so few frames, a processor trains twice as fast when the channels lie side by side.
        frames = self.blocks(self.stem(standard.contiguous(memory_format=torch.channels_last)).relu())
        if self.architecture.pooling == "mean":
            frames = frames.mean(dim=3, keepdim=True)
        return frames.flatten(1)

    def _summarise_by_products(self, values: Tensor) -> Tensor:
        frames = FRONT_ENDS[self.architecture.front_end].frames
        values = convolve(self.stem, values, frames).relu()
        for block, stride in zip(self.blocks, self.architecture.strides, strict=True):
            hidden = convolve(block.depthwise, convolve(block.expand, values, frames).relu(), frames).relu()
            frames = -(-frames // stride)
            outputs = convolve(block.project, hidden, frames)
            values = (outputs + values if block.residual else outputs).relu()
        return (
            values.mean(dim=1) if self.architecture.pooling == "mean" else values.transpose(1, 2).flatten(1)
        )

    def forward(self, features: Tensor) -> Tensor:
        summary = self.summarise(features)
        if torch.onnx.is_in_onnx_export():
            # A runtime spreads the weights once, which is quicker than spreading each window's outputs.
            return summary @ self.spread(self.output.weight.T) + self.spread(self.output.bias[None])
        return self.spread(self.output(summary))
