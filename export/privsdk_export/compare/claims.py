"""The paper's claims, each put to the rows of a comparison. A claim whose rows are missing is left out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Literal

import numpy as np

from privsdk_export.compare.results import MEASURES, Row
from privsdk_export.compare.statistics import over_folds
from privsdk_export.evaluation.bootstrap import Estimate
from privsdk_export.settings.comparison import Arm
from privsdk_export.settings.fields import CRITERION_TITLES

Verdict = Literal["supported", "contradicted", "inconclusive"]

_HARMLESS_SHARE = 0.05
_PUBLISHED_SHARE = 0.3
_NEAR_CHANCE = 0.55


@dataclass(frozen=True)
class Finding:
    claim: str
    evidence: str
    verdict: Verdict


def judge(rows: Sequence[Row]) -> list[Finding]:
    tests = (_against_baselines, _criteria_in_order, _without_adaptation, _noise_suppression)
    return [finding for test in tests for finding in test(rows)]


def _above_zero(figure: Estimate) -> Verdict:
    return "supported" if figure.low > 0 else "contradicted" if figure.high < 0 else "inconclusive"


def _change(name: str, first: Row, second: Row) -> tuple[Estimate, str]:
    change = over_folds(np.subtract(first.folds[name], second.folds[name]))
    return change, f"{MEASURES[name].description}: {MEASURES[name].state(change, '+')}"


def _side_by_side(name: str, first: Row, second: Row) -> str:
    if name not in first.figures or name not in second.figures:
        return ""
    described = (str(MEASURES[name].state(row.figures[name])) for row in (first, second))
    return f" {MEASURES[name].description}: {' against '.join(described)}."


def _of_arm(rows: Sequence[Row], arm: Arm, *needed: str) -> list[Row]:
    return [row for row in rows if row.point.method == arm.title and row.figures.keys() >= set(needed)]


def _judged(rows: Sequence[Row], arm: Arm, *needed: str) -> list[Row]:
    """Return the arm's row at the end of the paper's range, and those that go beyond it."""
    own = _of_arm(rows, arm, *needed)
    within = sum((row.point.setting or 0) <= _PUBLISHED_SHARE for row in own)
    return own[max(within - 1, 0) :]


def _against_baselines(rows: Sequence[Row]) -> Iterator[Finding]:
    """Set pruning beside each baseline's setting that is nearest to it in privacy."""
    accuracy, eer = "fresh_balanced_accuracy", "fresh_eer_1"
    judged = _judged(rows, Arm(criterion="integrated_gradients"), accuracy, eer)
    rivals = [
        row for row in rows if row.point.kind in ("minimax", "baseline") and {accuracy, eer} <= {*row.figures}
    ]
    for pruned, method in product(judged, dict.fromkeys(row.point.method for row in rivals)):
        own = [row for row in rivals if row.point.method == method]
        rival = own[np.argmin([abs(row.figures[eer].value - pruned.figures[eer].value) for row in own])]
        change, text = _change(accuracy, pruned, rival)
        verdict, caveat = _above_zero(change), ""
        # Winning against a rival that hides more, or losing to one that hides less, shows nothing.
        if rival.figures[eer].high < pruned.figures[eer].low:
            caveat = " The baseline is the less private."
            verdict = "inconclusive" if verdict == "contradicted" else verdict
        elif rival.figures[eer].low > pruned.figures[eer].high:
            caveat = " The baseline is the more private."
            verdict = "inconclusive" if verdict == "supported" else verdict
        yield Finding(
            f"At equal privacy, pruning {pruned.point.level} is more accurate than {method}",
            f"{pruned.point.name}, against {rival.point.name}. {text}."
            f"{_side_by_side(eer, pruned, rival)}{caveat}",
            verdict,
        )


def _criteria_in_order(rows: Sequence[Row]) -> Iterator[Finding]:
    for better, worse in combinations(CRITERION_TITLES, 2):
        pairs = product(*(_judged(rows, Arm(criterion=name), "d_vector_eer") for name in (better, worse)))
        for first, second in (pair for pair in pairs if pair[0].point.setting == pair[1].point.setting):
            change, text = _change("d_vector_eer", first, second)
            yield Finding(
                f"{first.point.name} protects better than {second.point.name}",
                f"{text}.{_side_by_side('fresh_eer_1', first, second)}",
                _above_zero(change),
            )


def _without_adaptation(rows: Sequence[Row]) -> Iterator[Finding]:
    measure = MEASURES["balanced_accuracy"]
    for criterion, title in CRITERION_TITLES.items():
        own = _of_arm(rows, Arm(criterion=criterion, adapt=False), "balanced_accuracy")
        if beyond := [row for row in own if _HARMLESS_SHARE < (row.point.setting or 0) <= _PUBLISHED_SHARE]:
            mean = over_folds(np.mean([row.folds["balanced_accuracy"] for row in beyond], axis=0))
            unpruned = rows[0].figures["balanced_accuracy"]
            # A model that starts at chance cannot be brought to it.
            fell = mean.high < _NEAR_CHANCE and unpruned.low > 0.5
            near: Verdict = "supported" if fell else "inconclusive"
            yield Finding(
                f"Without adaptation, pruning over 5% by {title} brings health to chance",
                f"{measure.description}, as the mean over {', '.join(row.point.level for row in beyond)}: "
                f"{measure.state(mean)}. Unpruned: {measure.state(unpruned)}."
                f"{_side_by_side('auc', beyond[-1], rows[0])}",
                "contradicted" if mean.low > 0.5 else near,
            )


def _noise_suppression(rows: Sequence[Row]) -> Iterator[Finding]:
    for row in rows:
        if row.point.kind == "suppression" and "auc" in row.figures:
            pair = (rows[0], row) if "without" in row.point.method else (row, rows[0])
            change, text = _change("auc", *pair)
            fresh = "".join(_side_by_side(name, *pair) for name in ("fresh_auc", "fresh_auc_in_noise"))
            yield Finding(
                "MMSE noise suppression helps",
                f"With it, against without. {text}.{fresh}",
                _above_zero(change),
            )
