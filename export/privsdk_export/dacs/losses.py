"""The losses of DACS."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Targets:
    """What each utterance of a batch should give. The losses take all their frames, joined."""

    lengths: list[int]
    tokens: list[Tensor]
    blank: int
    positive: list[bool | None]

    def words_loss(self, decoder: nn.Module, embeddings: Tensor) -> Tensor:
        return ctc_loss(decoder(embeddings).split(self.lengths), self.tokens, self.blank)

    def condition_loss(
        self, classifier: nn.Module, embeddings: Tensor, patient_weight: float | None
    ) -> Tensor:
        """Return the recall loss, or without a weight, cross-entropy."""
        pairs = zip(embeddings.split(self.lengths), self.positive, strict=True)
        scores = classifier(torch.stack([frames.mean(dim=0) for frames, label in pairs if label is not None]))
        positive = torch.tensor([label for label in self.positive if label is not None], device=scores.device)
        if patient_weight is None:
            return functional.cross_entropy(scores, positive.long())
        return recall_loss(scores, positive, patient_weight)


def reverse_gradient(values: Tensor, strength: float) -> Tensor:
    """Return the same values, through which the gradient flows back times `-strength`."""
    return values.detach() - strength * (values - values.detach())


def ctc_loss(scores: Sequence[Tensor], targets: Sequence[Tensor], blank: int) -> Tensor:
    """Take `[frames, tokens]` for each utterance. One with more tokens than frames counts as 0."""
    chances = torch.nn.utils.rnn.pad_sequence(list(scores)).float().log_softmax(dim=2)
    frames, tokens = (torch.tensor([len(each) for each in side]) for side in (scores, targets))
    joined = torch.cat(list(targets)).to(chances.device)
    return functional.ctc_loss(chances, joined, frames, tokens, blank, zero_infinity=True)


def recall_loss(scores: Tensor, positive: Tensor, patient_weight: float) -> Tensor:
    """Return one minus the mean weighted probability of the true class."""
    chances = scores.softmax(dim=1)
    return (
        1 - torch.where(positive, patient_weight * chances[:, 1], (1 - patient_weight) * chances[:, 0]).mean()
    )


def additive_margin_loss(
    first: Tensor, second: Tensor, centres: Tensor, scale: float, margin: float
) -> Tensor:
    """Return the loss of telling two branches' frames apart by their cosines with `[2, width]` centres."""
    frames = torch.cat([first, second])
    branch = (torch.arange(len(frames), device=frames.device) >= len(first)).long()
    lengths = frames.norm(dim=1, keepdim=True).clamp(min=1e-6)
    cosines = frames @ functional.normalize(centres).T / lengths
    return functional.cross_entropy(scale * (cosines - margin * functional.one_hot(branch, 2)), branch)
