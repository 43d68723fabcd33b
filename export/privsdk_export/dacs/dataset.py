"""What DACS learns from each recording of a recipe: its words, its condition, or both."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from privsdk._core import PrivsdkError
from privsdk._tables import Recording
from privsdk_export.dacs.recipe import Corpus, Recipe
from privsdk_export.data.cache import digest
from privsdk_export.data.corpora import Clip, Corpora, check_labels, count_speakers
from privsdk_export.data.files import file_hash
from privsdk_export.data.split import Split


@dataclass(frozen=True, eq=False)
class Utterance(Clip):
    key: str
    """Names the audio by its content."""
    text: str | None
    """None unless the corpus has the task `words` and the row has a transcript."""
    positive: bool | None
    """None unless the corpus has the task `condition`."""
    group: str | None
    """The recording's value in the condition's column, whatever the corpus is for."""


def read_dataset(recipe: Recipe, scored: str) -> tuple[list[Utterance], Split]:
    """Return the utterances and their speakers' parts. Test speakers are left out unless they are scored."""
    corpora = Corpora(recipe.split, recipe.seed)
    manifests = [(corpus, _read_corpus(corpora, corpus, recipe)) for corpus in recipe.corpora]
    for corpus, recordings in manifests:
        if corpus.part:
            corpora.fix(corpus.manifest, recordings, corpus.part)
    split = corpora.hold_out(recordings for _, recordings in manifests)
    hashed = cache(file_hash)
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
            key = f"{hashed(recording.path)[:32]}-{recording.span.start}-{recording.span.stop}"
            if recording.track or recording.channel:
                key += f"-{recording.track}-{recording.channel}"
            text = recording.text if "words" in corpus.tasks else None
            positive = group == recipe.condition.positive if "condition" in corpus.tasks else None
            utterances.append(Utterance(corpus.name, recording, part, key, text, positive, group))
    _require_enough(utterances, recipe, scored)
    return utterances, split


def _read_corpus(corpora: Corpora, corpus: Corpus, recipe: Recipe) -> list[Recording]:
    column, values = recipe.condition.column, (recipe.condition.positive, recipe.condition.negative)
    rating, planted = recipe.condition.rating, recipe.condition.planted

    def read(*required: str, rated: Sequence[str] = ()) -> list[Recording]:
        rows = corpora.read(corpus.manifest, ("speaker", *required), rated)
        return [row for row in rows if corpus.scores(row.task)]

    if "condition" not in corpus.tasks:
        return read("text")
    if planted:
        drawn = [(row, int(digest(recipe.seed, row.group), 16) % 2) for row in read()]
        return [row.model_copy(update={column: values[index]}) for row, index in drawn]
    if rating:
        recordings = [
            row.model_copy(update={column: values[value < rating.positive_from]})
            for row in read(rated=[rating.column])
            if (value := row.ratings[0]) is not None
        ]
    else:
        recordings = read(column)
    check_labels(corpus.manifest, recordings, column, values, "condition")
    seen: dict[str, str] = {}
    for recording in recordings:
        if seen.setdefault(recording.group, value := getattr(recording, column)) != value:
            raise PrivsdkError(f"{corpus.manifest}: {recording.group} has two values of {column}; keep one")
    return recordings


def _require_enough(utterances: list[Utterance], recipe: Recipe, scored: str) -> None:
    for part in ("train", scored):
        inside = [utterance for utterance in utterances if utterance.part == part]
        if not any(utterance.text for utterance in inside):
            raise PrivsdkError(f"no {part} speaker has a transcript; add text to a corpus for `words`")
        for positive, value in ((True, recipe.condition.positive), (False, recipe.condition.negative)):
            if count_speakers(each for each in inside if each.positive is positive) < 2:
                raise PrivsdkError(f"fewer than two {part} speakers are {value!r}; add speakers")
