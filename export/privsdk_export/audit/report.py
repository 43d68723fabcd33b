"""Present an audit: for a privacy officer, for a README and for the terminal."""

from collections.abc import Mapping
from pathlib import Path

import rich.box
import rich.table
from rich.text import Text

from privsdk_export.audit import wording
from privsdk_export.audit.plots import ratings_svg, summary_svg
from privsdk_export.evaluation.figures import FIGURES, QUESTIONS
from privsdk_export.evaluation.report import Table, markdown_table, write_report
from privsdk_export.evaluation.result import Audit

_STYLES = {"pass": "green", "miss": "red", "inconclusive": "yellow", "not measured": "dim"}


def write_outputs(audit: Audit, originals: Mapping[str, str], folder: Path) -> Path:
    """Write the files and return the report's path. `originals` maps file names to base64 WAV."""
    without_audio = {"feature_sets": {"__all__": {"reconstructions"}}}
    files = {
        "audit.json": audit.model_dump_json(indent=1, exclude=without_audio) + "\n",
        "table.md": _markdown(audit),
        "plot.svg": summary_svg(audit),
    }
    if ratings_plot := ratings_svg(audit):
        files["ratings.svg"] = ratings_plot
    return write_report(
        folder,
        Path(__file__).with_suffix(".html.jinja"),
        files,
        audit=audit,
        subject=audit.feature_sets[0],
        sets=audit.feature_sets,
        questions=QUESTIONS,
        figures=FIGURES,
        wording=wording,
        plot=files["plot.svg"],
        ratings_plot=ratings_plot,
        originals=originals,
    )


def _markdown(audit: Audit) -> str:
    table: Table = [["", "threshold", *(each.name for each in audit.feature_sets)]]
    for name in wording.headline_figures(audit):
        found = [each.measurements[name] for each in audit.feature_sets]
        cells = (FIGURES[name].state(each.estimate) if each.estimate else "not measured" for each in found)
        table.append([wording.describe(found[0]), wording.threshold(audit, name), *cells])
    legend = "In brackets: 95% intervals from a bootstrap over speakers. log-mel and random are controls."
    return "\n".join([markdown_table(table), legend, *wording.caveats(audit), ""])


def terminal_table(audit: Audit) -> rich.table.Table:
    caption = " ".join(wording.caveats(audit))
    table = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, padding=(0, 0, 0, 1), caption=caption)
    for header in ("", "threshold", "verdict", *(each.name for each in audit.feature_sets)):
        table.add_column(Text(header), overflow="fold", no_wrap=not header)
    for name in wording.headline_figures(audit):
        found = [each.measurements[name] for each in audit.feature_sets]
        threshold = wording.threshold(audit, name).replace("≥", ">=").replace("≤", "<=")
        verdict = Text(found[0].verdict if threshold else "", _STYLES.get(found[0].verdict, ""))
        values = [FIGURES[name].format(each.estimate.value) if each.estimate else "-" for each in found]
        table.add_row(name, threshold, verdict, *values)
    return table
