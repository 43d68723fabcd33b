"""The audit's fresh classifier and attackers, asked only what the comparison's table needs."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from sklearn.metrics import balanced_accuracy_score

from privsdk_export.compare.attack_setup import AttackSetup, health_role
from privsdk_export.compare.statistics import empirical_epsilon
from privsdk_export.data.split import FOLDS
from privsdk_export.evaluation.attackers.linkage import Linker
from privsdk_export.evaluation.conditions import CLEAN
from privsdk_export.evaluation.dataset import Data, NotMeasured
from privsdk_export.evaluation.features import Features
from privsdk_export.evaluation.questions import digits, health, severity, speakers, words
from privsdk_export.evaluation.questions.findings import Findings, answer, measured
from privsdk_export.evaluation.questions.scoring import is_ill, out_of_fold_scores
from privsdk_export.evaluation.result import Measurement

Describe = Callable[[Data], Features]
Answers = dict[str, dict[str, Any] | list[float]]
"""By the comparison's names: the fields of a `Measurement`, or a figure's value in each fold."""

CONFOUNDS = ("severity_age", "severity_site", "severity_pauses")
"""How well ratings follow what is not the voice. They are the same for every method."""

_OF_RATINGS = ("severity", "severity_within_sites", *CONFOUNDS)
_REFERENCES = 10


def attack(setup: AttackSetup, describe: Describe) -> Answers:
    features = describe(setup.data)
    answers = (
        _ask(_health_auc(features), fresh_auc="health_auc")
        | _ask(_health_auc(features, untuned=True), fresh_auc_untuned="health_auc")
        | _ask(_health_auc(features, "noise"), fresh_auc_in_noise="health_auc")
        | _ask(
            speakers.among_unseen_speakers(features),
            fresh_eer_1="speaker_eer_1",
            fresh_eer_10="speaker_eer_10",
        )
        | _ask(_epsilon(features), fresh_empirical_epsilon="empirical_epsilon")
        | _ask(digits.read_digits(features), fresh_digits="digits")
    )
    if health_role(setup.data) == "rated":
        answers |= _ask(severity.against_ratings(features), **{name: name for name in _OF_RATINGS})
        answers |= _ask(severity.on_ordinary_speakers(features), flagged_phones="flagged_phones")
    for name, own_head in (("balanced_accuracy", True), ("fresh_balanced_accuracy", False)):
        try:
            answers[name] = _accuracy_by_fold(features, own_head)
        except NotMeasured as cause:
            answers[name] = {"name": name, "note": str(cause)}
    return answers


def transcribe(setup: AttackSetup, describe: Describe) -> Answers:
    return _ask(words.transcribe(describe(setup.data)), fresh_word_error_rate="word_error_rate")


def _ask(findings: Findings, **names: str) -> Answers:
    """Follow one of the audit's questions until it has given the figures that it knows by `names`."""
    answered = answer(findings, list(names.values()), only_owed=True)
    found = {each.name: each for each in answered if isinstance(each, Measurement)}
    return {ours: found[theirs].model_dump() for ours, theirs in names.items()}


def _accuracy_by_fold(features: Features, own_head: bool) -> list[float]:
    clips = features.data.scored(role := health_role(features.data))
    ill, parts = is_ill(features.data, clips), np.array([clip.part for clip in clips])
    if any(len(set(ill[parts == fold])) < 2 for fold in FOLDS):
        raise NotMeasured("A fold lacks scored patients or controls.")
    seeds = out_of_fold_scores(features, role, own_head) > 0.5
    by_fold = [
        [balanced_accuracy_score(ill[parts == fold], flagged[parts == fold]) for fold in FOLDS]
        for flagged in seeds
    ]
    return np.mean(by_fold, axis=0).tolist()


def _health_auc(features: Features, condition: str = CLEAN, *, untuned: bool = False) -> Findings:
    data = features.data
    clips = data.scored(role := health_role(data))
    tuned = data.plan.corpora[clips[0].corpus].tuning_folds
    chosen = [not (untuned and clip.part in tuned) for clip in clips]
    if not (some := list(compress(clips, chosen))):
        raise NotMeasured("Every scored row is in a tuning fold.")
    scores = out_of_fold_scores(features, role, False, condition)[:, chosen]
    yield measured("health_auc", health.health_auc(data, some, scores), some)


def _epsilon(features: Features) -> Findings:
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
    yield Measurement(name="empirical_epsilon", estimate=empirical_epsilon(known, scored))
