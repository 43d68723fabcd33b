"""`privsdk change`."""

import csv
from pathlib import Path
from typing import Annotated

import typer

from privsdk._change.baseline import DEFAULT_SESSIONS, MAX_SESSIONS, MIN_SESSIONS
from privsdk._change.change_table import CHANGES, MAX_ROWS, Cohort, judge, read_cohort, write_changes
from privsdk._change.report import MAX_REPORT_ROWS, REPORT, write_report
from privsdk._core.files import check_output
from privsdk._core.terminal import count, say, with_progress


def change(
    table: Annotated[
        Path, typer.Argument(metavar="TABLE.csv", help="Measures, with speaker and date.", readable=False)
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT.csv", help="The table to write.", readable=False)
    ],
    baseline: Annotated[
        int, typer.Option(min=MIN_SESSIONS, max=MAX_SESSIONS, metavar="N", help="Sessions in each baseline.")
    ] = DEFAULT_SESSIONS,
    measures: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="The columns to follow. They may be made elsewhere.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a page with plots.", readable=False)
    ] = None,
) -> None:
    """Compare each session with the person's own baseline, and find lasting changes."""
    wanted = None if measures is None else [name for name in next(csv.reader([measures]), []) if name.strip()]
    if wanted == []:
        raise typer.BadParameter("name at least one column", param_hint="--measures")
    cohort = read_cohort(table, wanted, MAX_REPORT_ROWS if report else MAX_ROWS)
    check_output(output, [table], CHANGES)
    if report:
        check_output(report, [table, output], REPORT)
    for _ in with_progress(judge(cohort, baseline), len(cohort.visits), "Comparing", "rows"):
        pass
    write_changes(output, cohort)
    if report:
        write_report(report, cohort, baseline)
    _summarise(output, cohort, baseline)
    if wanted is None and cohort.card is None and (others := cohort.unfollowed):
        say(
            f"warning: {count(len(others), 'column')} of numbers, such as {', '.join(others[:5])}, "
            "went unused; name all that you want followed in --measures",
            err=True,
        )


def _summarise(output: Path, cohort: Cohort, sessions: int) -> None:
    changes = [visit.change for visit in cohort.visits if visit.change]
    speakers = {visit.speaker for visit in cohort.visits}
    changed = {visit.speaker for visit in cohort.visits if visit.lasting}
    say(
        f"{output}: {count(len(cohort.visits), 'row')}, {len(changes)} after a baseline, "
        f"{sum(change.unusual for change in changes)} unusual; "
        f"a lasting change in {len(changed)} of {count(len(speakers), 'speaker')}"
    )
    if not changes:
        say(f"warning: nobody has more than {sessions} usable sessions of a task; lower --baseline", err=True)
    elif waiting := sorted(speakers - {visit.speaker for visit in cohort.visits if visit.change}):
        say(
            f"{count(len(waiting), 'speaker')} with no session after the baseline yet, such as {waiting[0]!r}"
        )
    days = [
        len({visit.time.date() for visit in visits if visit.in_baseline})
        for visits in cohort.by_person().values()
        if any(visit.change for visit in visits)
    ]
    if hurried := sum(number < MIN_SESSIONS for number in days):
        say(
            f"warning: {count(hurried, 'baseline')} came from fewer than {MIN_SESSIONS} days, so usual "
            "days may look unusual; raise --baseline, or give one row a day",
            err=True,
        )
