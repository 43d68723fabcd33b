"""From trials in several corpora to the strongest attacker's figure."""

from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np

from privsdk_export.data.corpora import Clip, count_speakers
from privsdk_export.evaluation.attackers.linkage import LENGTH, LENGTH_ALONE
from privsdk_export.evaluation.bootstrap import estimate, speaker_weights
from privsdk_export.evaluation.questions.findings import measured, most_revealing
from privsdk_export.evaluation.result import Measurement
from privsdk_export.evaluation.verification import Trials

ENROLMENT = 10
"""Sentences of the target that the attacker holds."""

Rate = Callable[[Trials, np.ndarray], np.ndarray]


def with_enough(clips: list[Clip], sentences: int) -> list[Clip]:
    counts = Counter(clip.speaker for clip in clips)
    return [clip for clip in clips if counts[clip.speaker] >= sentences]


def rates(name: str, rate: Rate, attacks: Mapping[str, Trials]) -> tuple[dict[str, float], np.ndarray]:
    """Return each attacker's figure, and the strongest one's replicates."""
    speakers = np.unique(np.concatenate([trials.enrolled for trials in attacks.values()]))
    drawn = speaker_weights(speakers)
    weights = np.zeros((len(drawn), speakers[-1] + 1))
    weights[:, speakers] = drawn
    values = {attacker: float(rate(trials, weights[:1])[0]) for attacker, trials in attacks.items()}
    return values, rate(attacks[most_revealing(name, _allowed(name, values))], weights)


def _allowed(name: str, values: Mapping[str, float]) -> dict[str, float]:
    """Keep length to records and the figures named for it: alike for every model, it masks the rest."""
    counts = LENGTH in name or name.startswith("record_")
    return {attacker: value for attacker, value in values.items() if counts or LENGTH not in attacker}


def over_corpora(
    name: str,
    attacks: Mapping[str, tuple[dict[str, float], np.ndarray]],
    clips: Mapping[str, list[Clip]],
    speech_seconds: float,
) -> Measurement:
    """Average each corpus's strongest attack, so that every speaker counts the same."""
    sizes = [count_speakers(clips[corpus]) for corpus in attacks]
    values, replicates = zip(*attacks.values(), strict=True)
    shared = [attacker for attacker in values[0] if all(attacker in each for each in values)]
    averages = {
        attacker: np.average([each[attacker] for each in values], weights=sizes) for attacker in shared
    }
    return measured(
        name,
        np.average(replicates, axis=0, weights=sizes),
        [clip for own in clips.values() for clip in own],
        speech_seconds=speech_seconds,
        attacker="; ".join(dict.fromkeys(most_revealing(name, _allowed(name, each)) for each in values)),
        attackers=_allowed(name, averages),
        length_alone=averages.get(LENGTH_ALONE),
        by_corpus={
            corpus: estimate(found, size, share=True)
            for corpus, found, size in zip(attacks, replicates, sizes, strict=True)
        },
    )
