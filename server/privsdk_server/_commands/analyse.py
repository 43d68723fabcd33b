"""`privsdk analyse`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from privsdk._core import check_output, say
from privsdk_server._results.analysis.findings import REPORT, analyse_table


def analyse(
    table: Annotated[
        Path,
        typer.Argument(
            metavar="TABLE.csv",
            help="A study's export, or any table with speaker or pseudonym, date and arm.",
            readable=False,
        ),
    ],
    endpoint: Annotated[str, typer.Option(metavar="COLUMN", help="The outcome to follow over time.")],
    control: Annotated[
        str | None,
        typer.Option(
            metavar="ARM", help="By default the arm that is named like a control, or else the first."
        ),
    ] = None,
    task: Annotated[
        str | None, typer.Option(metavar="NAME", help="Needed if the endpoint has values in several tasks.")
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A clinical score to correlate with, within people.")
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Also write a page with plots and methods.", readable=False),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Compare how an endpoint changes over time in each arm."""
    if report:
        check_output(report, [table], REPORT)
    findings = analyse_table(table, endpoint, control, task, against)
    if report:
        findings.write_report(report)
    for line in json.dumps(findings.document(), indent=2).splitlines() if as_json else findings.lines():
        say(line)
    for note in findings.notes:
        say(f"note: {note}", err=True)
