"""Batches in which windows come in groups: a patient's recording, or one speaker's voice."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from privsdk_export.training.batches import by_speaker, health_weights
from privsdk_export.training.utterances import Utterance, for_task

_MAX_GROUP_WINDOWS = 64


@dataclass(frozen=True)
class Groups:
    features: Tensor
    """The windows of all groups, end to end."""
    sizes: Tensor
    owners: list[Utterance]
    """For each group, an utterance that says whose it is."""

    def spread(self, per_group: Tensor) -> Tensor:
        """Repeat each group's row for each of its windows."""
        return per_group.repeat_interleave(self.sizes, dim=0)

    def means(self, per_window: Tensor) -> Tensor:
        """`[windows, k]` to `[groups, k]`."""
        index = self.spread(torch.arange(len(self.sizes), device=self.sizes.device))
        sums = per_window.new_zeros(len(self.sizes), per_window.shape[1]).index_add(0, index, per_window)
        return sums / self.sizes[:, None]


class GroupSampler:
    def __init__(self, copies: list[list[Tensor]], owners: list[Utterance], weights: Tensor) -> None:
        """`copies[i]` are the versions of group i, of which a draw takes one."""
        self._copies, self._owners, self._weights = copies, owners, weights

    def draw(self, count: int, device: torch.device) -> Groups:
        chosen = self._weights.multinomial(count, replacement=True).tolist()
        windows = []
        for index, luck in zip(chosen, torch.randint(2**30, (count,)).tolist(), strict=True):
            copy = self._copies[index][luck % len(self._copies[index])]
            too_long = len(copy) > _MAX_GROUP_WINDOWS
            windows.append(copy[torch.randperm(len(copy))[:_MAX_GROUP_WINDOWS]] if too_long else copy)
        sizes = torch.tensor([len(group) for group in windows], device=device)
        return Groups(torch.cat(windows).to(device), sizes, [self._owners[index] for index in chosen])


@dataclass(frozen=True)
class Samplers:
    patients: GroupSampler
    """Recordings of both labels, in every copy."""
    controls: GroupSampler
    """The controls as they were recorded."""
    voices: list[GroupSampler]
    """The speakers of each corpus. Each altered copy of a speaker counts as another voice."""
    voice_weights: list[float]


def make_samplers(utterances: Sequence[Utterance], matched_weight: float) -> Samplers:
    labelled = for_task(utterances, "health")
    weights = health_weights(labelled, matched_weight)
    is_control = torch.tensor([not utterance.entry.positive for utterance in labelled])
    speakers = by_speaker(for_task(utterances, "speaker"))
    corpora = {own[0].entry.corpus.name: own[0].entry.corpus.weight for own in speakers}
    return Samplers(
        patients=GroupSampler([utterance.copies for utterance in labelled], labelled, weights),
        controls=GroupSampler([[one.features] for one in labelled], labelled, weights * is_control),
        voices=[_voices([own for own in speakers if own[0].entry.corpus.name == name]) for name in corpora],
        voice_weights=[weight / sum(corpora.values()) for weight in corpora.values()],
    )


def _voices(speakers: Sequence[Sequence[Utterance]]) -> GroupSampler:
    copies = [
        [
            torch.cat([one.copies[number] for one in own if number < len(one.copies)])
            for number in range(max(len(one.copies) for one in own))
        ]
        for own in speakers
    ]
    return GroupSampler(copies, [own[0] for own in speakers], torch.ones(len(speakers)))
