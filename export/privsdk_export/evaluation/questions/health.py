"""Is it still useful, and does it stay so on a real phone?"""

from itertools import compress

import numpy as np

from privsdk_export.data.corpora import Clip, speakers_of
from privsdk_export.evaluation.bootstrap import (
    area_under_curve,
    balanced_accuracy,
    deviation,
    divide,
    mean,
    speaker_weights,
)
from privsdk_export.evaluation.conditions import DEGRADATIONS
from privsdk_export.evaluation.dataset import Data, NotMeasured
from privsdk_export.evaluation.features import Features
from privsdk_export.evaluation.questions.findings import Findings, measured
from privsdk_export.evaluation.questions.scoring import is_ill, out_of_fold_scores, scores_of_pauses
from privsdk_export.evaluation.result import Measurement

_NO_LATE_SESSIONS = "It needs numbered sessions and late_sessions_from."
_ALL_TUNED = "Every scored row is in a tuning fold."
_UNMATCHED = "These rows are not matched for age and sex, which may confound the label."


def first_task(features: Features) -> Findings:
    data = features.data
    clips = data.scored("clinical")
    scores, ill = out_of_fold_scores(features, "clinical", own_head=False), is_ill(data, clips)
    weights, note = speaker_weights(speakers_of(clips)), _note(features, clips)
    yield measured("health_auc", health_auc(data, clips, scores), clips, note=note)
    accuracy = np.mean([balanced_accuracy(ill, seed > 0.5, weights) for seed in scores], axis=0)
    yield measured("health_balanced_accuracy", accuracy, clips, note=note)
    by_duration = health_auc(data, clips, np.array([[data.seconds(clip) for clip in clips]]))
    yield measured("health_auc_duration", by_duration if by_duration[0] >= 0.5 else 1 - by_duration, clips)
    yield measured("health_auc_pauses", health_auc(data, clips, scores_of_pauses(data, clips)[None]), clips)

    def among(name: str, scores: np.ndarray, chosen: list[bool], note: str, otherwise: str) -> Measurement:
        if not (some := list(compress(clips, chosen))):
            return Measurement(name=name, note=otherwise)
        return measured(name, health_auc(data, some, scores[:, chosen]), some, note=note.strip())

    corpus = data.plan.corpora[clips[0].corpus]
    first, sessions = corpus.late_sessions_from, [clip.recording.session or "" for clip in clips]
    late = [first is not None and session.isdecimal() and int(session) >= first for session in sessions]
    yield among("health_auc_late", scores, late, f"From session {first} on. {note}", _NO_LATE_SESSIONS)
    untuned = [clip.part not in corpus.tuning_folds for clip in clips]
    yield among("health_auc_untuned", scores, untuned, note, _ALL_TUNED)
    own = out_of_fold_scores(features, "clinical", own_head=True)
    yield measured("health_auc_own_head", health_auc(data, clips, own), clips, note=note)
    yield among("health_auc_own_head_untuned", own, untuned, note, _ALL_TUNED)


def second_task(features: Features) -> Findings:
    clips = features.data.scored("second_clinical")
    for name, own_head in (("second_health_auc", False), ("second_health_auc_own_head", True)):
        scores = out_of_fold_scores(features, "second_clinical", own_head)
        yield measured(name, health_auc(features.data, clips, scores), clips, note=_note(features, clips))


def on_a_phone(features: Features) -> Findings:
    data = features.data
    clips = data.scored("clinical")
    weights, note = speaker_weights(speakers_of(clips)), features.provenance(clips)
    for suffix, own_head in (("", False), ("_own_head", True)):
        clean = out_of_fold_scores(features, "clinical", own_head)
        for condition in DEGRADATIONS:
            loss, shift = (f"{measure}_{condition}{suffix}" for measure in ("auc_loss", "shift"))
            try:
                scores = out_of_fold_scores(features, "clinical", own_head, condition)
            except NotMeasured as reason:
                yield from (Measurement(name=name, note=str(reason)) for name in (loss, shift))
                continue
            yield measured(
                loss, health_auc(data, clips, clean) - health_auc(data, clips, scores), clips, note=note
            )
            shifts = [
                divide(np.sqrt(mean((after - before) ** 2, weights)), deviation(before, weights))
                for before, after in zip(clean, scores, strict=True)
            ]
            yield measured(shift, np.mean(shifts, axis=0), clips, note=note)


def health_auc(data: Data, clips: list[Clip], scores: np.ndarray) -> np.ndarray:
    ill, weights = is_ill(data, clips), speaker_weights(speakers_of(clips))
    return np.mean([area_under_curve(ill, seed, weights) for seed in scores], axis=0)


def _note(features: Features, clips: list[Clip]) -> str:
    return f"{features.provenance(clips)} {'' if clips[0].recording.matched else _UNMATCHED}".strip()
