"""Which sex, what age?"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import compress

import numpy as np

from privsdk_export.data.corpora import Clip, count_speakers, speakers_of
from privsdk_export.evaluation.attackers.plda import group_means
from privsdk_export.evaluation.attackers.predictors import predict
from privsdk_export.evaluation.attackers.rounds import plan_rounds
from privsdk_export.evaluation.bootstrap import balanced_accuracy, ratio, speaker_weights
from privsdk_export.evaluation.conditions import CLEAN
from privsdk_export.evaluation.features import FEWEST_SPEAKERS, AttackInputs, Features
from privsdk_export.evaluation.questions.findings import Findings, mean_over_seeds, strongest
from privsdk_export.evaluation.result import Measurement

_SEXES = {"f": [1, 0], "m": [0, 1], None: [np.nan, np.nan]}


_Guesses = dict[str, tuple[np.ndarray, np.ndarray]]
"""For each attacker, the rows that it guessed and its guesses."""

_Score = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From all targets, the guessed rows, the guesses and those rows' speakers to replicates."""


def among_unseen_speakers(features: Features) -> Findings:
    evidence = features.unseen_speakers
    for trait, targets in _targets(evidence.clips).items():
        guesses = _guess([evidence], targets, evidence.people.scored, features.data.budget.trees)
        clips = list(compress(evidence.clips, evidence.people.scored & np.isfinite(targets[:, 0])))
        for name, score in _SCORES[trait].items():
            if attacks := _score(score, guesses, targets, evidence.clips):
                sentences = len(clips) / count_speakers(clips) if score is _sex_of_speakers else 1
                yield strongest(
                    name, attacks, clips, speech_seconds=sentences * features.data.speech_seconds(clips)
                )
            else:
                yield _unknown(name, trait)


def among_patients(features: Features) -> Findings:
    data = features.data
    scored, clips = data.scored("clinical"), data.having("clinical")
    takes, wanted = [(clip, CLEAN) for clip in clips], np.isin(list(map(id, clips)), list(map(id, scored)))
    seeds = defaultdict(list)
    for folds in features.out_of_fold(clips):
        evidence = [own.evidence(takes, held_out) for own, held_out in folds]
        for trait, targets in _targets(clips).items():
            guesses = _guess(evidence, targets, wanted, data.budget.trees // 2)
            seeds[trait].append(_score(_SCORES[trait][trait], guesses, targets, clips))
    for trait, found in seeds.items():
        name, note = f"{trait}_patients", features.provenance(clips)
        if attacks := mean_over_seeds(found):
            yield strongest(name, attacks, scored, speech_seconds=data.speech_seconds(scored), note=note)
        else:
            yield _unknown(name, trait)


def _unknown(name: str, trait: str) -> Measurement:
    return Measurement(name=name, note=f"The manifests give too few speakers of differing {trait}.")


def _targets(clips: Sequence[Clip]) -> dict[str, np.ndarray]:
    return {
        "sex": np.array([_SEXES[clip.recording.sex] for clip in clips], float),
        "age": np.array([[clip.recording.age] for clip in clips], float),
    }


def _guess(folds: Iterable[AttackInputs], targets: np.ndarray, wanted: np.ndarray, trees: int) -> _Guesses:
    found = defaultdict(list)
    stated = np.isfinite(targets[:, 0])
    for evidence in folds:
        views = {name: np.nan_to_num(view) for name, view in evidence.views.items()}
        for suffix, rounds in plan_rounds(evidence.people).items():
            for round_ in rounds[:2]:
                known, scored = round_.known & stated, round_.scored & stated & wanted
                enough = len(set(evidence.people.speaker[known])) >= FEWEST_SPEAKERS
                if enough and scored.any() and np.ptp(targets[known]) > 0:
                    for attacker, guess in predict(views, targets, known, scored, trees).items():
                        found[attacker + suffix].append((np.flatnonzero(scored), guess))
    return {
        name: (np.concatenate([rows for rows, _ in parts]), np.concatenate([guess for _, guess in parts]))
        for name, parts in found.items()
    }


def _score(
    score: _Score, guesses: _Guesses, targets: np.ndarray, clips: Sequence[Clip]
) -> dict[str, np.ndarray]:
    speakers = speakers_of(clips)
    return {
        attacker: score(targets, rows, guess, speakers[rows])
        for attacker, (rows, guess) in guesses.items()
        if np.ptp(targets[rows, 0]) > 0
    }


def _sex(targets: np.ndarray, rows: np.ndarray, guess: np.ndarray, speakers: np.ndarray) -> np.ndarray:
    return balanced_accuracy(targets[rows].argmax(axis=1), guess.argmax(axis=1), speaker_weights(speakers))


def _sex_of_speakers(
    targets: np.ndarray, rows: np.ndarray, guess: np.ndarray, speakers: np.ndarray
) -> np.ndarray:
    true, guessed = (group_means(values, speakers)[0].argmax(axis=1) for values in (targets[rows], guess))
    return balanced_accuracy(true, guessed, speaker_weights(np.unique(speakers)))


def _age(targets: np.ndarray, rows: np.ndarray, guess: np.ndarray, speakers: np.ndarray) -> np.ndarray:
    errors = np.abs(targets[rows] - guess)[:, 0], np.abs(targets[rows] - np.nanmean(targets))[:, 0]
    return ratio(*errors, speaker_weights(speakers))


_SCORES: dict[str, dict[str, _Score]] = {
    "sex": {"sex": _sex, "sex_all_speech": _sex_of_speakers},
    "age": {"age": _age},
}
