"""Activations on disk, one file for each recording, so that memory does not grow with the corpus."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from privsdk._core import SAMPLE_RATE, PrivsdkError
from privsdk_export.dacs.catalogue import Utterance
from privsdk_export.dacs.device import MIN_SECONDS
from privsdk_export.dacs.encoder import Encoder
from privsdk_export.dacs.recipe import Planted
from privsdk_export.data.cache import Checkpoint, open_cache
from privsdk_export.jobs.progress import Report

MAX_SECONDS = 120


@dataclass(frozen=True)
class Store:
    """One `[frames, width]` tensor for each utterance. Its folder is named after all that decides them."""

    checkpoint: Checkpoint
    device: torch.device
    planted: Tensor | None = None
    """`[width]`: added to the frames of a patient, and taken from those of a control."""

    def __contains__(self, utterance: Utterance) -> bool:
        return self.checkpoint.item(utterance.key).path.exists()

    def __getitem__(self, utterance: Utterance) -> Tensor:
        if (saved := self.checkpoint.item(utterance.key).load()) is None:
            raise PrivsdkError(f"{self.checkpoint.folder}: files were removed from this cache; run again")
        frames = saved[0]["activations"]["frames"].to(self.device, torch.float32)
        if self.planted is None or utterance.positive is None:
            return frames
        return frames + self.planted if utterance.positive else frames - self.planted

    def put(self, utterance: Utterance, frames: Tensor, *, bfloat16: bool) -> None:
        stored = frames.to(torch.bfloat16 if bfloat16 else torch.float32)
        self.checkpoint.item(utterance.key).save({"activations": {"frames": stored}})


def embed(
    encoder: Encoder, utterances: Sequence[Utterance], folder: Path, report: Report
) -> tuple[Store, Store, list[Utterance]]:
    """Run the pretrained encoder. Return its two halves' outputs, and the utterances that are long enough."""
    settings = encoder.settings
    root = open_cache(folder, __name__, encoder.configuration).then(
        "pretrained", encoder.fingerprint, settings.bfloat16
    )
    final = Store(root, encoder.device)
    lower = Store(root.then("lower", encoder.cut and settings.fine_tuned_layers), encoder.device)
    missing = [
        each for each in utterances if each not in final or (settings.fine_tuned_layers and each not in lower)
    ]
    missing.sort(key=lambda utterance: utterance.recording.path)
    too_short = set()
    with encoder.inference():
        for done, utterance in enumerate(missing, 1):
            recording = utterance.recording
            samples = recording.read()
            if len(samples) > MAX_SECONDS * SAMPLE_RATE:
                raise PrivsdkError(
                    f"{recording.path}: a row lasts more than {MAX_SECONDS} s; "
                    "give each turn a row with start and end"
                )
            if len(samples) < MIN_SECONDS * SAMPLE_RATE:
                too_short.add(utterance)
            else:
                activations, embeddings = encoder.both_halves(samples)
                if settings.fine_tuned_layers:
                    lower.put(utterance, activations, bfloat16=settings.bfloat16 and encoder.cut)
                final.put(utterance, embeddings, bfloat16=settings.bfloat16)
            report("Embedding", done, len(missing))
    return lower, final, [utterance for utterance in utterances if utterance not in too_short]


def embed_again(
    encoder: Encoder, utterances: Sequence[Utterance], lower: Store, stage: Checkpoint, report: Report
) -> Store:
    """Run the fine-tuned half, whose weights come from `stage`."""
    store = Store(stage.then("embeddings"), encoder.device)
    missing = [utterance for utterance in utterances if utterance not in store]
    with encoder.inference():
        for done, utterance in enumerate(missing, 1):
            store.put(utterance, encoder.upper(lower[utterance]), bfloat16=encoder.settings.bfloat16)
            report("Embedding with the fine-tuned layers", done, len(missing))
    return store


def plant(store: Store, utterances: Sequence[Utterance], settings: Planted) -> Store:
    """Return the same embeddings, with the condition in their last nodes.

    All move alike. The gate's classifier reads nodes on one scale, and would miss a shift in a quiet one.
    """
    spread = torch.stack([store[utterance].var(dim=0) for utterance in utterances]).mean(dim=0).sqrt()
    planted = torch.zeros_like(spread)
    planted[-settings.nodes :] = spread.mean() * settings.shift / 2
    return replace(store, planted=planted)
