"""The headline figures of all feature sets in one table."""

from rich import box
from rich.table import Table
from rich.text import Text

from privsdk_export.audit.report import wording
from privsdk_export.evaluation.figures import FIGURES
from privsdk_export.evaluation.report import markdown_table
from privsdk_export.evaluation.result import Audit, Measurement

_STYLES = {"pass": "green", "miss": "red", "inconclusive": "yellow", "not measured": "dim"}


def markdown(audit: Audit) -> str:
    rows = [["", "threshold", *(each.name for each in audit.feature_sets)]]
    for name in wording.headline_figures(audit):
        found = [each.measurements[name] for each in audit.feature_sets]
        rows.append([wording.describe(found[0]), wording.threshold(audit, name), *map(_cell, found)])
    legend = "In brackets: 95% intervals from a bootstrap over speakers. log-mel and random are controls."
    return "\n".join([markdown_table(*rows), legend, *wording.caveats(audit), ""])


def terminal_table(audit: Audit) -> Table:
    headers = ("", "threshold", "verdict", *(each.name for each in audit.feature_sets))
    table = Table(
        box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 0, 0, 1), caption=" ".join(wording.caveats(audit))
    )
    for header in headers:
        table.add_column(Text(header), overflow="fold", no_wrap=not header)
    for name in wording.headline_figures(audit):
        found = [each.measurements[name] for each in audit.feature_sets]
        verdict = Text(
            found[0].verdict if name in audit.thresholds else "", _STYLES.get(found[0].verdict, "")
        )
        values = [FIGURES[name].format(each.estimate.value) if each.estimate else "-" for each in found]
        table.add_row(
            name, wording.threshold(audit, name).replace("≥", ">=").replace("≤", "<="), verdict, *values
        )
    return table


def _cell(measurement: Measurement) -> str:
    if not (estimate := measurement.estimate):
        return "not measured"
    ends = wording.interval(measurement.name, estimate).replace("%", "")
    return f"{FIGURES[measurement.name].format(estimate.value)} ({ends})"
