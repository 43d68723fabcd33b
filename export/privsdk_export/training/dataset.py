"""A recipe's recordings as trials pass them around: small to send, and read once by each worker."""

from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

from privsdk_export.data.cache import Checkpoint
from privsdk_export.settings.recipe import Corpus, Recipe
from privsdk_export.training.catalogue import Entry, Run, require_enough_speakers
from privsdk_export.training.trainer import Trainer
from privsdk_export.training.trials import Trial
from privsdk_export.training.utterances import Utterance, features_checkpoint, load_utterances, with_labels


def unreported(*_: object) -> None:
    """Progress is counted in trials."""


@dataclass(frozen=True)
class _CorpusFeatures:
    """One corpus's features. Its entries end with the noise that its augmented copies draw on."""

    checkpoint: Checkpoint
    entries: list[Entry] = field(compare=False)
    recipe: Recipe = field(compare=False)


@dataclass(frozen=True)
class Dataset:
    recipe: Recipe
    start: Checkpoint
    corpora: dict[str, _CorpusFeatures]

    def reading_trials(self) -> list[Trial]:
        return [
            Trial(name, corpus.checkpoint, partial(_count, corpus)) for name, corpus in self.corpora.items()
        ]

    def trainer(self, run: Run, recipe: Recipe | None = None) -> Trainer:
        """Another `recipe` may change the networks, and must keep the corpora and the front end."""
        utterances = [utterance for corpus in self.corpora.values() for utterance in _read(corpus)]
        require_enough_speakers([utterance.entry for utterance in utterances], self.recipe)
        return Trainer(run, utterances, recipe or self.recipe, self.start)


def plan_dataset(recipe: Recipe, entries: list[Entry], cache: Path, module: str) -> Dataset:
    """`module` is the one that trains on it."""
    noise = [entry for entry in entries if "noise" in entry.settings.tasks]

    def features_of(corpus: Corpus) -> _CorpusFeatures:
        rows = [entry for entry in entries if entry.corpus == corpus.name] + noise * bool(
            corpus.altered_copies
        )
        alone = recipe.model_copy(update={"corpora": [corpus]})
        return _CorpusFeatures(features_checkpoint(cache, rows, alone), rows, alone)

    corpora = {corpus.name: features_of(corpus) for corpus in recipe.corpora if "noise" not in corpus.tasks}
    return Dataset(recipe, with_labels(features_checkpoint(cache, entries, recipe), recipe, module), corpora)


@lru_cache(maxsize=16)
def _read(corpus: _CorpusFeatures) -> list[Utterance]:
    utterances = load_utterances(corpus.entries, corpus.recipe, corpus.checkpoint, unreported)
    return [utterance for utterance in utterances if "noise" not in utterance.entry.settings.tasks]


def _count(corpus: _CorpusFeatures) -> dict[str, int]:
    utterances = _read(corpus)
    return {"recordings": len(utterances), "windows": sum(len(one.features) for one in utterances)}
