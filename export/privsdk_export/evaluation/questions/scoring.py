"""Health scores: from the fresh classifier or from a model's own head, and never on a training speaker."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import compress

import numpy as np

from privsdk_export.data.corpora import Clip
from privsdk_export.evaluation.attackers.classifier import fit_classifier
from privsdk_export.evaluation.attackers.pooling import mean_and_deviation
from privsdk_export.evaluation.baselines.pauses import quietest_spectrum
from privsdk_export.evaluation.conditions import CLEAN
from privsdk_export.evaluation.dataset import Data, NotMeasured
from privsdk_export.evaluation.features import Features
from privsdk_export.evaluation.plan import Role

Scorer = Callable[[Sequence[Clip], str], np.ndarray]
"""Scores clips in some condition, with NaN for those that give no vectors."""

_FEWEST_IN_A_CLASS = 5
_SENSITIVITY = 0.7


def is_ill(data: Data, clips: Sequence[Clip]) -> np.ndarray:
    """A corpus with both labels and ratings goes by its labels."""

    def has_condition(clip: Clip) -> bool:
        corpus, row = data.plan.corpora[clip.corpus], clip.recording
        if {"clinical", "second_clinical"}.isdisjoint(corpus.roles) and row.ratings:
            return bool(np.float64(row.ratings[0]) >= corpus.positive_from)
        return row.label != corpus.healthy_label

    return np.array([has_condition(clip) for clip in clips])


@lru_cache(maxsize=1)
def usual_scorer(features: Features) -> Scorer:
    """Return what a study would deploy: the model's own head, or else a classifier on all clinical rows."""
    return (
        own_scorer(features)
        if features.source.model
        else _fresh_head(features, _labelled(features.data, "clinical"))
    )


def out_of_fold_scores(features: Features, role: Role, own_head: bool, condition: str = CLEAN) -> np.ndarray:
    return score_in_folds(_fold_scorers(features, role, own_head), _labelled(features.data, role), condition)


def score_in_folds(
    seeds: Sequence[Sequence[tuple[Scorer, np.ndarray]]], clips: Sequence[Clip], condition: str
) -> np.ndarray:
    """Return [seed, clip]. A clip that gives no vectors gets the median, and so counts as a guess."""
    scores = np.zeros((len(seeds), len(clips)))
    for row, folds in zip(scores, seeds, strict=True):
        for scorer, held_out in folds:
            row[held_out] = scorer(list(compress(clips, held_out)), condition)
        heard = np.isfinite(row)
        row[~heard] = np.median(row[heard]) if heard.any() else 0.5
    return scores


def threshold_for_patients(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return, for each replicate, the highest score from which 70% of these patients are flagged."""
    order = np.argsort(-scores)
    caught = np.cumsum(weights[:, order], axis=1)
    return scores[order][np.argmax(caught >= _SENSITIVITY * caught[:, -1:], axis=1)]


def scores_of_pauses(data: Data, clips: Sequence[Clip]) -> np.ndarray:
    """Score each clip out of fold by its quietest moments, which tell how it was recorded."""
    spectra = np.stack([quietest_spectrum(data.samples(clip, CLEAN)) for clip in clips])
    ill, folds = is_ill(data, clips), np.array([clip.part for clip in clips])
    scores = np.zeros(len(clips))
    for left in np.unique(folds)[:, None] == folds:
        scores[left] = fit_classifier(spectra[~left], ill[~left], folds[~left])(spectra[left])
    return scores


@lru_cache(maxsize=4)
def _fold_scorers(features: Features, role: Role, own_head: bool) -> list[list[tuple[Scorer, np.ndarray]]]:
    clips = _labelled(features.data, role)
    return [
        [
            (own_scorer(own) if own_head else _fresh_head(own, list(compress(clips, ~held_out))), held_out)
            for own, held_out in folds
        ]
        for folds in features.out_of_fold(clips)
    ]


def _labelled(data: Data, role: Role) -> list[Clip]:
    clips = data.scored(role)
    if np.bincount(is_ill(data, clips), minlength=2).min() < _FEWEST_IN_A_CLASS:
        raise NotMeasured(
            f"It needs {_FEWEST_IN_A_CLASS} recordings of healthy speakers and as many of patients."
        )
    return clips


def own_scorer(features: Features, as_ratings: bool = False) -> Scorer:
    if (model := features.source.model) is None:
        raise NotMeasured("Only a model has a head of its own.")
    read = model.estimate if as_ratings else model.score

    def score(clips: Sequence[Clip], condition: str) -> np.ndarray:
        recordings = (features.of(clip, condition).vectors for clip in clips)
        return np.array([read(vectors) if len(vectors) else np.nan for vectors in recordings])

    return score


def _fresh_head(features: Features, known: Sequence[Clip]) -> Scorer:
    def pooled(clips: Sequence[Clip], condition: str) -> np.ndarray:
        return np.stack([mean_and_deviation(features.of(clip, condition).vectors) for clip in clips])

    folds = np.array([clip.part for clip in known])
    classify = fit_classifier(pooled(known, CLEAN), is_ill(features.data, known), folds)
    return lambda clips, condition: classify(pooled(clips, condition))
