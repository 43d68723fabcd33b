"""A large speech model, and what it has to teach."""

import torch
from torch import Tensor
from torch.nn import functional

from privsdk_export.settings.backbone import Teacher


def load_teacher(teacher: Teacher) -> torch.nn.Module:
    from transformers import AutoModel, logging

    logging.set_verbosity_error()
    return AutoModel.from_pretrained(teacher.name, num_hidden_layers=teacher.layer).float().eval()


@torch.no_grad()
def last_layer(network: torch.nn.Module, samples: Tensor) -> Tensor:
    """`[batch, samples]` to `[batch, values, frames]`."""
    return network(functional.layer_norm(samples, samples.shape[1:], eps=1e-12)).last_hidden_state.mT.float()
