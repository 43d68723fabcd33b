"""Random batches for the three tasks. All draws come from torch's global generator."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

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


@dataclass(frozen=True)
class Batch:
    features: Tensor
    """The health task's windows, then the speaker task's, then those of whole utterances end to end."""
    labels: Tensor
    speakers: Tensor
    window_counts: list[int]
    tokens: list[Tensor]

    @property
    def sizes(self) -> list[int]:
        return [len(self.labels), len(self.speakers), sum(self.window_counts)]


def draw(count: int) -> int:
    return int(torch.randint(count, ()))


def draw_windows(utterance: Utterance, count: int) -> Tensor:
    """Return `count` windows of one copy, with as few repeats as its length allows."""
    copy = utterance.copies[draw(len(utterance.copies))]
    if count == 1:
        return copy[draw(len(copy))][None]
    return copy[torch.randperm(len(copy)).repeat(-(-count // len(copy)))[:count]]


def by_speaker(utterances: Iterable[Utterance]) -> list[list[Utterance]]:
    return grouped(utterances, lambda utterance: utterance.speaker)


def health_weights(utterances: Sequence[Utterance], matched_weight: float) -> Tensor:
    """Return odds of drawing each utterance, under which neither corpus nor sex predicts the label."""
    entries = [utterance.entry for utterance in utterances]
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


class Batches:
    def __init__(self, utterances: Sequence[Utterance], recipe: Recipe, tokeniser: Tokeniser) -> None:
        self._size = recipe.pretraining.batch_windows
        self._health = for_task(utterances, "health")
        self._health_weights = health_weights(self._health, recipe.health.matched_weight)
        self._speakers = by_speaker(for_task(utterances, "speaker"))
        self._words = [
            (utterance, tokeniser.encode(utterance.entry.recording.text or ""))
            for utterance in for_task(utterances, "words")
        ]

    @property
    def speaker_count(self) -> int:
        return len(self._speakers)

    def draw(self, device: torch.device) -> Batch:
        patients = [
            self._health[index] for index in self._health_weights.multinomial(self._size, True).tolist()
        ]
        sentences: list[Tensor] = []
        tokens = []
        while sum(map(len, sentences)) < _WORD_WINDOWS_PER_BATCH_WINDOW * self._size:
            utterance, transcript = self._words[draw(len(self._words))]
            sentences.append(utterance.features)
            tokens.append(transcript)
        top_up = -sum(map(len, sentences)) % _BATCH_MULTIPLE
        speakers = torch.randint(len(self._speakers), (self._size + top_up,))
        voices = [self._speakers[index][draw(len(self._speakers[index]))] for index in speakers.tolist()]
        windows = [draw_windows(utterance, 1) for utterance in patients + voices]
        return Batch(
            features=torch.cat(windows + sentences).to(device),
            labels=torch.tensor([float(patient.entry.positive) for patient in patients], device=device),
            speakers=speakers.to(device),
            window_counts=[len(sentence) for sentence in sentences],
            tokens=tokens,
        )
