"""The gates, the condition classifier, and the shield between the encoder and the network."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from privsdk_export.dacs.recipe import Protection

_WINNING_SCORE = 10


class Standardise(nn.Module):
    """Encoders differ a hundredfold in scale, and the learning rates should not have to."""

    def __init__(self, frames: Tensor) -> None:
        super().__init__()
        self.centre = nn.Buffer(frames.mean(dim=0))
        self.spread = nn.Buffer(frames.std(dim=0).mean().clamp(min=1e-6))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.centre) / self.spread


def condition_classifier(frames: Tensor, hidden: int) -> nn.Module:
    """Return two layers from an utterance's mean to the scores of control and patient."""
    layers = nn.Linear(frames.shape[1], hidden), nn.ReLU(), nn.Linear(hidden, 2)
    return nn.Sequential(Standardise(frames), *layers).to(frames.device)


class TogglingGate(nn.Module):
    """Scores each node of each frame, for on and for off, in each branch. Branch 0 is sent."""

    def __init__(self, frames: Tensor, hidden: int, branches: int) -> None:
        super().__init__()
        self._shape = (branches, 2, frames.shape[1])
        self.hidden = nn.Sequential(Standardise(frames), nn.Linear(frames.shape[1], hidden), nn.ReLU())
        self.scores = nn.Linear(hidden, branches * 2 * frames.shape[1])

    def forward(self, embeddings: Tensor, branch: int = 0) -> Tensor:
        """Return on-score minus off-score, which is all that a softmax over the two depends on."""
        weight = self.scores.weight.unflatten(0, self._shape)[branch]
        bias = self.scores.bias.reshape(self._shape)[branch]
        return functional.linear(self.hidden(embeddings), weight[0] - weight[1], bias[0] - bias[1])


class AlignedGate(nn.Module):
    """One score a node for each task. The nodes that serve the condition most, against the words, are off."""

    def __init__(self, width: int, masked_share: float) -> None:
        super().__init__()
        self._masked_share = masked_share
        self.scores = nn.Parameter(1e-4 * torch.randn(2, width))

    def attention(self) -> Tensor:
        """Return the words' and the condition's weights. Each averages 1, so nodes compete."""
        return self.scores.softmax(dim=1) * self.scores.shape[1]

    def forward(self, embeddings: Tensor) -> Tensor:
        ranks = (self.scores[0] - self.scores[1]).argsort().argsort()
        return (ranks + 0.5 - self._masked_share * len(ranks)).expand_as(embeddings)


class MatchingGate(nn.Module):
    """Leaves on the nodes in which the two groups are most alike, given the token that is recognised.

    All frames get one mask, so it tells nothing. A node that is off takes its mean for the frame's token.
    """

    def __init__(self, decoder: nn.Linear, masked_share: float) -> None:
        super().__init__()
        self._decoder, self._masked_share = decoder, masked_share
        self.token_means = nn.Buffer(torch.zeros_like(decoder.weight))
        self.ranks = nn.Buffer(torch.zeros_like(decoder.weight[0]))

    def fit_means(self, utterances: Iterable[Tensor]) -> None:
        sums, counts = torch.zeros_like(self.token_means), torch.zeros_like(self.token_means[:, 0])
        for frames in utterances:
            tokens = self._decoder(frames).argmax(dim=1)
            sums.index_add_(0, tokens, frames)
            counts += tokens.bincount(minlength=len(counts))
        # A token that no one said gets the smallest frame for which it wins, so that it is still read.
        wanted = torch.eye(len(counts)).to(sums) * _WINNING_SCORE - self._decoder.bias
        unheard = wanted @ torch.linalg.pinv(self._decoder.weight).T
        self.token_means.copy_(torch.where(counts[:, None] > 0, sums / counts[:, None], unheard))

    def fit_ranks(self, utterances: Iterable[Tensor], positive: Tensor) -> None:
        """Compare the groups' means and spreads. Unlike a classifier's loss, no common shift lowers this."""
        residuals = (frames - self.fill(frames) for frames in utterances)
        moments = torch.stack([torch.stack(torch.std_mean(each, dim=0, correction=0)) for each in residuals])
        gaps = (moments[positive].mean(dim=0) - moments[~positive].mean(dim=0)) / moments.std(dim=0)
        self.ranks.copy_(gaps.nan_to_num().square().sum(dim=0).argsort(descending=True).argsort())

    def fill(self, embeddings: Tensor) -> Tensor:
        return self.token_means[self._decoder(embeddings).argmax(dim=1)]

    def forward(self, embeddings: Tensor) -> Tensor:
        return (self.ranks + 0.5 - self._masked_share * len(self.ranks)).expand_as(embeddings)


def gumbel_mask(margins: Tensor, temperature: float) -> Tensor:
    """Hard, straight-through Gumbel-softmax over on and off. Two Gumbel draws differ by a logistic one."""
    soft = torch.sigmoid((margins + torch.rand_like(margins).logit(eps=1e-7)) / temperature)
    return soft.detach().round() + (soft - soft.detach())


def toggle(margins: Tensor, noise: Tensor, p: Tensor) -> Tensor:
    """Return which nodes are on, once the lowest P% of those on go off, or the highest -P% of the rest on."""
    on = margins + noise > 0
    if not torch.jit.is_tracing() and p == 0:
        return on
    aggressive = p > 0
    movable = on == aggressive
    # Each mode moves its candidates in the order of `rank`, from the least.
    rank = torch.where(movable, margins * (2 * aggressive.float() - 1), torch.inf)
    moved = movable.long().sum(dim=1, keepdim=True) * p.abs() // 100
    ordered = functional.pad(_sorted(rank), (1, 0), value=-torch.inf)
    return on ^ (rank <= ordered.gather(1, moved))


def _sorted(values: Tensor) -> Tensor:
    if torch.jit.is_tracing() or values.is_cuda:
        return values.sort(dim=1).values
    # On a processor NumPy sorts many times faster.
    return torch.from_numpy(np.sort(values.detach().numpy(), axis=1))


class Shield(nn.Module):
    """From embeddings to what is sent: the gate, and then the form of release."""

    def __init__(self, settings: Protection, decoder: nn.Linear, gate: nn.Module | None) -> None:
        super().__init__()
        self.release = settings.release
        self.decoder, self.gate = decoder, gate
        self.width = decoder.in_features if self.release == "embeddings" else decoder.out_features

    def forward(self, embeddings: Tensor, p: Tensor | None = None, noise: Tensor | None = None) -> Tensor:
        return self.protect(embeddings, p, noise)[0]

    def protect(
        self, embeddings: Tensor, p: Tensor | None = None, noise: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """Return what is sent, and the mask if there is one."""
        mask = None
        if self.gate is not None:
            none = torch.tensor(0)
            mask = toggle(self.gate(embeddings), none if noise is None else noise, none if p is None else p)
            off = self.gate.fill(embeddings) if isinstance(self.gate, MatchingGate) else 0
            # A product would leave -0.0, and so send the sign of every node that is off.
            embeddings = torch.where(mask, embeddings, off)
        if self.release != "embeddings":
            embeddings = functional.one_hot(self.decoder(embeddings).argmax(dim=1), self.width).float()
        return embeddings, mask

    @property
    def server(self) -> nn.Module:
        """From what is sent to the tokens' scores."""
        return self.decoder if self.release == "embeddings" else nn.Identity()
