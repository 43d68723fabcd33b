"""Turn bootstrap replicates into measurements."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from privsdk_export.evaluation.attackers.linkage import LENGTH_ALONE
from privsdk_export.evaluation.bootstrap import interval
from privsdk_export.evaluation.dataset import Clip, speakers_of
from privsdk_export.evaluation.figures import FIGURES
from privsdk_export.evaluation.result import CorpusScores, Curve, Estimate, Measurement, Reconstruction

Finding = Measurement | Curve | CorpusScores | Reconstruction
Findings = Iterator[Finding]


def estimate(replicates: np.ndarray) -> Estimate:
    ends = interval(replicates)
    return Estimate(value=round(replicates[0], 6), interval=ends and (round(ends[0], 6), round(ends[1], 6)))


def measured(name: str, replicates: np.ndarray, clips: Sequence[Clip], **details: Any) -> Measurement:
    if not np.isfinite(replicates[0]):
        return Measurement(name=name, note="The data holds too few cases for this figure.")
    return Measurement(
        name=name, estimate=estimate(replicates), speakers=len(set(speakers_of(clips))), **details
    )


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
