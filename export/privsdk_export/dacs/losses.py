"""The losses of DACS."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional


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
