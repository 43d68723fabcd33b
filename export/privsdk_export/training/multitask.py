"""The extractor with its three heads, their losses and their optimiser."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from privsdk_export.nets.descent import Schedule, one_cycle, steady
from privsdk_export.nets.extractor import Extractor
from privsdk_export.nets.heads import HealthHead, SpeakerHead, WordHead
from privsdk_export.nets.prunable import Prunable
from privsdk_export.settings.recipe import Recipe
from privsdk_export.training.batches import Batch
from privsdk_export.training.nodes import Nodes

# A head's outputs start near 0 with a spread of about 1, so that is how it is given ratings.
_USUAL_SHARE, _SHARE_SPREAD = 0.4, 0.25
_OTHER_RATINGS_WEIGHT = 0.3


def rating_loss(
    outputs: Tensor, wanted: Tensor, batch: Batch, ordinary_weight: float, spread_weight: float = 1
) -> Tensor:
    """Return the squared error of each label's mean output, for `[windows, n]` and `[labels, n]`."""
    by_label = outputs.unflatten(0, (len(wanted), -1))
    squares = (by_label.mean(dim=1) - wanted.nan_to_num()) ** 2
    if (windows := by_label.shape[1]) > 1:
        squares = squares - (1 - spread_weight) * by_label.var(dim=1) / windows
    weights = wanted.isfinite().float()
    weights[:, 1:] *= _OTHER_RATINGS_WEIGHT
    if batch.is_ordinary is not None:
        weights[batch.is_ordinary] *= ordinary_weight
    return (weights * squares).sum(dim=1).mean()


class Multitask(nn.Module):
    def __init__(self, recipe: Recipe, speakers: int, vocabulary: int, own: Prunable | None = None) -> None:
        """A `vocabulary` of 0 leaves out the word head. `own` replaces the recipe's extractor."""
        super().__init__()
        self._heads, self._rating, self._settings = recipe.heads, recipe.health.rating, recipe.pretraining
        self.extractor = Extractor(recipe.extractor) if own is None else own
        self.health = HealthHead(recipe.heads.health, len(recipe.health.columns) or 1)
        self.speaker = SpeakerHead(recipe.heads.speaker, speakers)
        self.words = (
            WordHead(recipe.heads.words, vocabulary, recipe.heads.tokens_per_window) if vocabulary else None
        )

    @property
    def device(self) -> torch.device:
        return self.extractor.positions.device

    def restore(self, state: Mapping[str, Tensor]) -> None:
        """Take on the widths and weights in `state`."""
        prefix = "extractor."
        own = {name.removeprefix(prefix): tensor for name, tensor in state.items() if name.startswith(prefix)}
        if isinstance(self.extractor, Extractor):
            self.extractor = Extractor(self.extractor.architecture, own).to(self.device)
        else:
            Nodes(self.extractor).shrink_to(own)
        self.load_state_dict(state)

    def losses(self, vectors: Tensor, batch: Batch, *, detach_adversaries: bool = False) -> Tensor:
        """Return the health, speaker and word losses for the extractor's `vectors` of a batch."""
        health, others = vectors.tensor_split(batch.sizes[:1])
        health_loss = self.health_loss(health, batch)
        adversaries = self.adversary_losses(others.detach() if detach_adversaries else others, batch)
        return torch.cat([health_loss[None], adversaries])

    def adversary_losses(self, vectors: Tensor, batch: Batch) -> Tensor:
        """Return the speaker and word losses, for the `vectors` of a batch without its health windows."""
        speaker, words = vectors.split(batch.sizes[1:])
        return torch.stack(
            [
                self.speaker.loss(speaker, batch.speakers),
                self.words.loss(words, batch.window_counts, batch.tokens) if self.words else words.sum(),
            ]
        )

    def health_loss(self, vectors: Tensor, batch: Batch) -> Tensor:
        outputs = self.health(vectors)
        if self._rating:
            wanted = (batch.labels - _USUAL_SHARE) / _SHARE_SPREAD
            return rating_loss(outputs, wanted, batch, self._rating.ordinary_weight)
        logits = outputs.unflatten(0, (len(batch.labels), -1)).mean(dim=1)
        return functional.binary_cross_entropy_with_logits(logits, batch.labels)

    @property
    def boundary(self) -> float:
        """The health head's first output for a recording that has the condition and no more."""
        rating = self._rating
        return (rating.share(rating.positive_from) - _USUAL_SHARE) / _SHARE_SPREAD if rating else 0

    @property
    def schedule(self) -> Schedule:
        return one_cycle if self._settings.anneal else steady

    def optimiser(self, extractor_rate: float) -> torch.optim.Optimizer:
        groups = [{"params": self.extractor.parameters(), "lr": extractor_rate}]
        for name in ("health", "speaker", "words"):
            if head := getattr(self, name):
                groups.append({"params": head.parameters(), "lr": getattr(self._heads, name).learning_rate})
        return torch.optim.AdamW(groups, weight_decay=self._settings.weight_decay, fused=True)
