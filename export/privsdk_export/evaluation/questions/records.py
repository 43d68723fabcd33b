"""What does each level of record buy? Link one record of ten sentences to another."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from privsdk._protocol import Level, RecordMaker, coarse_count, coefficients, thin
from privsdk_export.data.corpora import Clip, by_speaker, count_speakers
from privsdk_export.evaluation.attackers.linkage import LENGTH, Linker
from privsdk_export.evaluation.attackers.pooling import pool
from privsdk_export.evaluation.attackers.whitening import standardise, whiten
from privsdk_export.evaluation.dataset import NotMeasured
from privsdk_export.evaluation.features import FEWEST_SPEAKERS, Features
from privsdk_export.evaluation.questions.findings import Findings
from privsdk_export.evaluation.questions.linking import ENROLMENT, over_corpora, rates, with_enough
from privsdk_export.evaluation.questions.speakers import sentence_linker
from privsdk_export.evaluation.verification import Trials, equal_error_rate, join

# For features without a card, as in the bundled models.
_MIN_WINDOWS = 5


@dataclass(frozen=True)
class _Session:
    clips: list[Clip]
    draw: int
    scored: bool

    @property
    def person(self) -> str:
        """Draws overlap, so they would teach too little variation if they counted as one person."""
        return self.clips[0].speaker + ("" if self.scored else f" {self.draw}")


def at_each_level(features: Features) -> Findings:
    data = features.data
    if features.source.hop_seconds is None:
        raise NotMeasured("A record is made of windows, and these features have none.")
    scored = with_enough(data.scored("speakers"), 2 * ENROLMENT)
    corpora = {name: [clip for clip in scored if clip.corpus == name] for name in data.plan.corpora}
    corpora = {name: own for name, own in corpora.items() if count_speakers(own) >= FEWEST_SPEAKERS}
    if not corpora:
        raise NotMeasured(f"It needs {FEWEST_SPEAKERS} scored speakers with {2 * ENROLMENT} sentences each.")
    scored = list(chain(*corpora.values()))
    others = with_enough([clip for clip in data.having("speakers") if not data.is_held_out(clip)], 2)
    sessions = [*_sessions(others, data.budget.draws, False), *_sessions(scored, data.budget.draws, True)]

    for level in ("ordered", "unordered", "pooled"):
        name = f"record_eer_{level}"
        found = (
            _by_sentence(features, corpora) if level == "ordered" else _by_record(features, sessions, level)
        )
        attacks = {
            corpus: rates(name, equal_error_rate, found[corpus]) for corpus in corpora if found[corpus]
        }
        if attacks:
            yield over_corpora(name, attacks, corpora, ENROLMENT * data.speech_seconds(scored))


def _by_sentence(features: Features, corpora: dict[str, list[Clip]]) -> dict[str, dict[str, Trials]]:
    """An ordered record shows where each sentence starts, so it hides nothing that feature files show."""
    names = np.array([clip.corpus for clip in features.unseen_speakers.clips])
    linker, draws = sentence_linker(features), features.data.budget.draws
    return {corpus: linker.trials(names == corpus, ENROLMENT, ENROLMENT, draws) for corpus in corpora}


def _by_record(
    features: Features, sessions: Sequence[_Session], level: Level
) -> dict[str, dict[str, Trials]]:
    firsts = [session.clips[0] for session in sessions]
    persons, scored = zip(*((session.person, session.scored) for session in sessions), strict=True)
    people = features.people(firsts, persons, np.array(scored))
    if people.scored.all():
        raise NotMeasured("It needs other speakers, with two sentences each, to learn from.")
    random = np.random.default_rng(0)
    rows, lengths = zip(*(_release(features, session, level, random) for session in sessions), strict=True)
    views = pool(whiten(rows, ~people.scored), ~people.scored)
    views[LENGTH] = standardise(np.log1p(lengths)[:, None], ~people.scored)
    linker = Linker(views, people, np.ones(len(sessions)))
    found: dict[str, dict[str, list[Trials]]] = defaultdict(lambda: defaultdict(list))
    places = [(clip.corpus, session.draw) for clip, session in zip(firsts, sessions, strict=True)]
    for place in dict.fromkeys(places):
        for attacker, trials in linker.trials(np.array([one == place for one in places]), 1, 1, 1).items():
            found[place[0]][attacker].append(trials)
    return {
        corpus: {attacker: join(parts) for attacker, parts in found[corpus].items()}
        for corpus, _ in set(places)
    }


def _sessions(clips: Sequence[Clip], draws: int, scored: bool) -> Iterator[_Session]:
    """Yield two sessions that share no sentence, for each speaker and draw."""
    random = np.random.default_rng(0)
    for own in by_speaker(clips):
        for draw in range(draws):
            for half in np.array_split(random.permutation(len(own))[: 2 * ENROLMENT], 2):
                yield _Session([own[index] for index in half], draw, scored)


def _release(
    features: Features, session: _Session, level: Level, random: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Return a record's rows and its length. A model's are read back from a real record."""
    vectors = np.concatenate([features.of(clip).vectors for clip in session.clips])
    if model := features.source.model:
        (record,) = RecordMaker(model.card, rng=random).from_vectors(level, vectors, np.empty(0))
        return coefficients(record, model.card).astype(np.float32), record.speech_seconds or 0
    if not (count := coarse_count(len(vectors), _MIN_WINDOWS)):
        return vectors[:0], 0
    return vectors.mean(axis=0)[None] if level == "pooled" else thin(vectors, count, random.random()), count
