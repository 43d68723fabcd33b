"""Write a comparison's files."""

from pathlib import Path

from scipy.stats import sem

from privsdk._tables import csv_chunks
from privsdk_export.compare import plots
from privsdk_export.compare.attack_setup import health_role
from privsdk_export.compare.claims import Finding
from privsdk_export.compare.experiment import Experiment
from privsdk_export.compare.results import MEASURES, Results, Row
from privsdk_export.data.corpora import count_speakers
from privsdk_export.data.split import FOLDS
from privsdk_export.evaluation.figures import FIGURES, Stated
from privsdk_export.evaluation.report import Table, write_report

_TABLES = {
    "Health": [name for name in MEASURES if "accuracy" in name or "auc" in name],
    "Ratings": [name for name in MEASURES if "severity" in name or "flagged" in name],
    "Speakers": [name for name in MEASURES if "eer" in name or "epsilon" in name],
    "Words": [name for name in MEASURES if "word" in name or "token" in name or "digits" in name],
}
_NUMBERS = ("value", "low", "high", "standard_error", "wilcoxon_p", *FOLDS)


def write_outputs(experiment: Experiment, results: Results, findings: list[Finding], folder: Path) -> Path:
    drawn = {
        "trade-off.svg": plots.trade_off_svg(results),
        "pruning.svg": plots.pruning_svg(results),
        "layers.svg": plots.layers_svg(results),
    }
    return write_report(
        folder,
        Path(__file__).with_suffix(".html.jinja"),
        drawn | {"results.csv": _csv(results)},
        experiment=experiment,
        results=results,
        findings=findings,
        scored=_scored_speakers(experiment),
        tables={title: table for title, names in _TABLES.items() if (table := _table(results, names))},
        confounds={
            FIGURES[name].description: FIGURES[name].state(one) for name, one in results.confounds.items()
        },
        plots=drawn,
    )


def _table(results: Results, names: list[str]) -> Table:
    """Leave out the measures that no method has, and return no table if that is all of them."""
    names = [name for name in names if any(name in row.figures or name in row.notes for row in results.rows)]
    table: Table = [["Method", *(MEASURES[name].description for name in names)]]
    for row in results.rows:
        title = row.point.name + (" (control)" if row.point.kind == "control" else "")
        table.append([title, *(_cell(row, name) for name in names)])
    return table if names else []


def _cell(row: Row, name: str) -> str | Stated:
    if name not in row.figures:
        return "not measured" if name in row.notes else ""
    stated = MEASURES[name].state(row.figures[name])
    error = f" ± {MEASURES[name].format(sem(row.folds[name]))}" if name in row.folds else ""
    return Stated(
        stated.value + error,
        stated.detail + (f", p = {row.p_values[name]:.2f}" if name in row.p_values else ""),
    )


def _scored_speakers(experiment: Experiment) -> dict[str, int]:
    data = experiment.setup.data
    clips = [*data.scored(health_role(data)), *(clip for clip in data.clips if clip.part == "test")]
    return {name: count_speakers(clip for clip in clips if clip.corpus == name) for name in data.plan.corpora}


def _csv(results: Results) -> str:
    columns = ["method", "setting", "measure", *_NUMBERS, "note"]
    lines: list[list[str | float | None]] = [[*columns]]
    for row in results.rows:
        for name in MEASURES:
            numbers: dict[str, float | None] = {"setting": row.point.setting}
            if figure := row.figures.get(name):
                numbers |= {"value": figure.value, "low": figure.low, "high": figure.high}
            elif name not in row.notes:
                continue
            if folds := row.folds.get(name):
                numbers |= {"standard_error": sem(folds), "wilcoxon_p": row.p_values.get(name)}
                numbers |= dict(zip(FOLDS, folds, strict=True))
            cells: dict[str, str | float | None] = {
                **numbers,
                "method": row.point.method,
                "measure": name,
                "note": row.notes.get(name, ""),
            }
            lines.append([cells.get(column) for column in columns])
    return b"".join(csv_chunks(lines, digits=5)).decode()
