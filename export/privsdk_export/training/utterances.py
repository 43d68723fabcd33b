"""The front end's features of every recording's speech windows, computed once and held in memory."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from privsdk._core import HOP_SAMPLES, Detector, cut_windows, speech_starts
from privsdk_export.data.augment import augment
from privsdk_export.data.cache import Checkpoint, open_cache
from privsdk_export.data.corpora import fingerprint
from privsdk_export.data.suppression import suppress_noise
from privsdk_export.jobs.progress import Report
from privsdk_export.nets.front_ends import FRONT_ENDS
from privsdk_export.nets.spectra import FrontEnd
from privsdk_export.settings.recipe import Recipe, Task
from privsdk_export.training.catalogue import Entry

_BLOCK_WINDOWS = 128


@dataclass(frozen=True, eq=False)
class Utterance:
    entry: Entry
    copies: list[Tensor]
    """`[windows, channels, 1, frames]` of the recording as it is, then of each augmented copy."""

    @property
    def features(self) -> Tensor:
        return self.copies[0]

    @property
    def speaker(self) -> str:
        return self.entry.speaker


def for_task(utterances: Iterable[Utterance], task: Task) -> list[Utterance]:
    return [utterance for utterance in utterances if task in utterance.entry.settings.tasks]


def features_checkpoint(folder: Path, entries: Sequence[Entry], recipe: Recipe) -> Checkpoint:
    keys = {"name", "tasks", "altered_copies", "suppress_noise"}
    corpora = [corpus.model_dump(include=keys) for corpus in recipe.corpora]
    cache = open_cache(folder, __name__, [entry.corpus for entry in entries])
    return cache.then("features", fingerprint(entries), corpora, recipe.extractor.front_end)


def with_labels(features: Checkpoint, recipe: Recipe, module: str) -> Checkpoint:
    """Return the checkpoint from which every run starts. `module` runs them."""
    weights = [corpus.weight for corpus in recipe.corpora]
    return features.made_by(module).then("labels", recipe.health.positive, weights)


def window_features(
    samples: np.ndarray, front_end: FrontEnd, *, only_speech: bool = True, suppress: bool = False
) -> Tensor:
    """Speech is detected before noise is suppressed, so that both settings keep the same windows."""
    windows = cut_windows(suppress_noise(samples) if suppress else samples)
    if only_speech:
        windows = windows[speech_starts(samples, Detector()) // HOP_SAMPLES]
    else:
        windows = windows[windows.any(axis=1)]
    features = torch.cat([front_end(block) for block in torch.tensor(windows).split(_BLOCK_WINDOWS)])
    # Laid out as a checkpoint restores it: another layout rounds differently, and a resumed run would drift.
    return features.flatten().view(features.shape)


def load_utterances(
    entries: Sequence[Entry], recipe: Recipe, checkpoint: Checkpoint, report: Report
) -> list[Utterance]:
    """Return the entries that hold any speech. A corpus of noise keeps every window that is not silent."""
    if saved := checkpoint.load():
        parts = saved[0]
    else:
        parts = _compute(entries, recipe, report)
        checkpoint.save(parts)
    return [
        Utterance(entry, [copies[key] for key in sorted(copies, key=int)])
        for index, entry in enumerate(entries)
        if (copies := parts.get(str(index)))
    ]


def _compute(entries: Sequence[Entry], recipe: Recipe, report: Report) -> dict[str, dict[str, Tensor]]:
    front_end = FRONT_ENDS[recipe.extractor.front_end]()
    noises = [
        samples
        for entry in entries
        if "noise" in entry.settings.tasks
        and entry.part == "train"
        and len(samples := entry.recording.read())
    ]
    parts = {}
    for done, (index, entry) in enumerate(sorted(enumerate(entries), key=lambda row: row[1].recording.path)):
        samples = entry.recording.read()
        only_speech = "noise" not in entry.settings.tasks
        describe = partial(window_features, only_speech=only_speech, suppress=entry.settings.suppress_noise)
        copies = [describe(samples, front_end)]
        if len(copies[0]):
            for number in range(0 if entry.part in ("validation", "test") else entry.settings.altered_copies):
                # Copy n of a speaker has the same microphone and room in all their recordings.
                owner = entry.recording.speaker or str(index)
                augmented = augment(samples, noises, np.random.default_rng([number, *owner.encode()]))
                copies.append(describe(augmented, front_end))
            parts[str(index)] = {str(number): copy for number, copy in enumerate(copies) if len(copy)}
        report("reading audio", done + 1, len(entries))
    return parts
