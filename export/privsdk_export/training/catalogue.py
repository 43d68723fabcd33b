"""Which recordings a recipe names and what each run may do with them. No audio is decoded here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from privsdk._core import PrivsdkError, Recording
from privsdk_export.data.corpora import Clip, Corpora
from privsdk_export.data.split import (
    FOLD_SHARES,
    FOLDS,
    HOLD_OUT_SHARES,
    Split,
)
from privsdk_export.settings.recipe import Corpus, Recipe, Task

_COLUMNS: dict[Task, list[str]] = {
    "health": ["speaker", "label"],
    "speaker": ["speaker"],
    "words": ["speaker", "text"],
    "noise": [],
}

Role = Literal["train", "validation", "test"]
ROLES: tuple[Role, ...] = ("train", "validation", "test")


@dataclass(frozen=True, eq=False)
class Entry(Clip):
    settings: Corpus
    positive: bool
    """Whether the recording's label is the condition."""


@dataclass(frozen=True)
class Run:
    """One model to train: the final one, or one that never sees the fold `held_out`."""

    seed: int
    held_out: str | None = None

    @property
    def name(self) -> str:
        return "final" if self.held_out is None else f"seed{self.seed}-{self.held_out}"

    def role(self, entry: Entry) -> Role:
        """The fold after the held-out one is for early stopping."""
        validation = FOLDS[(FOLDS.index(self.held_out or FOLDS[-1]) + 1) % len(FOLDS)]
        if entry.part in ("test", self.held_out):
            return "test"
        return "validation" if entry.part in ("validation", validation) else "train"


def plan_runs(recipe: Recipe) -> list[Run]:
    return [Run(recipe.seed), *(Run(seed, fold) for seed in recipe.fold_seeds for fold in FOLDS)]


def read_catalogue(recipe: Recipe) -> tuple[list[Entry], Split]:
    """Read and check every manifest and the split, so that a fault shows before training starts."""
    corpora = Corpora(recipe.split, recipe.seed)
    manifests = [(corpus, _read_corpus(corpora, corpus, recipe)) for corpus in recipe.corpora]
    # Health corpora choose first, as a speaker who is in two corpora has one part.
    for corpus, recordings in sorted(manifests, key=lambda pair: "health" not in pair[0].tasks):
        corpora.place(
            recordings, FOLD_SHARES if recipe.fold_seeds and "health" in corpus.tasks else HOLD_OUT_SHARES
        )
    split, positive = corpora.split, recipe.health.positive.lower()
    entries = [
        Entry(corpus.name, recording, split[recording.group], corpus, recording.label == positive)
        for corpus, recordings in manifests
        for recording in recordings
    ]
    require_enough_speakers(entries, recipe)
    return entries, split


def _read_corpus(corpora: Corpora, corpus: Corpus, recipe: Recipe) -> list[Recording]:
    columns = dict.fromkeys(column for task in corpus.tasks for column in _COLUMNS[task])
    recordings = corpora.read(corpus.manifest, list(columns))
    labels = (recipe.health.positive.lower(), recipe.health.negative.lower())
    others = [recording.label for recording in recordings if recording.label not in labels]
    if "health" in corpus.tasks and others:
        raise PrivsdkError(
            f"{corpus.manifest}: the label {others[0]!r} is neither {labels[0]!r} nor {labels[1]!r}; "
            "correct it, or set health.positive and health.negative in the recipe"
        )
    return recordings


def require_enough_speakers(entries: Sequence[Entry], recipe: Recipe) -> None:
    """Refuse data with which some run could not train and validate all three heads."""
    for run in plan_runs(recipe):
        for role in ROLES:
            if role == "test" and run.held_out is None:
                continue
            chosen = [entry for entry in entries if run.role(entry) == role]
            if role == "test":
                chosen = [entry for entry in chosen if entry.part == run.held_out]
            if lack := _lack(chosen, health_only=role == "test"):
                raise PrivsdkError(
                    f"{recipe.split or recipe.corpora[0].manifest}: the {role} speakers of the {run.name} "
                    f"run lack {lack}; add speakers with audible speech, or change the split"
                )


def _lack(entries: Sequence[Entry], health_only: bool) -> str | None:
    if len({entry.positive for entry in entries if "health" in entry.settings.tasks}) < 2:
        return "one of the two health labels"
    if health_only:
        return None
    if len({entry.recording.speaker for entry in entries if "speaker" in entry.settings.tasks}) < 2:
        return "two speakers for the speaker task"
    return None if any("words" in entry.settings.tasks for entry in entries) else "a transcript"
