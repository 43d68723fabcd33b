"""A large speech model, and what it has to teach."""

from itertools import accumulate, islice
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from privsdk_export.settings.backbone import Teacher

_MOST_VALUES = 768


def load_teacher(teacher: Teacher) -> torch.nn.Module:
    from transformers import AutoModel, logging

    logging.set_verbosity_error()
    return AutoModel.from_pretrained(teacher.name, num_hidden_layers=teacher.layer).float().eval()


@torch.no_grad()
def last_layer(network: torch.nn.Module, samples: Tensor) -> Tensor:
    """`[batch, samples]` to `[batch, values, frames]`."""
    return network(_at_one_level(samples)).last_hidden_state.mT.float()


@torch.no_grad()
def convolution_means(network: Any, samples: Tensor) -> Tensor:
    """`[batch, samples]` to `[batch, values]`: equally many channels of each convolution, over time."""
    layers, first = network.feature_extractor.conv_layers, _at_one_level(samples)[:, None]
    outputs = islice(accumulate(layers, lambda inputs, layer: layer(inputs), initial=first), 1, None)
    return torch.cat([own[:, : _MOST_VALUES // len(layers)].mean(dim=2) for own in outputs], dim=1).float()


def _at_one_level(samples: Tensor) -> Tensor:
    return functional.layer_norm(samples, samples.shape[1:], eps=1e-12)
