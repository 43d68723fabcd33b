"""Write an audit's files."""

from collections.abc import Mapping
from pathlib import Path

from privsdk_export.audit.report import wording
from privsdk_export.audit.report.plots import summary_svg
from privsdk_export.audit.report.table import markdown
from privsdk_export.data.files import write_files
from privsdk_export.evaluation.figures import FIGURES, QUESTIONS
from privsdk_export.evaluation.report import render_report
from privsdk_export.evaluation.result import Audit


def write_outputs(audit: Audit, originals: Mapping[str, str], folder: Path) -> Path:
    """Write the four files and return the report's path. `originals` maps file names to base64 WAV."""
    plot = summary_svg(audit)
    without_audio = {"feature_sets": {"__all__": {"reconstructions"}}}
    files = {
        "audit.json": audit.model_dump_json(indent=1, exclude=without_audio) + "\n",
        "table.md": markdown(audit),
        "plot.svg": plot,
        "report.html": _html(audit, plot, originals),
    }
    write_files(folder, files)
    return folder / "report.html"


def _html(audit: Audit, plot: str, originals: Mapping[str, str]) -> str:
    return render_report(
        Path(__file__).parent,
        audit=audit,
        subject=audit.feature_sets[0],
        sets=audit.feature_sets,
        questions=QUESTIONS,
        figures=FIGURES,
        wording=wording,
        plot=plot,
        originals=originals,
    )
