"""The extractor with its three heads, their losses and their optimiser."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from privsdk_export.nets.extractor import Extractor
from privsdk_export.nets.heads import HealthHead, SpeakerHead, WordHead
from privsdk_export.settings.recipe import Recipe
from privsdk_export.training.batches import Batch


class Multitask(nn.Module):
    def __init__(self, recipe: Recipe, speakers: int, vocabulary: int) -> None:
        super().__init__()
        self._heads = recipe.heads
        self.extractor = Extractor(recipe.extractor)
        self.health = HealthHead(recipe.heads.health)
        self.speaker = SpeakerHead(recipe.heads.speaker, speakers)
        self.words = WordHead(recipe.heads.words, vocabulary, recipe.heads.tokens_per_window)

    @property
    def device(self) -> torch.device:
        return self.extractor.positions.device

    def restore(self, state: Mapping[str, Tensor]) -> None:
        """Take on the widths and weights in `state`."""
        prefix = "extractor."
        own = {name.removeprefix(prefix): tensor for name, tensor in state.items() if name.startswith(prefix)}
        self.extractor = Extractor(self.extractor.architecture, own).to(self.device)
        self.load_state_dict(state)

    def losses(self, vectors: Tensor, batch: Batch, *, detach_adversaries: bool = False) -> Tensor:
        """Return the health, speaker and word losses for the extractor's `vectors` of a batch."""
        health, speaker, words = vectors.split(batch.sizes)
        if detach_adversaries:
            speaker, words = speaker.detach(), words.detach()
        return torch.stack(
            [
                functional.binary_cross_entropy_with_logits(self.health(health)[:, 0], batch.labels),
                self.speaker.loss(speaker, batch.speakers),
                self.words.loss(words, batch.window_counts, batch.tokens),
            ]
        )

    def optimiser(self, extractor_rate: float) -> torch.optim.Adam:
        return torch.optim.Adam(
            [
                {"params": self.extractor.parameters(), "lr": extractor_rate},
                {"params": self.health.parameters(), "lr": self._heads.health.learning_rate},
                {"params": self.speaker.parameters(), "lr": self._heads.speaker.learning_rate},
                {"params": self.words.parameters(), "lr": self._heads.words.learning_rate},
            ],
            foreach=True,
        )
