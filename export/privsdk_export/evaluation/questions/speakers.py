"""Who speaks? Link sentences to their speaker, among unseen speakers and among the patients."""

from collections import defaultdict
from functools import cache, lru_cache, partial
from itertools import chain, compress

import numpy as np

from privsdk_export.data.corpora import Clip, count_speakers, speakers_of
from privsdk_export.evaluation.attackers.extrapolation import extrapolate
from privsdk_export.evaluation.attackers.linkage import NETWORK, Linker
from privsdk_export.evaluation.attackers.pooling import Views, without_length
from privsdk_export.evaluation.attackers.tdnn import embed_speakers
from privsdk_export.evaluation.attackers.whitening import standardise
from privsdk_export.evaluation.bootstrap import estimate, speaker_weights
from privsdk_export.evaluation.conditions import HALVES
from privsdk_export.evaluation.features import FEWEST_SPEAKERS, AttackInputs, Features
from privsdk_export.evaluation.questions.findings import Findings, mean_over_seeds, strongest
from privsdk_export.evaluation.questions.linking import ENROLMENT, Rate, over_corpora, rates, with_enough
from privsdk_export.evaluation.result import Curve, CurvePoint, Measurement
from privsdk_export.evaluation.verification import Trials, equal_error_rate, join, true_accepts

_CURVE_SENTENCES = (1, 2, 3, 5, 7, 10, 14, 20, 30, 50, 100)
_HOUR = 3600

_AT_ONE_PERCENT = partial(true_accepts, false_accepts=0.01)
_ROWS: dict[str, tuple[int, Rate]] = {
    "speaker_eer_1": (1, equal_error_rate),
    "speaker_eer_5": (5, equal_error_rate),
    "speaker_eer_10": (10, equal_error_rate),
    "speaker_eer_1_with_length": (1, equal_error_rate),
    "speaker_eer_10_with_length": (10, equal_error_rate),
    "true_accepts_1": (1, _AT_ONE_PERCENT),
    "true_accepts_10": (10, _AT_ONE_PERCENT),
}


@lru_cache(maxsize=1)
def sentence_linker(features: Features) -> Linker:
    """Return the attackers who see each sentence's vectors in order."""
    evidence = features.unseen_speakers
    return Linker(
        _with_embedding(evidence, features.data.budget.tdnn_steps), evidence.people, evidence.counts
    )


def among_unseen_speakers(features: Features) -> Findings:
    evidence, data = features.unseen_speakers, features.data
    linker = sentence_linker(features)
    scored = list(compress(evidence.clips, evidence.people.scored))
    corpora = {name: [clip for clip in scored if clip.corpus == name] for name in data.plan.corpora}

    @cache
    def trials(corpus: str, enrol: int, probe: int) -> dict[str, Trials]:
        if count_speakers(with_enough(corpora[corpus], enrol + probe)) < FEWEST_SPEAKERS:
            return {}
        among = np.array([clip.corpus == corpus for clip in evidence.clips])
        return linker.trials(among, enrol, probe, data.budget.draws)

    for name, (probe, rate) in _ROWS.items():
        attacks = {
            corpus: rates(name, rate, found)
            for corpus in corpora
            if (found := trials(corpus, ENROLMENT, probe))
        }
        used = {corpus: with_enough(corpora[corpus], ENROLMENT + probe) for corpus in attacks}
        if attacks:
            yield over_corpora(name, attacks, used, probe * data.speech_seconds(list(chain(*used.values()))))
        else:
            needed = f"{FEWEST_SPEAKERS} scored speakers with {ENROLMENT + probe} sentences each"
            yield Measurement(name=name, note=f"It needs {needed}.")
    for corpus, clips in corpora.items():
        points = []
        for size in _CURVE_SENTENCES:
            used_clips = with_enough(clips, 2 * size)
            speakers = count_speakers(used_clips)
            # Few of the speakers would be a different population, not more speech.
            if 4 * speakers >= 3 * count_speakers(clips) and (found := trials(corpus, size, size)):
                eer = estimate(rates("speaker_eer_1", equal_error_rate, found)[1], speakers, share=True)
                seconds = size * data.speech_seconds(used_clips)
                points.append(CurvePoint(sentences=size, speech_seconds=seconds, speakers=speakers, eer=eer))
        if points and points[0].speech_seconds > 0:
            yield Curve(corpus=corpus, points=points, extrapolated=_to_an_hour(points))


def among_patients(features: Features) -> Findings:
    features.data.scored("clinical")
    clips = features.data.having("clinical")
    yield from _half_against_half(features, clips, {"patient_eer": np.ones(len(clips), bool)})


def among_the_rated(features: Features) -> Findings:
    clips = features.data.scored("rated")
    limit = features.data.plan.corpora[clips[0].corpus].positive_from
    ill = np.array([clip.recording.ratings[0] for clip in clips], float) >= limit
    yield from _half_against_half(
        features, clips, {"rated_eer": ill | ~ill, "rated_eer_ill": ill, "rated_eer_well": ~ill}
    )


def _half_against_half(features: Features, clips: list[Clip], groups: dict[str, np.ndarray]) -> Findings:
    """The attackers learn from all `clips` outside a fold. Each figure has trials within its own group."""
    data = features.data
    takes = [(clip, half) for clip in clips for half in HALVES]
    weights = speaker_weights(np.unique(speakers_of(clips)))
    seeds = defaultdict(list)
    for folds in features.out_of_fold(clips):
        found: dict[str, dict[str, list[Trials]]] = {name: defaultdict(list) for name in groups}
        for own, held_out in folds:
            evidence = own.evidence(takes, np.repeat(held_out, 2))
            # Two halves are equally long only because we cut them so, which a real attacker cannot use.
            views = {
                name: without_length(view, evidence.counts, ~evidence.people.scored)
                for name, view in _with_embedding(evidence, data.budget.tdnn_steps // 4).items()
            }
            linker = Linker(views, evidence.people, evidence.counts)
            for name, members in groups.items():
                among = evidence.people.scored & np.repeat(members, 2)
                for attacker, trials in (linker.trials(among, 1, 1, draws=1) if among.any() else {}).items():
                    found[name][attacker].append(trials)
        for name, attacks in found.items():
            seeds[name].append(
                {one: equal_error_rate(join(parts), weights) for one, parts in attacks.items()}
            )
    for name, members in groups.items():
        if attacks_over_seeds := mean_over_seeds(seeds[name]):
            some, note = list(compress(clips, members)), features.provenance(clips)
            yield strongest(
                name, attacks_over_seeds, some, speech_seconds=data.speech_seconds(some) / 2, note=note
            )
        else:
            yield Measurement(name=name, note="No fold holds two speakers of the same sex.")


def _with_embedding(evidence: AttackInputs, steps: int) -> Views:
    if not steps or evidence.counts.max() < 2:
        return evidence.views
    known = ~evidence.people.scored
    embeddings = embed_speakers(evidence.whitened, evidence.people.speaker, known, steps)
    return evidence.views | {NETWORK: standardise(embeddings, known)}


def _to_an_hour(points: list[CurvePoint]) -> list[tuple[float, float]]:
    if len(points) < 3 or points[-1].speech_seconds >= _HOUR:
        return []
    seconds = np.geomspace(points[-1].speech_seconds, _HOUR, 9)
    heard, errors = np.array([(point.speech_seconds, point.eer.value) for point in points]).T
    errors_then = extrapolate(heard, errors, seconds)
    return list(zip(seconds.tolist(), np.minimum(errors_then, points[-1].eer.value).tolist(), strict=True))
