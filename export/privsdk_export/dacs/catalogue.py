"""The recordings of a recipe, each with its part and with what it teaches."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from privsdk._core import PrivsdkError, reading
from privsdk_export.dacs.recipe import Corpus, Recipe
from privsdk_export.data.manifest import Recording, read_manifest
from privsdk_export.data.split import HOLD_OUT_SHARES, Split, make_split, read_split, require_parts

_SHARES_BESIDE_A_TEST_CORPUS = {"train": 0.8, "validation": 0.2}


@dataclass(frozen=True)
class Utterance:
    recording: Recording
    key: str
    """Names the audio by its content."""
    corpus: str
    part: str
    text: str | None
    """None unless the corpus has the task `words` and the row has a transcript."""
    positive: bool | None
    """None unless the corpus has the task `condition`."""
    group: str | None
    """The recording's value in the condition's column, whatever the corpus is for."""

    @property
    def speaker(self) -> str:
        return self.recording.group


def read_catalogue(recipe: Recipe, scored: str) -> tuple[list[Utterance], Split]:
    """Return the utterances and their speakers' parts. Test speakers are left out unless they are scored."""
    manifests = [(corpus, _read_corpus(corpus, recipe)) for corpus in recipe.corpora]
    split = _make_parts(recipe, manifests)
    digest = cache(_digest)
    utterances = []
    for corpus, recordings in manifests:
        taken: Counter[str] = Counter()
        limits = {str(part): limit for part, limit in corpus.recordings_per_speaker.items()}
        for recording in recordings:
            part = split[recording.group]
            taken[recording.group] += 1
            if taken[recording.group] > limits.get(part, len(recordings)) or part == "test" != scored:
                continue
            group = getattr(recording, recipe.condition.column)
            key = f"{digest(recording.path)}-{recording.span.start}-{recording.span.stop}"
            text = recording.text if "words" in corpus.tasks else None
            positive = group == recipe.condition.positive if "condition" in corpus.tasks else None
            utterances.append(Utterance(recording, key, corpus.name, part, text, positive, group))
    _require_enough(utterances, recipe, scored)
    return utterances, split


def _read_corpus(corpus: Corpus, recipe: Recipe) -> list[Recording]:
    column, values = recipe.condition.column, (recipe.condition.positive, recipe.condition.negative)
    if "condition" not in corpus.tasks:
        return read_manifest(corpus.manifest, ("speaker", "text"))
    recordings = read_manifest(corpus.manifest, ("speaker", column))
    seen: dict[str, str] = {}
    for recording in recordings:
        if (value := getattr(recording, column)) not in values:
            raise PrivsdkError(
                f"{corpus.manifest}: {column} is {value!r} for {recording.group}; "
                f"use {values[0]!r} or {values[1]!r}, or change [condition] in the recipe"
            )
        if seen.setdefault(recording.group, value) != value:
            raise PrivsdkError(f"{corpus.manifest}: {recording.group} has two values of {column}; keep one")
    return recordings


def _make_parts(recipe: Recipe, manifests: list[tuple[Corpus, list[Recording]]]) -> Split:
    given = read_split(recipe.split) if recipe.split else {}
    fixed: Split = {}
    for corpus, recordings in manifests:
        for recording in recordings:
            if corpus.part and fixed.setdefault(recording.group, corpus.part) != corpus.part:
                raise PrivsdkError(f"{corpus.manifest}: {recording.group} is in two parts; remove one")
    shares = _SHARES_BESIDE_A_TEST_CORPUS if "test" in fixed.values() else HOLD_OUT_SHARES
    split = dict(fixed)
    for _, recordings in manifests:
        free = [recording for recording in recordings if recording.group not in split]
        if recipe.split:
            require_parts(given, free, recipe.split)
            split |= _without_folds(given, free)
        else:
            split |= make_split(free, shares, recipe.seed)
    return split


def _without_folds(split: Split, recordings: list[Recording]) -> Split:
    """One model is trained, not five. Matched speakers are the only fair test, so all are kept for it."""
    matched = {recording.group for recording in recordings if recording.matched}
    if len(matched) == len({recording.group for recording in recordings}):
        matched = set()
    parts = {}
    for recording in recordings:
        part = split[recording.group]
        if part.startswith("fold"):
            is_test = recording.group in matched if matched else part in ("fold4", "fold5")
            part = "test" if is_test else "validation" if part == "fold1" else "train"
        parts[recording.group] = part
    return parts


def _require_enough(utterances: list[Utterance], recipe: Recipe, scored: str) -> None:
    for part in ("train", scored):
        inside = [utterance for utterance in utterances if utterance.part == part]
        if not any(utterance.text for utterance in inside):
            raise PrivsdkError(f"no {part} speaker has a transcript; add text to a corpus for `words`")
        for positive, value in ((True, recipe.condition.positive), (False, recipe.condition.negative)):
            if len({utterance.speaker for utterance in inside if utterance.positive is positive}) < 2:
                raise PrivsdkError(f"fewer than two {part} speakers are {value!r}; add speakers")


def _digest(path: Path) -> str:
    with reading(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
