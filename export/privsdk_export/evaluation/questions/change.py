"""What does a change vector give away? Two studies follow one person, each with its own baseline."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from privsdk import Baseline, PrivsdkError
from privsdk_export.data.corpora import Clip, by_speaker, count_speakers
from privsdk_export.evaluation.attackers.linkage import Linker
from privsdk_export.evaluation.attackers.pooling import Views, pool
from privsdk_export.evaluation.attackers.predictors import predict
from privsdk_export.evaluation.attackers.rounds import People
from privsdk_export.evaluation.attackers.whitening import standardise, whiten
from privsdk_export.evaluation.bootstrap import balanced_accuracy, estimate, speaker_weights
from privsdk_export.evaluation.dataset import NotMeasured
from privsdk_export.evaluation.features import FEWEST_SPEAKERS, Features
from privsdk_export.evaluation.questions.findings import Findings, strongest
from privsdk_export.evaluation.questions.linking import rates, with_enough
from privsdk_export.evaluation.result import Measurement
from privsdk_export.evaluation.verification import Trials, equal_error_rate, join

RECORDS, BASELINE = 5, 7

_FEWEST_IN_BASELINE = 5
_CORRELATED_DIRECTIONS = 16


def between_two_studies(features: Features) -> Findings:
    data = features.data
    clips = with_enough(data.having("speakers"), 2 * (_FEWEST_IN_BASELINE + RECORDS))
    scored = [clip for clip in clips if data.is_held_out(clip)]
    if min(count_speakers(scored), count_speakers(clips) - count_speakers(scored)) < FEWEST_SPEAKERS:
        raise NotMeasured(
            f"It needs {FEWEST_SPEAKERS} speakers to learn from and as many to score, with 20 sentences each."
        )
    if features.of(clips[0]).session is None:
        raise NotMeasured("Only a model's vectors and the named measures have a baseline.")
    firsts, draws, changes, plain = zip(*_studies(features, clips), strict=True)
    is_scored = np.array([data.is_held_out(clip) for clip in firsts])
    # Draws overlap, so they would teach too little variation if they counted as one person.
    names = [
        clip.speaker + ("" if data.is_held_out(clip) else f" {draw}")
        for clip, draw in zip(firsts, draws, strict=True)
    ]
    people = People(
        speaker=np.unique(names, return_inverse=True)[1],
        stratum=np.array([f"{clip.corpus} {clip.recording.sex}" for clip in firsts]),
        scored=is_scored,
        seen=np.zeros(len(firsts), bool),
    )
    seconds = data.speech_seconds(scored)
    for name, records in (("change_eer", changes), ("change_eer_without_baseline", plain)):
        linker = Linker(describe(records, ~is_scored), people, np.ones(len(firsts)))
        rounds = [linker.trials(np.array(draws) == draw, 1, 1, 1) for draw in sorted(set(draws))]
        yield linked(name, rounds, speech_seconds=RECORDS * seconds)
    yield _sex(np.concatenate(changes), [clip for clip in firsts for _ in range(RECORDS)], features)


def describe(records: Sequence[np.ndarray], known: np.ndarray) -> Views:
    """Return each study's mean, spread and more, and how its values move together."""
    whitened = whiten(records, known)
    leading = [rows[:, :_CORRELATED_DIRECTIONS] for rows in whitened]
    products = np.stack([(rows.T @ rows / len(rows))[np.triu_indices(rows.shape[1])] for rows in leading])
    spreads = np.log(np.stack([rows.std(axis=0) for rows in records]) + 0.05)
    views = {
        "correlations": np.cbrt(products),
        "spreads": np.concatenate(whiten(list(spreads[:, None]), known)),
    }
    return pool(whitened, known) | {name: standardise(view, known) for name, view in views.items()}


def linked(
    name: str, rounds: Sequence[dict[str, Trials]], speech_seconds: float | None = None
) -> Measurement:
    attacks = {attacker: join([found[attacker] for found in rounds]) for attacker in rounds[0]}
    values, replicates = rates(name, equal_error_rate, attacks)
    best = min(values, key=values.__getitem__)
    speakers = len(np.unique(attacks[best].enrolled))
    found = estimate(replicates, speakers, share=True)
    return Measurement(
        name=name,
        estimate=found,
        speakers=speakers,
        attacker=best,
        attackers=values,
        speech_seconds=speech_seconds,
    )


def _studies(features: Features, clips: list[Clip]) -> Iterator[tuple[Clip, int, np.ndarray, np.ndarray]]:
    """Yield two studies that share no sentence, for each speaker and draw, with and without baseline."""
    random = np.random.default_rng(0)
    for own in by_speaker(clips):
        for draw in range(features.data.budget.draws):
            for half in np.array_split(random.permutation(len(own)), 2):
                released = [features.of(own[index]) for index in half[: BASELINE + RECORDS]]
                baseline, changes = Baseline(len(released) - RECORDS), []
                for each in released[:-RECORDS]:
                    baseline.add(each.session)  # type: ignore[arg-type]
                with suppress(PrivsdkError):  # A sentence had too little speech.
                    changes = [baseline.compare(each.session).vector for each in released[-RECORDS:]]  # type: ignore[arg-type]
                if changes:
                    means = [each.vectors.mean(axis=0) for each in released[-RECORDS:]]
                    yield own[0], draw, np.array(changes), np.array(means)


def _sex(vectors: np.ndarray, clips: list[Clip], features: Features) -> Measurement:
    sexes = np.array([clip.recording.sex or "" for clip in clips])
    held_out = np.array([features.data.is_held_out(clip) for clip in clips])
    known, scored = (sexes != "") & ~held_out, (sexes != "") & held_out
    if min(len(set(sexes[known])), len(set(sexes[scored]))) < 2:
        return Measurement(name="change_sex", note="It needs speakers of both sexes.")
    (values,) = whiten([vectors], np.ones(1, bool))
    views = {"values": values, "values and sizes": np.hstack([values, standardise(abs(values), known)])}
    targets = np.column_stack([sexes == "f", sexes == "m"]).astype(float)
    reported = [clip for clip, use in zip(clips, scored, strict=True) if use]
    weights = speaker_weights([clip.speaker for clip in reported])
    guesses = predict(views, targets, known, scored, features.data.budget.trees)
    truth = targets[scored].argmax(axis=1)
    attacks = {
        name: balanced_accuracy(truth, guess.argmax(axis=1), weights) for name, guess in guesses.items()
    }
    return strongest("change_sex", attacks, reported, speech_seconds=features.data.speech_seconds(reported))
