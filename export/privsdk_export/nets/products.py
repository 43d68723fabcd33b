"""The extractor's layers as matrix products, which is how they are exported.

ONNX Runtime's quick convolutions need channels in multiples of 8 or 16, and pruning leaves any number. A
product costs what its weights do, so each node removed saves time. Values are `[batch, frames, channels]`.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def convolve(layer: Any, values: Tensor, frames: int) -> Tensor:
    """Apply a convolution and its normalisation. A runtime merges their weights when it loads the graph."""
    convolution, norm = layer
    scale = norm.weight / (norm.running_var + norm.eps).sqrt()
    weights = (convolution.weight[:, :, 0] * scale[:, None, None]).permute(2, 1, 0)
    bias = norm.bias - norm.running_mean * scale
    kernel, stride = convolution.kernel_size[1], convolution.stride[1]
    if kernel == stride == 1 and convolution.groups == 1:
        return values @ weights[0] + bias
    places = torch.arange(0, frames, stride)[:, None] + torch.arange(kernel)
    around = functional.pad(values, (0, 0, kernel // 2, kernel // 2))[:, places]
    if convolution.groups > 1:
        return (around * weights[:, 0]).sum(dim=2) + bias
    return around.reshape(-1, len(places), kernel * convolution.in_channels) @ weights.flatten(0, 1) + bias
