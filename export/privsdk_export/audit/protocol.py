"""Ask every question of every feature set, reusing what an earlier run already measured."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path

from privsdk_export.data.cache import Checkpoint, open_cache
from privsdk_export.data.corpora import count_speakers
from privsdk_export.evaluation.dataset import Data, NotMeasured
from privsdk_export.evaluation.features import Features
from privsdk_export.evaluation.figures import FIGURES, QUESTIONS
from privsdk_export.evaluation.questions import (
    change,
    change_over_days,
    detection,
    digits,
    generalisation,
    health,
    records,
    severity,
    speakers,
    traits,
    words,
)
from privsdk_export.evaluation.questions.findings import Finding, Findings, answer
from privsdk_export.evaluation.result import (
    Audit,
    CorpusScores,
    CorpusUsed,
    Curve,
    FeatureSet,
    Measurement,
    RatedEstimates,
    Reconstruction,
)
from privsdk_export.evaluation.sources import LogMelSource, RandomSource, Source
from privsdk_export.evaluation.verdicts import overall, with_verdicts

Progress = Callable[[str], None]

# Each step, the question that it belongs to, and the figures that it owes if those are not all of them.
_STEPS: list[tuple[Callable[[Features], Findings], str, Sequence[str]]] = [
    (severity.against_ratings, "severity", [name for name in FIGURES if name.startswith("severity")]),
    (severity.on_ordinary_speakers, "severity", [name for name in FIGURES if name.startswith("flagged_")]),
    (speakers.among_unseen_speakers, "speakers", ()),
    (records.at_each_level, "records", ()),
    (change.between_two_studies, "change", ("change_eer", "change_eer_without_baseline", "change_sex")),
    (
        change_over_days.over_real_days,
        "change",
        [name for name in FIGURES if "months" in name or "days" in name],
    ),
    (speakers.among_patients, "patients", ("patient_eer",)),
    (speakers.among_the_rated, "patients", [name for name in FIGURES if name.startswith("rated_eer")]),
    (digits.read_digits, "digits", ()),
    (words.transcribe, "words", ()),
    (words.rebuild, "hearing", ()),
    (traits.among_unseen_speakers, "traits", ("sex", "sex_all_speech", "age")),
    (traits.among_patients, "traits", ("sex_patients", "age_patients")),
    (health.first_task, "health", [name for name in FIGURES if name.startswith("health_")]),
    (health.second_task, "health", ("second_health_auc", "second_health_auc_own_head")),
    (health.on_a_phone, "phone", ()),
    (generalisation.switching_off, "switching_off", ()),
    (generalisation.following_one_person, "repeatability", ()),
    (detection.on_noise, "detection", ("noise_windows",)),
    (detection.on_unseen_speakers, "detection", ("speech_kept",)),
    (detection.on_patients, "detection", ("speech_kept_patients",)),
]


def run_audit(
    sources: Sequence[Source],
    data: Data,
    thresholds: Mapping[str, float],
    skipped: Collection[str],
    cache: Path,
    progress: Progress,
) -> Audit:
    """Audit `sources` and both controls. The first source gives the overall verdict."""
    fingerprint = data.fingerprint()
    start = open_cache(cache, __name__, fingerprint)
    found = [
        _measure(source, data, skipped, start.then("features", source.fingerprint), progress)
        for source in (*sources, LogMelSource(), RandomSource())
    ]
    judged = [with_verdicts(features, found[-2], found[-1], thresholds) for features in found]
    return Audit(
        date=datetime.now(UTC).date(),
        privsdk_version=version("privsdk"),
        part=data.part,
        effort=data.budget.name,
        data_fingerprint=fingerprint,
        corpora=[_corpus_used(data, name) for name in data.plan.corpora],
        thresholds=dict(thresholds),
        verdict=overall([judged[0].measurements[name].verdict for name in thresholds]),
        feature_sets=judged,
    )


def _measure(
    source: Source, data: Data, skipped: Collection[str], cache: Checkpoint, progress: Progress
) -> FeatureSet:
    features = Features(source, data)
    findings: list[Finding] = []

    def ask(step: Callable[[Features], Findings], question: str, names: Sequence[str]) -> list[Finding]:
        progress(f"{source.name}: {QUESTIONS[question].title}")
        return answer(step(features), names)

    for step, question, owed in _STEPS:
        names = owed or list(QUESTIONS[question].figures)
        if question in skipped:
            findings += [Measurement(name=name, note="This question was skipped.") for name in names]
        else:
            findings += cache.then(question, names).remember(
                list[Finding], partial(ask, step, question, names)
            )
    found = {finding.name: finding for finding in findings if isinstance(finding, Measurement)}
    return FeatureSet(
        name=source.name,
        kind=source.kind,
        identity=source.identity,
        measurements={name: found[name] for name in FIGURES},
        curves=[finding for finding in findings if isinstance(finding, Curve)],
        corpus_scores=[finding for finding in findings if isinstance(finding, CorpusScores)],
        estimates=next((finding for finding in findings if isinstance(finding, RatedEstimates)), None),
        reconstructions=[finding for finding in findings if isinstance(finding, Reconstruction)],
    )


def _corpus_used(data: Data, name: str) -> CorpusUsed:
    corpus, clips = data.plan.corpora[name], [clip for clip in data.clips if clip.corpus == name]
    scored = []
    with suppress(NotMeasured):
        scored = [clip for clip in data.scored(corpus.roles[0]) if clip.corpus == name]
    return CorpusUsed(
        name=name,
        roles=list(corpus.roles),
        credit=corpus.credit,
        recordings=len(clips),
        speakers=count_speakers(clips),
        scored_speakers=count_speakers(scored),
    )
