"""Write a comparison's files."""

from pathlib import Path

from privsdk_export.compare import plots
from privsdk_export.compare.claims import Finding
from privsdk_export.compare.experiment import Experiment
from privsdk_export.compare.results import MEASURES, Results
from privsdk_export.data.corpora import count_speakers
from privsdk_export.data.files import csv_text, write_files
from privsdk_export.data.split import FOLDS
from privsdk_export.evaluation.report import render_report

_TABLES = {
    "Health": [name for name in MEASURES if "accuracy" in name or "auc" in name],
    "Speakers": [name for name in MEASURES if "eer" in name or "epsilon" in name],
    "Words": [name for name in MEASURES if "word" in name or "digits" in name],
}
_COLUMNS = [
    "method",
    "setting",
    "measure",
    "value",
    "low",
    "high",
    "standard_error",
    "wilcoxon_p",
    *FOLDS,
    "note",
]


def write_report(experiment: Experiment, results: Results, findings: list[Finding], folder: Path) -> Path:
    drawn = {
        "trade-off": plots.trade_off_svg(results),
        "pruning": plots.pruning_svg(results),
        "layers": plots.layers_svg(results),
    }
    page = render_report(
        Path(__file__).parent,
        experiment=experiment,
        results=results,
        findings=findings,
        scored=_scored_speakers(experiment),
        tables=_TABLES,
        measures=MEASURES,
        plots=drawn,
    )
    files = {f"{name}.svg": svg for name, svg in drawn.items()}
    write_files(folder, files | {"results.csv": _csv(results), "report.html": page})
    return folder / "report.html"


def _scored_speakers(experiment: Experiment) -> dict[str, int]:
    data = experiment.setup.data
    clips = [*data.scored("clinical"), *(clip for clip in data.clips if clip.part == "test")]
    return {name: count_speakers(clip for clip in clips if clip.corpus == name) for name in data.plan.corpora}


def _csv(results: Results) -> str:
    lines = [_COLUMNS]
    for row in results.rows:
        # A model's name is the user's text, and a spreadsheet would run one that looks like a formula.
        method = "'" * row.point.method.startswith(tuple("=+-@\t\r")) + row.point.method
        for name in MEASURES:
            numbers: dict[str, float | None] = {"setting": row.point.setting}
            if figure := row.figures.get(name):
                numbers |= {"value": figure.value, "low": figure.low, "high": figure.high}
                numbers |= {"standard_error": figure.standard_error, "wilcoxon_p": row.p_values.get(name)}
                numbers |= dict(zip(FOLDS, figure.folds, strict=False))
            elif name not in row.notes:
                continue
            cells = {column: f"{number:.5g}" for column, number in numbers.items() if number is not None}
            cells |= {"method": method, "measure": name, "note": row.notes.get(name, "")}
            lines.append([cells.get(column, "") for column in _COLUMNS])
    return csv_text(lines)
