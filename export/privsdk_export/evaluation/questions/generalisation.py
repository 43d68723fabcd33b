"""How the health score behaves outside the clinical corpus: does it still vary, and does it repeat?"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import compress

import numpy as np

from privsdk_export.data.corpora import Clip, by_speaker, count_speakers, speakers_of
from privsdk_export.evaluation.attackers.plda import group_means
from privsdk_export.evaluation.bootstrap import (
    Estimate,
    deviation,
    divide,
    estimate,
    repeatability,
    speaker_weights,
)
from privsdk_export.evaluation.conditions import CLEAN
from privsdk_export.evaluation.dataset import NotMeasured
from privsdk_export.evaluation.features import FEWEST_SPEAKERS, Features
from privsdk_export.evaluation.questions.findings import Findings, measured
from privsdk_export.evaluation.questions.scoring import (
    is_ill,
    out_of_fold_scores,
    threshold_for_patients,
    usual_scorer,
)
from privsdk_export.evaluation.result import CorpusScores, Measurement


def switching_off(features: Features) -> Findings:
    data, own_head = features.data, features.source.model is not None
    clinical = data.scored("clinical")
    reference, ill = out_of_fold_scores(features, "clinical", own_head), is_ill(data, clinical)
    weights = speaker_weights(speakers_of(clinical))
    thresholds = [threshold_for_patients(seed[ill], weights[:, ill]) for seed in reference]
    usual_spread = np.mean([deviation(seed[~ill], weights[:, ~ill]) for seed in reference], axis=0)
    if not usual_spread[0] > 0:
        raise NotMeasured("The score does not vary even among the clinical corpus's healthy speakers.")

    def flagged(clips: list[Clip], scores: np.ndarray) -> np.ndarray:
        means = group_means(scores.T, speakers_of(clips))[0].T
        drawn = speaker_weights(np.unique(speakers_of(clips)))
        seeds = zip(np.broadcast_to(means, (len(thresholds), means.shape[1])), thresholds, strict=True)
        return np.mean([np.average(seed >= limit[:, None], 1, drawn) for seed, limit in seeds], axis=0)

    others = {clips[0].corpus: (clips, scores) for clips, scores in _corpus_scores(features)}
    healthy = {f"{clinical[0].corpus}, healthy": (list(compress(clinical, ~ill)), reference[:, ~ill])}
    spreads = {}
    for name, (clips, scores) in (others | healthy).items():
        drawn, speakers = speaker_weights(speakers_of(clips)), count_speakers(clips)
        spread = divide(np.mean([deviation(seed, drawn) for seed in scores], axis=0), usual_spread)
        spreads[name] = estimate(spread if name in others else np.ones(len(spread)), speakers)
        share = estimate(flagged(clips, scores), speakers, share=True)
        yield CorpusScores(corpus=name, speakers=speakers, spread=spreads[name], flagged=share)
    note = "Scored by the model's own head." if own_head else ""
    if by_corpus := {name: spreads[name] for name in others}:
        yield Measurement(
            name="spread",
            estimate=_least(list(by_corpus.values())),
            speakers=count_speakers(clip for clips, _ in others.values() for clip in clips),
            by_corpus=by_corpus,
            note=note,
        )
    voices, scores = _heard(features, data.scored("voices"))
    yield measured("flagged", flagged(voices, scores[None]), voices, note=note)


def following_one_person(features: Features) -> Findings:
    clips, scores = _heard(features, features.data.scored("speakers"))
    if not features.source.model and set(clips) & set(features.data.having("clinical")):
        raise NotMeasured("The classifier that would score these speakers has learned from them.")
    score_of = dict(zip(clips, scores, strict=True))
    groups = [own for own in by_speaker(clips) if len(own) > 1]
    if len(groups) < FEWEST_SPEAKERS:
        raise NotMeasured(f"It needs {FEWEST_SPEAKERS} scored speakers with two sentences each.")
    halves = np.array(
        [[half.mean() for half in np.array_split([score_of[clip] for clip in own], 2)] for own in groups]
    )
    # A difference between two corpora is not one between people.
    means, corpus = group_means(halves.mean(axis=1), np.array([own[0].corpus for own in groups]))
    first, second = halves.T - means[corpus]
    seconds = features.data.speech_seconds(clips) * len(clips) / len(groups) / 2
    figures = repeatability(first, second, speaker_weights([own[0].speaker for own in groups]))
    for name, replicates in zip(("icc", "detectable_change"), figures, strict=True):
        yield measured(name, replicates, clips, speech_seconds=seconds)


def _least(estimates: list[Estimate]) -> Estimate:
    """The least of several figures is above a limit only if each is, so each end is the least too."""
    value, low, high = np.min([(each.value, each.low, each.high) for each in estimates], axis=0)
    return Estimate(value=value, interval=(low, high) if np.isfinite(low) else None)


def _heard(features: Features, clips: list[Clip]) -> tuple[list[Clip], np.ndarray]:
    scores = usual_scorer(features)(clips, CLEAN)
    if not (heard := np.isfinite(scores)).any():
        raise NotMeasured(f"No recording of {clips[0].corpus} gave any vectors.")
    return list(compress(clips, heard)), scores[heard]


def _corpus_scores(features: Features) -> Iterator[tuple[list[Clip], np.ndarray]]:
    """Yield the scored clips of each other corpus of speech, and their scores as [seed, clip]."""
    data = features.data
    clips: list[Clip] = []
    with suppress(NotMeasured):
        clinical = set(data.having("clinical"))
        clips += [clip for clip in data.scored("speakers", "voices", "transcripts") if clip not in clinical]
    clips += [clip for clip in data.having("digits") if clip.part == data.part]
    if second := data.having("second_clinical"):
        if features.trained_on(second):
            yield (
                data.scored("second_clinical"),
                out_of_fold_scores(features, "second_clinical", own_head=True),
            )
        else:
            clips += data.scored("second_clinical")
    for name in dict.fromkeys(clip.corpus for clip in clips):
        heard, scores = _heard(features, [clip for clip in clips if clip.corpus == name])
        yield heard, scores[None]
