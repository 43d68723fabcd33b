"""The front end's features of every recording's speech windows, computed once and held in memory."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from privsdk._audio import speech_starts
from privsdk._core import HOP_SAMPLES, Detector, cut_windows
from privsdk_export.data.augment import augment
from privsdk_export.data.cache import Checkpoint, open_cache
from privsdk_export.data.corpora import fingerprint
from privsdk_export.data.suppression import suppress_noise
from privsdk_export.jobs.parallel import in_parallel
from privsdk_export.jobs.progress import Report
from privsdk_export.nets.front_ends import FRONT_ENDS
from privsdk_export.settings.backbone_card import read_backbone_card
from privsdk_export.settings.recipe import Recipe, Task
from privsdk_export.training.catalogue import Entry

_BLOCK_WINDOWS = 128
_UTTERANCES_AT_ONCE = 200


@dataclass(frozen=True, eq=False)
class Utterance:
    entry: Entry
    copies: list[Tensor]
    """`[windows, channels, 1, frames]` of the recording as it is, then of each augmented copy."""
    pauses: list[Tensor] = field(default_factory=list)
    """The same of each copy's windows without speech."""

    @property
    def features(self) -> Tensor:
        return self.copies[0]

    @property
    def speaker(self) -> str:
        return self.entry.speaker


def for_task(utterances: Iterable[Utterance], task: Task) -> list[Utterance]:
    return [utterance for utterance in utterances if task in utterance.entry.settings.tasks]


@torch.no_grad()
def through(utterances: Iterable[Utterance], layers: Callable[[Tensor], Tensor]) -> list[Utterance]:
    """Return the utterances with what frozen `layers` make of each copy, in place of its features."""
    results: list[Utterance] = []
    waiting = iter(utterances)
    # Many at a time, since torch prepares its kernels anew for each size of a block.
    while some := list(islice(waiting, _UTTERANCES_AT_ONCE)):
        copies = [copy for one in some for copy in one.copies]
        outputs = torch.cat([layers(block).cpu() for block in torch.cat(copies).split(_BLOCK_WINDOWS)])
        parts = iter(outputs.split(list(map(len, copies))))
        results += [Utterance(one.entry, list(islice(parts, len(one.copies)))) for one in some]
    return results


def features_checkpoint(folder: Path, entries: Sequence[Entry], recipe: Recipe) -> Checkpoint:
    keys = {"name", "tasks", "altered_copies", "suppress_noise"}
    corpora = [corpus.model_dump(include=keys) for corpus in recipe.corpora]
    cache = open_cache(folder, __name__, [entry.corpus for entry in entries])
    return cache.then("features", fingerprint(entries), corpora, recipe.extractor.front_end)


def with_labels(features: Checkpoint, recipe: Recipe, module: str) -> Checkpoint:
    """Return the checkpoint from which every run starts. `module` runs them."""
    weights = [corpus.weight for corpus in recipe.corpora]
    scored = [corpus.scored_task for corpus in recipe.corpora]
    balanced = [corpus.name for corpus in recipe.corpora if corpus.balance_age]
    backbone = [read_backbone_card(recipe.backbone).hash] if recipe.backbone else []
    return features.made_by(module).then(
        "labels", recipe.health.positive, recipe.health.rating, weights, scored, balanced, backbone
    )


def window_features(samples: np.ndarray, front_end: Callable[[Tensor], Tensor]) -> Tensor:
    """Return the features of every window."""
    return torch.cat([front_end(block) for block in torch.tensor(cut_windows(samples)).split(_BLOCK_WINDOWS)])


def find_speech(samples: np.ndarray) -> Tensor:
    """Return for each window whether webrtcvad and its rules keep it."""
    starts = HOP_SAMPLES * np.arange(len(cut_windows(samples)))
    return torch.from_numpy(np.isin(starts, speech_starts(samples, Detector())))


def load_utterances(
    entries: Sequence[Entry], recipe: Recipe, checkpoint: Checkpoint, report: Report
) -> list[Utterance]:
    """Return the entries that hold any speech. A corpus of noise keeps every window that is not silent."""
    if saved := checkpoint.load():
        stored = ((entry, saved[0].get(str(index))) for index, entry in enumerate(entries))
        return [_utterance(entry, [own[key] for key in sorted(own, key=int)]) for entry, own in stored if own]
    utterances = read_utterances(entries, recipe.extractor.front_end, report)
    places = {entry: str(index) for index, entry in enumerate(entries)}
    checkpoint.save(
        {
            places[one.entry]: {str(at): windows for at, windows in enumerate([*one.copies, *one.pauses])}
            for one in utterances
        }
    )
    return utterances


def _utterance(entry: Entry, copies_and_pauses: list[Tensor]) -> Utterance:
    count = len(copies_and_pauses) // 2
    return Utterance(entry, copies_and_pauses[:count], copies_and_pauses[count:])


def read_utterances(entries: Sequence[Entry], front_end: str, report: Report) -> list[Utterance]:
    noises = [
        samples
        for entry in entries
        if "noise" in entry.settings.tasks
        and entry.part == "train"
        and len(samples := entry.recording.read())
    ]
    rows = sorted(enumerate(entries), key=lambda row: row[1].recording.path)
    copies: dict[Entry, list[Tensor]] = {}
    for (_, entry), made in zip(rows, in_parallel(partial(_copies, front_end, noises), rows), strict=True):
        # Laid out as a checkpoint restores it: another layout rounds differently, and a resumed run drifts.
        copies[entry] = [torch.from_numpy(copy).flatten().view(copy.shape) for copy in made]
        report("reading audio", len(copies), len(entries))
    return [_utterance(entry, copies[entry]) for entry in entries if copies[entry]]


def _copies(front_end: str, noises: Sequence[np.ndarray], row: tuple[int, Entry]) -> list[np.ndarray]:
    """Return the speech of each copy and then the pauses of each, or nothing if there is no speech."""
    (index, entry), describe = row, FRONT_ENDS[front_end]()
    detect, samples = "noise" not in entry.settings.tasks, entry.recording.read()
    variants = [(samples, samples)]
    if len(cut_windows(samples)) and entry.part not in ("validation", "test"):
        # Copy n of a speaker has the same microphone and room in all their recordings.
        owner = (entry.recording.speaker or str(index)).encode()
        for number in range(entry.settings.altered_copies):
            variants.append(augment(samples, noises, np.random.default_rng([number, *owner])))
    copies: list[Tensor] = []
    pauses = []
    for clean, heard in variants:
        if not len(cut_windows(clean)):
            continue
        # Speech is found before noise is added or suppressed, so that neither changes what counts as speech.
        kept = find_speech(clean) if detect else torch.from_numpy(cut_windows(clean).any(axis=1))
        features = window_features(
            suppress_noise(heard) if entry.settings.suppress_noise else heard, describe
        )
        if kept.any():
            copies.append(features[kept])
            pauses.append(features[~kept])
        elif not copies:
            break
    return [windows.numpy() for windows in copies + pauses]
