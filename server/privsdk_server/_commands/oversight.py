"""The commands of `privsdk admin` that say who may do what in a study, and who did what."""

import sys
from typing import Annotated

import typer

from privsdk._core import PrivsdkError, say
from privsdk_server._commands.options import (
    FILE,
    DatabaseOption,
    ResearcherArgument,
    StudyArgument,
    WithdrawalsOption,
    reachable_folder,
    transaction,
)
from privsdk_server._store.database import open_database
from privsdk_server._store.secrets import is_id
from privsdk_server._store.trail import OF_SERVER
from privsdk_server._store.trail_review import review
from privsdk_server._studies import team as teams
from privsdk_server._studies.accounts import account_name
from privsdk_server._studies.errors import not_found
from privsdk_server._studies.roles import FULL
from privsdk_server._studies.study import find_study

commands = typer.Typer(rich_markup_mode=None)


@commands.command()
def share(
    study: StudyArgument,
    name: ResearcherArgument,
    role: Annotated[str | None, typer.Option(help="owner (the default), coordinator or analyst.")] = None,
    site: Annotated[str | None, typer.Option(help="Limit a coordinator to this site; '' for all.")] = None,
    blinded: Annotated[bool | None, typer.Option("--blinded/--unblinded", help="Hide the arms.")] = None,
    database: DatabaseOption = FILE,
) -> None:
    """Give a researcher access to a study, or change it. What is not given stays as it was."""
    with transaction(database) as connection:
        found = find_study(connection, study, None)
        before = teams.team_of(connection, found).get(account_name(name), FULL)
        role = before.role if role is None else role.strip().lower()
        wanted = teams.parse_access(
            name,
            role,
            before.site if site is None and role == before.role else site,
            before.blinded if blinded is None else blinded,
        )
        teams.share(connection, found, wanted)
    say(f"{name} can see {found.name}, as {wanted}.")


@commands.command()
def unshare(study: StudyArgument, name: ResearcherArgument, database: DatabaseOption = FILE) -> None:
    """Take away a researcher's access to a study."""
    with transaction(database) as connection:
        found = find_study(connection, study, None)
        teams.unshare(connection, found, name)
    say(f"{name} cannot see {found.name}.")


@commands.command()
def team(study: StudyArgument, database: DatabaseOption = FILE) -> None:
    """List who has access to a study."""
    with transaction(database) as connection:
        for name, access in teams.team_of(connection, find_study(connection, study, None)).items():
            say(f"{name}: {access}")


@commands.command()
def trail(
    study: Annotated[str, typer.Argument(help=f"A study's id, a deleted one's too, or `{OF_SERVER}`.")],
    expect: Annotated[str | None, typer.Option(help="A hash from earlier, which it must still hold.")] = None,
    withdrawals: WithdrawalsOption = None,
    database: DatabaseOption = FILE,
) -> None:
    """Print an audit trail as CSV, and fail if it has been altered. `server` has the accounts' entries."""
    if study != OF_SERVER and not is_id(study):
        raise not_found("study")
    # Unlike the other commands, this one mends nothing first.
    with open_database(database) as opened:
        folder = reachable_folder(opened, withdrawals)
        found = review(opened, folder.folder if folder else None, study)
        if not found.lines and study != OF_SERVER:
            with opened.read() as connection:
                find_study(connection, study, None)
    sys.stdout.buffer.writelines(found.csv())
    sys.stdout.buffer.flush()
    for warning in found.warnings:
        say(f"warning: {warning}", err=True)
    faults, hashes = [*found.faults], {line.entry.hash for line in found.lines}
    if expect is not None and expect.strip().lower() not in hashes:
        faults.append("no entry has that hash; the trail was rewritten or cut, or --expect is mistyped")
    if faults:
        raise PrivsdkError("; ".join(faults))
