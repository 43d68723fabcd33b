"""The commands of `privsdk admin` for clinical scores."""

from pathlib import Path
from typing import Annotated

import typer

from privsdk._core import count, say
from privsdk_server._commands.options import FILE, DatabaseOption, StudyArgument, transaction
from privsdk_server._results.clinical import stored
from privsdk_server._results.clinical.reading import read_scores
from privsdk_server._studies.study import find_study

commands = typer.Typer(rich_markup_mode=None)


@commands.command()
def import_scores(
    study: StudyArgument,
    table: Annotated[Path, typer.Argument(help="A CSV file of pseudonym, date and scores, or REDCap's.")],
    score: Annotated[
        list[str] | None,
        typer.Option(help="A column to take; by default all, if up to five. Can be repeated."),
    ] = None,
    id_column: Annotated[str | None, typer.Option(help="If it is not pseudonym or record_id.")] = None,
    date_column: Annotated[str | None, typer.Option(help="By default date, or each form's own.")] = None,
    database: DatabaseOption = FILE,
) -> None:
    """Import dated clinical scores. A value replaces that of the same person and day."""
    scores = read_scores(table, score or [], id_column, date_column, str(table))
    with transaction(database) as connection:
        imported = stored.import_scores(connection, find_study(connection, study, None), scores)
    for line in imported.lines():
        say(line)


@commands.command()
def remove_score(
    study: StudyArgument,
    name: Annotated[str, typer.Argument(help="As the import named it.")],
    database: DatabaseOption = FILE,
) -> None:
    """Delete all values of one clinical score."""
    with transaction(database) as connection:
        removed = stored.remove_score(connection, find_study(connection, study, None), name)
    say(f"Removed {count(removed, 'value')} of {name}.")
