"""Facts that predict the label without any listening, and pairs of speakers that are free of two of them."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np
from scipy import stats
from scipy.optimize import linear_sum_assignment

from privsdk_export.data.importers.layouts.found import Row

_NOTABLE_AUC = 0.6
_SIGNIFICANCE = 0.05
_MATCHED_YEARS = 3

Facts = Mapping[str, float | str | None]
"""What is known of one speaker, by name. Numbers are ranked, and strings are categories."""


def predictive_facts(labels: Sequence[str], speakers: Sequence[Facts]) -> Iterator[tuple[str, float]]:
    """Yield each fact that tells some label from the rest, notably and beyond chance, with its AUC."""
    for name in speakers[0] if speakers else ():
        known = [index for index, facts in enumerate(speakers) if facts[name] is not None]
        values, among = np.array([speakers[index][name] for index in known]), np.array(labels)[known]
        if len(set(values)) > 1 and len(set(among)) > 1:
            tests = [_separation(values, among == label) for label in set(among)]
            auc = max(auc if chance < _SIGNIFICANCE else 0 for auc, chance in tests)
            if auc >= _NOTABLE_AUC:
                yield name, auc


def _separation(values: np.ndarray, inside: np.ndarray) -> tuple[float, float]:
    """Return the AUC, and the probability of one so high by chance."""
    chance = None
    if values.dtype.kind == "U":
        _, kinds = np.unique(values, return_inverse=True)
        counts = stats.contingency.crosstab(kinds, inside).count
        chance = stats.chi2_contingency(counts, correction=False).pvalue
        values = (counts[:, 1] / counts.sum(axis=1))[kinds]
    ranks = stats.mannwhitneyu(values[inside], values[~inside])
    auc = ranks.statistic / inside.sum() / (~inside).sum()
    return max(auc, 1 - auc), ranks.pvalue if chance is None else chance


def matched_speakers(rows: Sequence[Row]) -> set[str]:
    """Return the most pairs of a patient and a control of one sex who are at most three years apart."""
    people: dict[Hashable, dict[str, float]] = defaultdict(dict)
    for row in rows:
        if row.age is not None:
            people[row.sex, row.label][row.speaker] = row.age
    labels = sorted({str(row.label) for row in rows})
    matched = set()
    for sex in "fm" if len(labels) == 2 else "":
        first, second = (people[sex, label] for label in labels)
        gaps = np.abs(np.subtract.outer(list(first.values()), list(second.values())))
        costs = np.where(gaps <= _MATCHED_YEARS, gaps, _MATCHED_YEARS * gaps.size + 1)
        for one, other in zip(*linear_sum_assignment(costs), strict=True):
            if gaps[one, other] <= _MATCHED_YEARS:
                matched |= {list(first)[one], list(second)[other]}
    return matched
