"""A recipe's recordings as trials pass them around: small to send, and read once by each worker."""

from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

from privsdk_export.data.cache import Checkpoint
from privsdk_export.jobs.trials import Trial
from privsdk_export.settings.recipe import Corpus, Recipe
from privsdk_export.training.catalogue import Entry, Run, require_enough_speakers
from privsdk_export.training.trainer import Lesson
from privsdk_export.training.utterances import Utterance, features_checkpoint, load_utterances, with_labels


def unreported(*_: object) -> None:
    """Progress is counted in trials."""


@dataclass(frozen=True)
class _Shelf:
    """One corpus's features. Its entries end with the noise that its altered copies draw on."""

    checkpoint: Checkpoint
    entries: list[Entry] = field(compare=False)
    recipe: Recipe = field(compare=False)


@dataclass(frozen=True)
class Material:
    recipe: Recipe
    start: Checkpoint
    shelves: dict[str, _Shelf]

    def reading_trials(self) -> list[Trial]:
        return [Trial(name, shelf.checkpoint, partial(_count, shelf)) for name, shelf in self.shelves.items()]

    def lesson(self, run: Run, recipe: Recipe | None = None) -> Lesson:
        """Another `recipe` may change the networks, and must keep the corpora and the front end."""
        utterances = [utterance for shelf in self.shelves.values() for utterance in _read(shelf)]
        require_enough_speakers([utterance.entry for utterance in utterances], self.recipe)
        return Lesson(run, utterances, recipe or self.recipe, self.start)


def gather(recipe: Recipe, entries: list[Entry], cache: Path) -> Material:
    noise = [entry for entry in entries if "noise" in entry.corpus.tasks]

    def shelve(corpus: Corpus) -> _Shelf:
        rows = [entry for entry in entries if entry.corpus == corpus] + noise * bool(corpus.altered_copies)
        alone = recipe.model_copy(update={"corpora": [corpus]})
        return _Shelf(features_checkpoint(cache, rows, alone), rows, alone)

    shelves = {corpus.name: shelve(corpus) for corpus in recipe.corpora if "noise" not in corpus.tasks}
    return Material(recipe, with_labels(features_checkpoint(cache, entries, recipe), recipe), shelves)


@lru_cache(maxsize=16)
def _read(shelf: _Shelf) -> list[Utterance]:
    utterances = load_utterances(shelf.entries, shelf.recipe, shelf.checkpoint, unreported)
    return [utterance for utterance in utterances if "noise" not in utterance.entry.corpus.tasks]


def _count(shelf: _Shelf) -> dict[str, int]:
    utterances = _read(shelf)
    return {"recordings": len(utterances), "windows": sum(len(one.features) for one in utterances)}
