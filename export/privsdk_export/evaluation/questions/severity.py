"""Does it hear what clinicians hear? No score is from anything that was fitted to its speaker."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import compress

import numpy as np
from sklearn.linear_model import RidgeCV

from privsdk_export.data.corpora import Clip, speakers_of
from privsdk_export.evaluation.attackers.pooling import mean_and_deviation
from privsdk_export.evaluation.attackers.whitening import fit_scaling
from privsdk_export.evaluation.baselines.pauses import quietest_spectrum
from privsdk_export.evaluation.bootstrap import mean, rank_correlation, speaker_weights
from privsdk_export.evaluation.conditions import CLEAN, ELSEWHERE
from privsdk_export.evaluation.dataset import NotMeasured
from privsdk_export.evaluation.features import Features
from privsdk_export.evaluation.plan import Role
from privsdk_export.evaluation.questions.findings import Findings, measured
from privsdk_export.evaluation.questions.scoring import (
    Scorer,
    is_ill,
    own_scorer,
    score_in_folds,
    threshold_for_patients,
)
from privsdk_export.evaluation.result import Measurement, RatedEstimates

_PENALTIES = np.logspace(-3, 2, 11)
_OUTLIER = 5
_FEWEST_RATED = 20
_ORDINARY: dict[str, tuple[Role, ...]] = {"flagged_readers": ("speakers",), "flagged_phones": ("phones",)}


def against_ratings(features: Features) -> Findings:
    data, model = features.data, features.source.model
    clips = _rated(features)
    ratings, corpus, note = _ratings(clips), data.plan.corpora[clips[0].corpus], features.provenance(clips)
    usual, moved = (_scores(features, model is not None, condition) for condition in (CLEAN, ELSEWHERE))
    untuned = np.array([clip.part not in corpus.tuning_folds for clip in clips])

    def correlation(name: str, scores: np.ndarray | None, among: np.ndarray | None = None) -> Measurement:
        among = np.ones(len(clips), bool) if among is None else among
        if scores is None or not among.any():
            return Measurement(
                name=name, note="It needs audio, a corpus of noise and a fold that chose nothing."
            )
        some = list(compress(clips, among))
        weights = speaker_weights(speakers_of(some))
        seeds = [rank_correlation(ratings[among], seed[among], weights) for seed in np.atleast_2d(scores)]
        return measured(name, np.mean(seeds, axis=0), some, note=note if scores.ndim == 2 else "")

    assert usual is not None
    yield correlation("severity", usual)
    yield correlation("severity_untuned", usual, untuned)
    yield correlation("severity_elsewhere", moved)
    yield correlation("severity_elsewhere_untuned", moved, untuned)
    yield correlation("severity_fresh", _scores(features, False, CLEAN))
    quietest = np.stack([quietest_spectrum(data.samples(clip)) for clip in clips])
    yield correlation("severity_pauses", _out_of_fold(quietest, clips))
    ages = np.array([clip.recording.age for clip in clips], float)
    if np.isfinite(ages).any():
        yield correlation("severity_age", ages, np.isfinite(ages))
    sites = np.unique([clip.recording.site or "" for clip in clips], return_inverse=True)[1]
    if sites.any():
        yield correlation("severity_site", _out_of_fold(np.eye(sites.max() + 1)[sites], clips))
        yield measured("severity_within_sites", _within(sites, ratings, usual, clips), clips, note=note)
    has_scale = bool(model and model.card.health.scale)
    estimates = _scores(features, has_scale, CLEAN, as_ratings=has_scale)
    assert estimates is not None
    errors = mean(np.abs(estimates - ratings).mean(axis=0), speaker_weights(speakers_of(clips)))
    yield measured("severity_error", errors, clips, note=note if has_scale else "Of the ridge regression.")
    pairs = zip(ratings.tolist(), estimates[0].round(2).tolist(), strict=True)
    yield RatedEstimates(column=corpus.rating, pairs=sorted(pairs))


def on_ordinary_speakers(features: Features) -> Findings:
    """Each recording is flagged by itself, as `assess` would, from the score that catches 70% of the ill."""
    data, model = features.data, features.source.model
    rated = _rated(features)
    ill = _ratings(rated) >= data.plan.corpora[rated[0].corpus].positive_from
    if not ill.any():
        raise NotMeasured("Nobody's rating reaches the plan's positive_from.")
    reference, weights = _scores(features, model is not None, CLEAN), speaker_weights(speakers_of(rated)[ill])
    assert reference is not None
    thresholds = np.mean([threshold_for_patients(seed[ill], weights) for seed in reference], axis=0)
    scorer, groups = own_scorer(features) if model else _regression(features, rated), {}
    for name, roles in _ORDINARY.items():
        with suppress(NotMeasured):
            groups[name] = data.scored(*roles)
    with suppress(NotMeasured):
        if features.trained_on(clinical := data.scored("clinical")):
            yield Measurement(name="flagged_controls", note="The model was trained on these speakers.")
        else:
            groups["flagged_controls"] = list(compress(clinical, ~is_ill(data, clinical)))
    for name, clips in groups.items():
        if (heard := np.isfinite(scores := scorer(clips, CLEAN))).any():
            clips = list(compress(clips, heard))
            speakers = speakers_of(clips)
            _, place, counts = np.unique(speakers, return_inverse=True, return_counts=True)
            flagged = scores[heard] >= thresholds[:, None]
            yield measured(name, np.average(flagged, 1, speaker_weights(speakers) / counts[place]), clips)


def _rated(features: Features) -> list[Clip]:
    if len(clips := features.data.scored("rated")) < _FEWEST_RATED:
        raise NotMeasured(f"It needs {_FEWEST_RATED} rated recordings.")
    return clips


def _ratings(clips: Sequence[Clip]) -> np.ndarray:
    return np.array([clip.recording.ratings[0] for clip in clips], float)


@lru_cache(maxsize=4)
def _scores(features: Features, own: bool, condition: str, *, as_ratings: bool = False) -> np.ndarray | None:
    """Return [seed, clip], or None if the features cannot be made in that condition."""
    clips = _rated(features)

    def scorer(fold: Features, held_out: np.ndarray) -> Scorer:
        return own_scorer(fold, as_ratings) if own else _regression(fold, list(compress(clips, ~held_out)))

    seeds = [[(scorer(fold, rows), rows) for fold, rows in folds] for folds in features.out_of_fold(clips)]
    try:
        return score_in_folds(seeds, clips, condition)
    except NotMeasured:
        if condition == CLEAN:
            raise
        return None


def _regression(features: Features, known: Sequence[Clip]) -> Scorer:
    def pooled(clips: Sequence[Clip], condition: str) -> np.ndarray:
        return np.stack([mean_and_deviation(features.of(clip, condition).vectors) for clip in clips])

    predict = _ridge(pooled(known, CLEAN), _ratings(known))
    return lambda clips, condition: predict(pooled(clips, condition))


def _ridge(rows: np.ndarray, ratings: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Choose the penalty by leaving one row out. A row of NaN teaches nothing, and scores NaN."""
    if (heard := np.isfinite(rows).all(axis=1)).sum() < 3:
        raise NotMeasured("Hardly any rated recording gave vectors.")
    scaling = fit_scaling(rows[heard])

    def scale(values: np.ndarray) -> np.ndarray:
        return np.clip(scaling(np.nan_to_num(values)), -_OUTLIER, _OUTLIER) / np.sqrt(rows.shape[1])

    fit = RidgeCV(alphas=_PENALTIES).fit(scale(rows[heard]), ratings[heard])
    return lambda values: np.where(np.isfinite(values).all(axis=1), fit.predict(scale(values)), np.nan)


def _out_of_fold(rows: np.ndarray, clips: Sequence[Clip]) -> np.ndarray:
    folds, ratings, scores = np.array([clip.part for clip in clips]), _ratings(clips), np.zeros(len(clips))
    for left in np.unique(folds)[:, None] == folds:
        scores[left] = _ridge(rows[~left], ratings[~left])(rows[left])
    return scores


def _within(sites: np.ndarray, ratings: np.ndarray, scores: np.ndarray, clips: Sequence[Clip]) -> np.ndarray:
    """Return the mean of the sites' own correlations, in which every recording counts the same."""
    weights, total = speaker_weights(speakers_of(clips)), 0.0
    for own in np.unique(sites)[:, None] == sites:
        seeds = [rank_correlation(ratings[own], seed[own], weights[:, own]) for seed in scores]
        total = total + np.mean(seeds, axis=0) * weights[:, own].sum(axis=1)
    return total / weights.sum(axis=1)
