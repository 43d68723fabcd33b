"""Minimax adversarial training: the extractor follows the health loss and opposes the adversaries."""

from functools import partial

import torch

from privsdk_export.nets.descent import descend
from privsdk_export.settings.recipe import Pruning
from privsdk_export.training.batches import Batches
from privsdk_export.training.multitask import Multitask


def train_minimax(net: Multitask, batches: Batches, weight: float, steps: int, settings: Pruning) -> None:
    """Reverse the adversaries' gradient on its way into the extractor, and scale it by `weight`."""
    net.train()
    weights = torch.tensor([1.0, settings.speaker_weight, settings.words_weight], device=net.device)

    def loss() -> torch.Tensor:
        batch = batches.draw(net.device)
        vectors = net.extractor(batch.features)
        signs = torch.full_like(vectors[:, :1], -weight)
        signs[: batch.sizes[0]] = 1
        vectors.register_hook(partial(torch.mul, signs))
        return weights @ net.losses(vectors, batch)

    descend(loss, net.optimiser(settings.learning_rate), steps, title=f"minimax at weight {weight:g}")
