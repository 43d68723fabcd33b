"""Showing how far a run has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

Report = Callable[[str, int, int], None]
"""Called with a stage's name, the steps done, and the most that it can take."""


@contextmanager
def show_progress() -> Iterator[Report]:
    """Yield a reporter that draws a bar on a terminal, and in a log prints each tenth of a stage."""
    console = Console(stderr=True, markup=False, highlight=False)
    columns = (TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        current: dict[str, TaskID] = {}

        def report(stage: str, done: int, total: int) -> None:
            if stage not in current:
                for finished in current.values():
                    progress.remove_task(finished)
                current.clear()
                current[stage] = progress.add_task(stage, total=total)
            progress.update(current[stage], completed=done)
            if not console.is_terminal and 10 * done // total > 10 * (done - 1) // total:
                console.print(f"{stage}: {done}/{total}")

        yield report
