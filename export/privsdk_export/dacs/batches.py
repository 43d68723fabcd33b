"""Training utterances, drawn from a store on disk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from privsdk_export.dacs import losses
from privsdk_export.dacs.cache import Store
from privsdk_export.dacs.catalogue import Utterance

_SAMPLE_FRAMES = 30_000


@dataclass(frozen=True)
class Batch:
    utterances: list[Utterance]
    frames: list[Tensor]
    targets: list[Tensor]
    blank: int

    def words_loss(self, decoder: nn.Module, embeddings: Tensor) -> Tensor:
        """Take all the batch's frames, joined."""
        return losses.ctc_loss(self._split(decoder(embeddings)), self.targets, self.blank)

    def condition_loss(
        self, classifier: nn.Module, embeddings: Tensor, patient_weight: float | None
    ) -> Tensor:
        """Return the recall loss, or without a weight, cross-entropy."""
        pairs = zip(self._split(embeddings), self.utterances, strict=True)
        labelled = [
            (frames.mean(dim=0), each.positive) for frames, each in pairs if each.positive is not None
        ]
        scores = classifier(torch.stack([mean for mean, _ in labelled]))
        positive = torch.tensor([label for _, label in labelled], device=scores.device)
        if patient_weight is None:
            return functional.cross_entropy(scores, positive.long())
        return losses.recall_loss(scores, positive, patient_weight)

    def _split(self, joined: Tensor) -> Sequence[Tensor]:
        return joined.split([len(frames) for frames in self.frames])


def draw(
    pools: Sequence[Sequence[Utterance]], read: Callable[[Utterance], Tensor], frames: int
) -> tuple[list[Utterance], list[Tensor]]:
    """Draw at least an equal share of `frames` from each pool."""
    utterances, tensors = [], []
    for pool in pools:
        wanted = frames / len(pools)
        while wanted > 0:
            utterances.append(pool[int(torch.randint(len(pool), ()))])
            tensors.append(read(utterances[-1]))
            wanted -= len(tensors[-1])
    return utterances, tensors


def sample_frames(
    store: Store, utterances: Sequence[Utterance], most: int = _SAMPLE_FRAMES
) -> tuple[Tensor, Tensor]:
    """Return equally many frames of each utterance, up to `most` in all, and whether each is a patient's."""
    utterances = utterances[:: -(-len(utterances) // most)]
    each = min(most // len(utterances), 200)
    spaced = [
        frames[torch.linspace(0, len(frames) - 1, each).round().long()]
        for frames in map(store.__getitem__, utterances)
    ]
    positive = torch.tensor([bool(utterance.positive) for utterance in utterances], device=store.device)
    return torch.cat(spaced), positive.repeat_interleave(each)
