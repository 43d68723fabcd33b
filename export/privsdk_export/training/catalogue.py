"""Which recordings a recipe names and what each run may do with them. No audio is decoded here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from privsdk._core import PrivsdkError
from privsdk._tables import Recording, is_missing
from privsdk_export.data.corpora import Clip, Corpora, check_labels
from privsdk_export.data.split import (
    FOLD_SHARES,
    FOLDS,
    HOLD_OUT_SHARES,
    Split,
)
from privsdk_export.settings.recipe import Corpus, Health, Recipe, Task

_COLUMNS: dict[Task, list[str]] = {
    "health": ["speaker"],
    "ordinary": ["speaker"],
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
    targets: tuple[float, ...] = ()
    """Its ratings as shares of their scale, with NaN for those that it lacks. Empty for a plain label."""

    @property
    def target(self) -> float:
        return self.targets[0] if self.targets else float(self.positive)


def make_entry(corpus: Corpus, recording: Recording, part: str, health: Health) -> Entry:
    if not (rating := health.rating):
        return Entry(corpus.name, recording, part, corpus, recording.label == health.positive.lower())
    ordinary = rating.lowest if rating.ordinary is None else rating.ordinary
    ratings = recording.ratings or (ordinary, *[None] * len(rating.also))
    targets = tuple(math.nan if one is None else rating.share(one) for one in ratings)
    return Entry(
        corpus.name, recording, part, corpus, targets[0] >= rating.share(rating.positive_from), targets
    )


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
    split = corpora.split
    entries = [
        make_entry(corpus, recording, split[recording.group], recipe.health)
        for corpus, recordings in manifests
        for recording in recordings
    ]
    require_enough_speakers(entries, recipe)
    return entries, split


def _read_corpus(corpora: Corpora, corpus: Corpus, recipe: Recipe) -> list[Recording]:
    """Rows of a health corpus that have no label or rating are left out."""
    columns = list(dict.fromkeys(column for task in corpus.tasks for column in _COLUMNS[task]))
    health = recipe.health
    if "health" not in corpus.tasks:
        return corpora.read(corpus.manifest, columns)
    if rating := health.rating:
        rated = [
            one
            for one in corpora.read(corpus.manifest, columns, health.columns)
            if one.ratings[0] is not None
        ]
        given = (value for one in rated for value in one.ratings if value is not None)
        if astray := [value for value in given if not rating.lowest <= value <= rating.highest]:
            raise PrivsdkError(
                f"{corpus.manifest}: the rating {astray[0]:g} is not between {rating.lowest:g} and "
                f"{rating.highest:g}; correct it, or the scale in health.rating"
            )
        return rated
    labels = (health.positive.lower(), health.negative.lower())
    recordings = corpora.read(corpus.manifest, [*columns, "label"])
    labelled = [one for one in recordings if one.label in labels or not is_missing(one.label or "")]
    check_labels(corpus.manifest, labelled, "label", labels, "health")
    return labelled


def require_enough_speakers(entries: Sequence[Entry], recipe: Recipe) -> None:
    """Refuse data with which some run could not train and validate each head."""
    for run in plan_runs(recipe):
        for role in ROLES:
            if role == "test" and run.held_out is None:
                continue
            chosen = [entry for entry in entries if run.role(entry) == role]
            if role == "test":
                chosen = [entry for entry in chosen if entry.part == run.held_out]
            if lack := _lack(chosen, recipe, health_only=role == "test"):
                raise PrivsdkError(
                    f"{recipe.split or recipe.corpora[0].manifest}: the {role} speakers of the {run.name} "
                    f"run lack {lack}; add speakers with audible speech, or change the split"
                )


def _lack(entries: Sequence[Entry], recipe: Recipe, health_only: bool) -> str | None:
    if len({entry.positive for entry in entries if "health" in entry.settings.tasks}) < 2:
        return (
            "ratings on both sides of positive_from"
            if recipe.health.rating
            else "one of the two health labels"
        )
    if health_only:
        return None
    if len({entry.recording.speaker for entry in entries if "speaker" in entry.settings.tasks}) < 2:
        return "two speakers for the speaker task"
    is_transcribed = any("words" in entry.settings.tasks for entry in entries)
    return "a transcript" if recipe.has_task("words") and not is_transcribed else None
