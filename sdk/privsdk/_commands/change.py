"""`privsdk change`."""

import csv
from pathlib import Path
from typing import Annotated

import typer

from privsdk._change.baseline import DEFAULT_SESSIONS, MAX_SESSIONS, MIN_SESSIONS
from privsdk._change.change_table import CHANGES, write_changes
from privsdk._change.cohort import MAX_ROWS, read_cohort
from privsdk._change.report import MAX_REPORT_ROWS, REPORT, write_report
from privsdk._change.trend import BUDGET_DAYS, FALSE_FLAG_BUDGET, MAX_BUDGET, MIN_BUDGET
from privsdk._change.verdicts import Verdicts
from privsdk._commands.tables import say_prefixed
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
    false_flags: Annotated[
        float,
        typer.Option(metavar="SHARE", help=f"Of people, whom chance may flag in {BUDGET_DAYS} days."),
    ] = FALSE_FLAG_BUDGET,
) -> None:
    """Compare each session with the person's own baseline, and find lasting changes."""
    wanted = None if measures is None else [name for name in next(csv.reader([measures]), []) if name.strip()]
    if wanted == []:
        raise typer.BadParameter("name at least one column", param_hint="--measures")
    if not MIN_BUDGET <= false_flags <= MAX_BUDGET:
        raise typer.BadParameter(
            f"give a share from {MIN_BUDGET} to {MAX_BUDGET}", param_hint="--false-flags"
        )
    cohort = read_cohort(table, wanted, MAX_REPORT_ROWS if report else MAX_ROWS)
    check_output(output, [table], CHANGES)
    if report:
        check_output(report, [table, output], REPORT)
    verdicts = Verdicts(cohort, baseline, false_flags)
    for _ in with_progress(verdicts.judge(), len(verdicts.courses), "Comparing", "baselines"):
        pass
    added = write_changes(output, verdicts)
    if report:
        write_report(report, verdicts)
    _summarise(output, verdicts)
    say_prefixed(*added)
    if wanted is None and not cohort.cards and (others := cohort.unfollowed):
        say(
            f"warning: {count(len(others), 'column')} of numbers, such as {', '.join(others[:5])}, "
            "went unused; name all that you want followed in --measures",
            err=True,
        )


def _summarise(output: Path, verdicts: Verdicts) -> None:
    courses = [course for course in verdicts.courses if len(course.compared)]
    speakers = {line.speaker for line in verdicts.cohort.lines}
    changed = {
        course.line.speaker for course in courses if any(at in verdicts.lasting for at in course.compared)
    }
    say(
        f"{output}: {count(len(verdicts.distances), 'row')}, "
        f"{sum(len(course.compared) for course in courses)} after a baseline, "
        f"{(verdicts.distances > 1).sum()} unusual; "
        f"a lasting change in {len(changed)} of {count(len(speakers), 'speaker')}"
    )
    if len(versions := verdicts.cohort.cards) > 1:
        say(f"The rows of {' and '.join(sorted(versions))} cannot be compared, so each has its own baselines")
    if not courses:
        sessions = verdicts.sessions
        say(f"warning: nobody has more than {sessions} usable sessions of a task; lower --baseline", err=True)
    elif waiting := sorted(speakers - {course.line.speaker for course in courses}):
        say(
            f"{count(len(waiting), 'speaker')} with no session after the baseline yet, such as {waiting[0]!r}"
        )
    days = map(verdicts.baseline_days, courses)
    if hurried := sum(number < MIN_SESSIONS for number in days):
        say(
            f"warning: {count(hurried, 'baseline')} came from fewer than {MIN_SESSIONS} days, so usual "
            "days may look unusual; raise --baseline, or give one row a day",
            err=True,
        )
