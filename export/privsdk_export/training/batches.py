"""Random batches of windows and of whole utterances. All draws come from torch's global generator."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from privsdk_export.data.corpora import grouped
from privsdk_export.settings.recipe import Recipe
from privsdk_export.training.balance import overlap_weights
from privsdk_export.training.tokens import Tokeniser
from privsdk_export.training.utterances import Utterance, for_task

# An utterance teaches the word head less for each window than a label does.
_WORD_WINDOWS_PER_BATCH_WINDOW = 3
# torch prepares its kernels anew for each batch size, so the speaker task tops a batch up to a few sizes.
_BATCH_MULTIPLE = 32
AUGMENTED_SHARE = 0.5
"""Of a recording's weight, however many augmented copies it has."""

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Batch:
    features: Tensor
    """The health task's windows, then the speaker task's, then those of whole utterances end to end."""
    labels: Tensor
    """`[labels, outputs]`: 0 or 1, or ratings as shares of their scale, with NaN where one is missing."""
    speakers: Tensor
    window_counts: list[int]
    tokens: list[Tensor]
    is_ordinary: Tensor | None = None
    """`[labels]`: which are taken for granted, and were not rated."""

    @property
    def sizes(self) -> list[int]:
        others = [len(self.speakers), sum(self.window_counts)]
        return [len(self.features) - sum(others), *others]


def draw(count: int) -> int:
    return int(torch.randint(count, ()))


def draw_whole(
    pools: Sequence[Sequence[_Item]], read: Callable[[_Item], Tensor], rows: int
) -> list[tuple[_Item, Tensor]]:
    """Draw and read whole utterances, until each pool has given an equal share of `rows`."""
    drawn = []
    for pool in pools:
        wanted = rows / len(pools)
        while pool and wanted > 0:
            item = pool[draw(len(pool))]
            drawn.append((item, values := read(item)))
            wanted -= len(values)
    return drawn


def draw_windows(utterance: Utterance, count: int) -> Tensor:
    """Return `count` windows of one copy, with as few repeats as its length allows."""
    as_recorded, *augmented = utterance.copies
    copy = augmented[draw(len(augmented))] if augmented and torch.rand(()) < AUGMENTED_SHARE else as_recorded
    if count == 1:
        return copy[draw(len(copy))][None]
    return copy[torch.randperm(len(copy)).repeat(-(-count // len(copy)))[:count]]


def by_speaker(utterances: Iterable[Utterance]) -> list[list[Utterance]]:
    return grouped(utterances, lambda utterance: utterance.speaker)


def health_weights(utterances: Sequence[Utterance], matched_weight: float) -> Tensor:
    """Return odds of drawing each utterance, under which neither corpus nor sex predicts the label."""
    entries = [utterance.entry for utterance in utterances]
    if entries[0].targets:
        return _rating_weights(utterances)
    cells = [(entry.corpus, entry.recording.sex, bool(entry.recording.matched)) for entry in entries]
    cell_sizes = Counter(cells)
    label_sizes = Counter((cell, entry.positive) for cell, entry in zip(cells, entries, strict=True))
    odds = {
        entry: entry.settings.weight
        * (matched_weight if entry.recording.matched else 1)
        * cell_sizes[cell]
        / label_sizes[cell, entry.positive]
        for cell, entry in zip(cells, entries, strict=True)
    }
    for own in grouped(
        (entry for entry in entries if entry.settings.balance_age), lambda entry: entry.corpus
    ):
        weights = overlap_weights([one.recording for one in own], np.array([one.positive for one in own]))
        # In a corpus that is balanced already, both ways then give each speaker the same odds.
        odds |= zip(own, (4 * own[0].settings.weight * weights).tolist(), strict=True)
    return torch.tensor([odds[entry] for entry in entries])


def _rating_weights(utterances: Sequence[Utterance]) -> Tensor:
    """Each corpus has its `weight` in all. A longer recording counts for more, but not in proportion."""
    roots = {utterance: len(utterance.features) ** 0.5 for utterance in utterances}
    totals: dict[str, float] = defaultdict(float)
    for utterance, root in roots.items():
        totals[utterance.entry.corpus] += root
    return torch.tensor(
        [one.entry.settings.weight * roots[one] / totals[one.entry.corpus] for one in utterances]
    )


class Batches:
    def __init__(self, utterances: Sequence[Utterance], recipe: Recipe, tokeniser: Tokeniser | None) -> None:
        self._size = recipe.pretraining.batch_windows
        self._labels = recipe.pretraining.labels_per_batch or self._size
        self._windows_per_label = recipe.pretraining.windows_per_label
        self._health = for_task(utterances, "health") + for_task(utterances, "ordinary")
        self._health_weights = health_weights(self._health, recipe.health.matched_weight)
        self._speakers = by_speaker(for_task(utterances, "speaker"))
        self._words = [
            (utterance, tokeniser.encode(utterance.entry.recording.text or ""))
            for utterance in for_task(utterances, "words")
            if tokeniser
        ]

    @property
    def speaker_count(self) -> int:
        return len(self._speakers)

    def draw_health(self, device: torch.device) -> Batch:
        """Return a batch for the health task alone."""
        chosen = [self._health[at] for at in self._health_weights.multinomial(self._labels, True).tolist()]
        return Batch(
            features=torch.cat([draw_windows(one, self._windows_per_label) for one in chosen]).to(device),
            labels=torch.tensor([one.entry.targets or [one.entry.target] for one in chosen], device=device),
            speakers=torch.empty(0),
            window_counts=[],
            tokens=[],
            is_ordinary=torch.tensor(
                ["ordinary" in one.entry.settings.tasks for one in chosen], device=device
            ),
        )

    def draw(self, device: torch.device) -> Batch:
        health = self.draw_health(device)
        wanted = _WORD_WINDOWS_PER_BATCH_WINDOW * self._size
        drawn = draw_whole([self._words], lambda pair: pair[0].features, wanted)
        sentences = [features for _, features in drawn]
        top_up = -sum(map(len, sentences)) % _BATCH_MULTIPLE
        speakers = torch.randint(len(self._speakers), (self._size + top_up,))
        voices = [self._speakers[index][draw(len(self._speakers[index]))] for index in speakers.tolist()]
        windows = torch.cat([draw_windows(utterance, 1) for utterance in voices] + sentences)
        return replace(
            health,
            features=torch.cat([health.features, windows.to(device)]),
            speakers=speakers.to(device),
            window_counts=[len(sentence) for sentence in sentences],
            tokens=[transcript for (_, transcript), _ in drawn],
        )
