"""The audit's fresh classifier and attackers, asked only what the comparison's table needs."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from sklearn.metrics import balanced_accuracy_score

from privsdk_export.compare.attack_setup import AttackSetup
from privsdk_export.compare.statistics import Figure, empirical_epsilon, over_folds
from privsdk_export.data.split import FOLDS
from privsdk_export.evaluation.attackers.linkage import Linker
from privsdk_export.evaluation.dataset import Data, NotMeasured
from privsdk_export.evaluation.features import Features
from privsdk_export.evaluation.questions import digits, health, speakers, words
from privsdk_export.evaluation.questions.findings import Findings, answer, measured
from privsdk_export.evaluation.questions.scoring import is_ill, out_of_fold_scores
from privsdk_export.evaluation.result import Measurement

Describe = Callable[[Data], Features]
Answers = dict[str, dict[str, Any]]
"""For each figure, the fields of a `Figure`, or a `note` on why there are none."""

_REFERENCES = 10


def attack(setup: AttackSetup, describe: Describe) -> Answers:
    features = describe(setup.data)
    return (
        _ask(health.first_task(features), "health_auc")
        | _try("health_balanced_accuracy", lambda: _accuracy_by_fold(features, own_head=False))
        | _try("own_balanced_accuracy", lambda: _accuracy_by_fold(features, own_head=True))
        | _ask(_in_noise(features), "health_auc_in_noise")
        | _ask(speakers.among_unseen_speakers(features), "speaker_eer_1", "speaker_eer_10")
        | _try("empirical_epsilon", lambda: _epsilon(features))
        | _ask(digits.read_digits(features), "digits")
    )


def transcribe(setup: AttackSetup, describe: Describe) -> Answers:
    return _ask(words.transcribe(describe(setup.data)), "word_error_rate")


def _ask(findings: Findings, *names: str) -> Answers:
    """Follow one of the audit's questions until it has given `names`."""
    found = (each for each in answer(findings, names, only_owed=True) if isinstance(each, Measurement))
    return {each.name: _answer(each) for each in found if each.name in names}


def _answer(measurement: Measurement) -> dict[str, Any]:
    if not measurement.estimate or not measurement.estimate.interval:
        return {"note": measurement.note or "Too few speakers are scored for an interval."}
    figure = Figure(measurement.estimate.value, *measurement.estimate.interval)
    return asdict(figure) | {"length_alone": measurement.length_alone}


def _try(name: str, measure: Callable[[], Figure]) -> Answers:
    try:
        return {name: asdict(measure())}
    except NotMeasured as cause:
        return {name: {"note": str(cause)}}


def _accuracy_by_fold(features: Features, own_head: bool) -> Figure:
    clips = features.data.scored("clinical")
    ill, parts = is_ill(features.data, clips), np.array([clip.part for clip in clips])
    if any(len(set(ill[parts == fold])) < 2 for fold in FOLDS):
        raise NotMeasured("A fold lacks scored patients or controls.")
    seeds = out_of_fold_scores(features, "clinical", own_head) > 0.5
    by_fold = [
        [balanced_accuracy_score(ill[parts == fold], flagged[parts == fold]) for fold in FOLDS]
        for flagged in seeds
    ]
    return over_folds(np.mean(by_fold, axis=0).tolist())


def _in_noise(features: Features) -> Iterator[Measurement]:
    clips = features.data.scored("clinical")
    scores = out_of_fold_scores(features, "clinical", False, "noise")
    yield measured("health_auc_in_noise", health.health_auc(features.data, clips, scores), clips)


def _epsilon(features: Features) -> Figure:
    """Link one sentence's mean. Validation speakers choose among the attackers, and so teach none."""
    evidence = features.unseen_speakers
    validation = np.array([clip.part == "validation" for clip in evidence.clips])
    people = replace(
        evidence.people, scored=evidence.people.scored | validation, seen=np.zeros_like(validation)
    )
    if len(set(people.speaker[~people.scored])) < 2:
        raise NotMeasured("It needs training speakers beside the validation and test speakers.")
    linker = Linker({"means": evidence.views["means"]}, people, evidence.counts)
    sides = [linker.trials(among, _REFERENCES, 1, draws=1) for among in (validation, evidence.people.scored)]
    if not all(sides):
        raise NotMeasured(f"It needs validation and test speakers with over {_REFERENCES} sentences each.")
    known, scored = (
        [(side[name].scores, side[name].enrolled == side[name].probed) for name in sorted(side)]
        for side in sides
    )
    return empirical_epsilon(known, scored)
