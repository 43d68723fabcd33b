"""Gather the finished trials into one row for each point."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from privsdk_export.compare.attacks import Answers
from privsdk_export.compare.experiment import Experiment, Point
from privsdk_export.compare.statistics import Figure, over_folds, wilcoxon
from privsdk_export.evaluation.bootstrap import Estimate
from privsdk_export.evaluation.figures import FIGURES
from privsdk_export.evaluation.result import LOG_MEL, RANDOM, Measurement
from privsdk_export.evaluation.verdicts import control_failure
from privsdk_export.training.trials import Trial


@dataclass(frozen=True)
class Measure:
    title: str
    percent: bool = True
    answer: str | None = None
    """The audit's name for a fresh figure."""

    def format(self, value: float, sign: str = "") -> str:
        return f"{100 * value:{sign}z.1f}" if self.percent else f"{value:{sign}z.2f}"

    def describe(self, figure: Figure, sign: str = "") -> str:
        value, low, high = (self.format(each, sign) for each in (figure.value, figure.low, figure.high))
        return f"{value} ({low} to {high})"


MEASURES = {
    "balanced_accuracy": Measure("Balanced accuracy %, own head", answer="own_balanced_accuracy"),
    "fresh_balanced_accuracy": Measure("Balanced accuracy %, fresh", answer="health_balanced_accuracy"),
    "auc": Measure("Health AUC, own head", percent=False),
    "fresh_auc": Measure("Health AUC, fresh", percent=False, answer="health_auc"),
    "fresh_auc_in_noise": Measure("Health AUC in noise, fresh", percent=False, answer="health_auc_in_noise"),
    "d_vector_eer": Measure("Speaker EER %, own d-vectors"),
    "fresh_eer_1": Measure("Speaker EER %, fresh", answer="speaker_eer_1"),
    "fresh_eer_10": Measure("Speaker EER % from ten sentences, fresh", answer="speaker_eer_10"),
    "empirical_epsilon": Measure("Empirical ε, own d-vectors", percent=False),
    "fresh_empirical_epsilon": Measure("Empirical ε, fresh", percent=False, answer="empirical_epsilon"),
    "word_error_rate": Measure("Word error rate %, own head"),
    "fresh_word_error_rate": Measure("Word error rate %, fresh", answer="word_error_rate"),
    "word_loss_against_shuffled": Measure("Word loss against shuffled windows, own head", percent=False),
    "fresh_digits": Measure("Digits read back %, fresh", answer="digits"),
}
_TESTED = ("balanced_accuracy", "fresh_balanced_accuracy")


@dataclass
class Row:
    point: Point
    figures: dict[str, Figure] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    """Why a figure is missing."""
    p_values: dict[str, float] = field(default_factory=dict)
    """Wilcoxon's, against the unpruned model."""
    widths: dict[str, float] = field(default_factory=dict)
    """The nodes in each layer, as the mean over the folds."""


@dataclass(frozen=True)
class Results:
    rows: list[Row]
    """The first is the unpruned model."""
    attributions: dict[str, dict[str, float]]
    """For each way of pruning and each layer, the mean size of a node's attribution."""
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
        row.p_values = {name: wilcoxon(row.figures[name], unpruned.figures[name]) for name in shared}
    return Results(
        [unpruned, *others],
        {title: _means(_results(trials)) for title, trials in experiment.attributions.items()},
        sum(trial()["cpu_seconds"] for trials in experiment.stages.values() for trial in trials),
    )


def _results(trials: Sequence[Trial]) -> list[Any]:
    return [trial()["result"] for trial in trials]


def _means(folds: Sequence[dict[str, float]]) -> dict[str, float]:
    return {name: fmean(fold[name] for fold in folds) for name in folds[0]}


def _own_row(point: Point, folds: Sequence[dict[str, dict[str, float]]]) -> Row:
    row, own = (
        Row(point, widths=_means([fold["widths"] for fold in folds])),
        [fold["figures"] for fold in folds],
    )
    for name in MEASURES:
        if all(name in fold for fold in own):
            row.figures[name] = over_folds([fold[name] for fold in own])
    if epsilon := row.figures.get("empirical_epsilon"):
        low, high = (fmean(fold[end] for fold in own) for end in ("low", "high"))
        row.figures["empirical_epsilon"] = Figure(epsilon.value, low, high, epsilon.folds)
    return row


def _add_answers(row: Row, answers: Answers, controls: Sequence[Answers]) -> None:
    for name, measure in MEASURES.items():
        if measure.answer in answers and name not in row.figures:
            answer = answers[measure.answer]
            if note := answer.get("note") or _control_failure(measure.answer, controls):
                row.notes[name] = note
            else:
                row.figures[name] = Figure(answer["value"], answer["low"], answer["high"], answer["folds"])


def _control_failure(name: str, controls: Sequence[Answers]) -> str | None:
    # The empirical ε comes from the attackers on speakers, and stands or falls with them.
    name = "speaker_eer_1" if name == "empirical_epsilon" else name
    if not controls or name not in FIGURES:
        return None
    log_mel, random = (_measurement(name, control[name]) for control in controls)
    return control_failure(FIGURES[name], log_mel, random)


def _measurement(name: str, answer: dict[str, Any]) -> Measurement:
    if "note" in answer:
        return Measurement(name=name)
    estimate = Estimate(value=answer["value"], interval=(answer["low"], answer["high"]))
    return Measurement(name=name, estimate=estimate, length_alone=answer.get("length_alone"))
