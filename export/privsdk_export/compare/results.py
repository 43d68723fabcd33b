"""Gather the finished trials into one row for each point."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from privsdk_export.compare.attacks import CONFOUNDS, Answers
from privsdk_export.compare.experiment import Experiment, Point
from privsdk_export.compare.statistics import over_folds, wilcoxon
from privsdk_export.data.split import FOLDS
from privsdk_export.evaluation.bootstrap import Estimate
from privsdk_export.evaluation.figures import FIGURES, Figure
from privsdk_export.evaluation.result import LOG_MEL, RANDOM, Measurement
from privsdk_export.evaluation.verdicts import control_failure
from privsdk_export.training.trials import Trial

MEASURES = {
    "balanced_accuracy": Figure("Balanced accuracy, own head", "higher"),
    "fresh_balanced_accuracy": Figure("Balanced accuracy, fresh", "higher"),
    "auc": Figure("Health AUC, own head", "higher", percent=False),
    "fresh_auc": Figure("Health AUC, fresh", "higher", percent=False),
    "fresh_auc_untuned": Figure(
        "Health AUC in the folds that chose no setting, fresh", "higher", percent=False
    ),
    "fresh_auc_in_noise": Figure("Health AUC in noise, fresh", "higher", percent=False),
    "severity": Figure("Rank correlation with the ratings", "higher", percent=False),
    "severity_within_sites": Figure("Rank correlation within each site", "higher", percent=False),
    "flagged_phones": Figure("Ordinary speakers flagged on their own phones", "lower"),
    "d_vector_eer": Figure("Speaker EER, own d-vectors", "higher"),
    "fresh_eer_1": Figure("Speaker EER, fresh", "higher"),
    "fresh_eer_10": Figure("Speaker EER from ten sentences, fresh", "higher"),
    "empirical_epsilon": Figure("Empirical ε, own d-vectors", "lower", percent=False),
    "fresh_empirical_epsilon": Figure("Empirical ε, fresh", "lower", percent=False),
    "word_error_rate": Figure("Word error rate, own head", "higher"),
    "token_error_rate": Figure("Token error rate, own head", "higher"),
    "token_error_rate_shuffled": Figure("Token error rate on shuffled windows, own head", "higher"),
    "fresh_word_error_rate": Figure("Word error rate, fresh", "higher"),
    "word_loss_against_shuffled": Figure(
        "Word loss against shuffled windows, own head", "higher", percent=False
    ),
    "fresh_digits": Figure("Digits read back, fresh", "lower"),
}
_TESTED = ("balanced_accuracy", "fresh_balanced_accuracy")


@dataclass
class Row:
    point: Point
    figures: dict[str, Estimate] = field(default_factory=dict)
    folds: dict[str, list[float]] = field(default_factory=dict)
    """The values behind each figure that is a mean over the folds."""
    notes: dict[str, str] = field(default_factory=dict)
    """Why a figure is missing."""
    p_values: dict[str, float] = field(default_factory=dict)
    """Wilcoxon's, against the unpruned model."""
    widths: dict[str, float] = field(default_factory=dict)
    """The nodes in each layer, as the mean over the folds."""

    def add_folds(self, name: str, values: list[float]) -> None:
        self.figures[name], self.folds[name] = over_folds(values), values


@dataclass(frozen=True)
class Results:
    rows: list[Row]
    """The first is the unpruned model."""
    attributions: dict[str, dict[str, float]]
    """For each way of pruning and each layer, the mean size of a node's attribution."""
    confounds: dict[str, Estimate]
    """By the audit's names."""
    cpu_seconds: float


def collect(experiment: Experiment) -> Results:
    answers: dict[Point, Answers] = {
        point: {name: answer for found in _results(trials) for name, answer in found.items()}
        for point, trials in experiment.attacks.items()
    }
    controls = [answers[Point("control", name)] for name in (LOG_MEL, RANDOM)]
    rows = {point: _own_row(point, _results(trials)) for point, trials in experiment.folds.items()}
    for point, found in answers.items():
        _add_answers(rows.setdefault(point, Row(point)), found, [] if point.kind == "control" else controls)
    unpruned, *others = rows.values()
    for row in others:
        shared = [name for name in _TESTED if name in row.figures and name in unpruned.figures]
        row.p_values = {name: wilcoxon(row.folds[name], unpruned.folds[name]) for name in shared}
    return Results(
        [unpruned, *others],
        {title: _means(_results(trials)) for title, trials in experiment.attributions.items()},
        {name: unpruned.figures[name] for name in CONFOUNDS if name in unpruned.figures},
        sum(trial()["cpu_seconds"] for trials in experiment.stages.values() for trial in trials),
    )


def _results(trials: Sequence[Trial]) -> list[Any]:
    return [trial()["result"] for trial in trials]


def _means(folds: Sequence[dict[str, float]]) -> dict[str, float]:
    return {name: fmean(fold[name] for fold in folds) for name in folds[0]}


def _own_row(point: Point, folds: Sequence[dict[str, dict[str, float]]]) -> Row:
    row = Row(point, widths=_means([fold["widths"] for fold in folds]))
    own = [fold["figures"] for fold in folds]
    by_fold = [own[first :: len(FOLDS)] for first in range(len(FOLDS))]
    for name in MEASURES:
        if all(name in fold for fold in own):
            row.add_folds(name, [fmean(run[name] for run in seeds) for seeds in by_fold])
    if epsilon := row.figures.get("empirical_epsilon"):
        low, high = (fmean(fold[end] for fold in own) for end in ("low", "high"))
        row.figures["empirical_epsilon"] = Estimate(value=epsilon.value, interval=(low, high))
    return row


def _add_answers(row: Row, answers: Answers, controls: Sequence[Answers]) -> None:
    for name, found in answers.items():
        if name in row.figures:
            continue
        if isinstance(found, list):
            row.add_folds(name, found)
        elif not (measurement := Measurement(**found)).estimate:
            row.notes[name] = measurement.note
        elif controls and (failure := _control_failure(name, controls)):
            row.notes[name] = failure
        else:
            row.figures[name] = measurement.estimate


def _control_failure(name: str, controls: Sequence[Answers]) -> str | None:
    # The empirical ε comes from the attackers on speakers, and stands or falls with them.
    name = "fresh_eer_1" if name == "fresh_empirical_epsilon" else name
    log_mel, random = (Measurement.model_validate(control[name]) for control in controls)
    return control_failure(FIGURES[log_mel.name], log_mel, random)
