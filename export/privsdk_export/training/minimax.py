"""Minimax adversarial training: the extractor follows the health loss and opposes the adversaries."""

from functools import partial

import torch

from privsdk._core import PrivsdkError
from privsdk_export.settings.recipe import Pruning
from privsdk_export.training.batches import Batches
from privsdk_export.training.multitask import Multitask


def train_minimax(net: Multitask, batches: Batches, weight: float, steps: int, settings: Pruning) -> None:
    """Reverse the adversaries' gradient on its way into the extractor, and scale it by `weight`."""
    net.train()
    optimiser = net.optimiser(settings.learning_rate)
    weights = torch.tensor([1.0, settings.speaker_weight, settings.words_weight], device=net.device)
    for _ in range(steps):
        batch = batches.draw(net.device)
        vectors = net.extractor(batch.features)
        signs = torch.full_like(vectors[:, :1], -weight)
        signs[: len(batch.labels)] = 1
        vectors.register_hook(partial(torch.mul, signs))
        loss = weights @ net.losses(vectors, batch)
        if not loss.isfinite():
            raise PrivsdkError(f"minimax training diverged; lower {weight:g} in comparison.minimax_weights")
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
