"""What the projection is fitted to: its mean input for each patient's recording, and for each voice.

Utterances here hold `[windows, width]` inputs, as `through` gives them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from privsdk_export.data.corpora import grouped
from privsdk_export.training.batches import AUGMENTED_SHARE, by_speaker, health_weights
from privsdk_export.training.catalogue import Entry
from privsdk_export.training.utterances import Utterance, for_task


@dataclass(frozen=True)
class Groups:
    means: Tensor
    """`[groups, width]`."""
    weights: Tensor
    """`[groups]`, summing to 1."""
    entries: list[Entry]
    """For each group, a row that says whose it is."""

    @property
    def centre(self) -> Tensor:
        return self.weights @ self.means

    @property
    def covariance(self) -> Tensor:
        return torch.atleast_2d(self.means.T.cov(aweights=self.weights, correction=0))

    def column(self, value: Callable[[Entry], float | None]) -> Tensor:
        """Return `[groups]`, with NaN where the manifest does not say."""
        return self.means.new_tensor(
            [torch.nan if (found := value(one)) is None else found for one in self.entries]
        )

    def where(self, chosen: Tensor) -> "Groups":
        entries = [entry for entry, kept in zip(self.entries, chosen.tolist(), strict=True) if kept]
        return Groups(self.means[chosen], self.weights[chosen] / self.weights[chosen].sum(), entries)


def patient_groups(utterances: Sequence[Utterance], matched_weight: float) -> Groups:
    """Return a group for each copy of each labelled recording."""
    labelled = for_task(utterances, "health")
    means, weights, entries = [], [], []
    for utterance, weight in zip(labelled, health_weights(labelled, matched_weight).tolist(), strict=True):
        count = len(utterance.copies)
        means += [copy.double().mean(dim=0) for copy in utterance.copies]
        augmented = [weight * AUGMENTED_SHARE / (count - 1) for _ in range(1, count)]
        weights += [weight - sum(augmented), *augmented]
        entries += [utterance.entry] * count
    return _groups(means, weights, entries)


def patient_windows(utterances: Sequence[Utterance], matched_weight: float) -> Groups:
    """Return a group for each window of the labelled recordings, as they were recorded."""
    labelled = for_task(utterances, "health")
    sizes = torch.tensor([len(utterance.features) for utterance in labelled])
    weights = (health_weights(labelled, matched_weight).double() / sizes).repeat_interleave(sizes)
    return Groups(
        torch.cat([utterance.features for utterance in labelled]).double(),
        weights / weights.sum(),
        [utterance.entry for utterance in labelled for _ in utterance.features],
    )


def voice_groups(utterances: Sequence[Utterance]) -> list[Groups]:
    """Return, for each corpus of the speaker task, a group for each speaker."""
    corpora = grouped(for_task(utterances, "speaker"), lambda utterance: utterance.entry.corpus)
    return [
        _groups(
            [torch.cat([one.features for one in own]).double().mean(dim=0) for own in speakers],
            [1.0] * len(speakers),
            [own[0].entry for own in speakers],
        )
        for speakers in map(by_speaker, corpora)
    ]


def _groups(means: list[Tensor], weights: list[float], entries: list[Entry]) -> Groups:
    return Groups(torch.stack(means), torch.tensor(weights, dtype=torch.float64) / sum(weights), entries)
