"""Turn bootstrap replicates into measurements."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from privsdk_export.data.corpora import Clip, count_speakers
from privsdk_export.evaluation.attackers.linkage import LENGTH_ALONE
from privsdk_export.evaluation.bootstrap import estimate
from privsdk_export.evaluation.dataset import NotMeasured
from privsdk_export.evaluation.figures import FIGURES
from privsdk_export.evaluation.result import CorpusScores, Curve, Measurement, RatedEstimates, Reconstruction

Finding = Measurement | Curve | CorpusScores | RatedEstimates | Reconstruction
Findings = Iterator[Finding]


def measured(name: str, replicates: np.ndarray, clips: Sequence[Clip], **details: Any) -> Measurement:
    if not np.isfinite(replicates[0]):
        return Measurement(name=name, note="The data holds too few cases for this figure.")
    speakers = count_speakers(clips)
    found = estimate(replicates, speakers, share=FIGURES[name].share)
    return Measurement(name=name, estimate=found, speakers=speakers, **details)


def most_revealing(name: str, values: Mapping[str, float]) -> str:
    """Return the attacker that does worst for privacy."""
    sign = 1 if FIGURES[name].better == "higher" else -1
    return min(values, key=lambda attacker: np.nan_to_num(sign * values[attacker], nan=np.inf))


def strongest(
    name: str, attacks: Mapping[str, np.ndarray], clips: Sequence[Clip], **details: Any
) -> Measurement:
    values = {attacker: float(replicates[0]) for attacker, replicates in attacks.items()}
    best = most_revealing(name, values)
    defined = {attacker: value for attacker, value in values.items() if np.isfinite(value)}
    return measured(
        name,
        attacks[best],
        clips,
        attacker=best,
        attackers=defined,
        length_alone=defined.get(LENGTH_ALONE),
        **details,
    )


def mean_over_seeds(seeds: Sequence[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    shared = [name for name in seeds[0] if all(name in seed for seed in seeds)]
    return {name: np.mean([seed[name] for seed in seeds], axis=0) for name in shared}


def answer(question: Findings, owed: Sequence[str], *, only_owed: bool = False) -> list[Finding]:
    """Follow a question, and give a reason for each figure that it owes and did not measure."""
    findings, missing, reason = [], list(owed), "The data holds nothing that answers this."
    try:
        for finding in question:
            findings.append(finding)
            missing = [name for name in missing if name != getattr(finding, "name", None)]
            if only_owed and not missing:
                break
    except NotMeasured as cause:
        reason = str(cause)
    return findings + [Measurement(name=name, note=reason) for name in missing]
