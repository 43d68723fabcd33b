"""`privsdk serve` and `privsdk admin`."""

import signal
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from privsdk._core import count, say
from privsdk_server._commands import oversight, scores, study
from privsdk_server._commands.options import (
    FILE,
    PORT,
    DatabaseOption,
    ResearcherArgument,
    UrlOption,
    WithdrawalsOption,
    administering,
    operator,
    transaction,
)
from privsdk_server._store import backups
from privsdk_server._store.database import open_database
from privsdk_server._store.trail import OF_SERVER
from privsdk_server._store.withdrawals import Withdrawals
from privsdk_server._studies import accounts

_FromStdin = Annotated[bool, typer.Option("--password-stdin", help="Read the password from standard input.")]

admin = typer.Typer(
    help="Look after a server's accounts, studies and database.", no_args_is_help=True, rich_markup_mode=None
)
admin.add_typer(study.commands)
admin.add_typer(oversight.commands)
admin.add_typer(scores.commands)


def serve(
    context: typer.Context,
    port: Annotated[int, typer.Option(min=1, max=65_535, help="The port to listen on.")] = PORT,
    database: DatabaseOption = FILE,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback needs --url.")
    ] = "127.0.0.1",
    url: UrlOption = None,
    withdrawals: WithdrawalsOption = None,
    workers: Annotated[int, typer.Option(min=1, help="The number of processes.")] = 1,
    uploads_per_minute: Annotated[int, typer.Option(min=1, help="The limit for one participant.")] = 120,
    allow_origin: Annotated[
        list[str] | None, typer.Option(help="Another site whose pages may take part. Can be repeated.")
    ] = None,
    app_package: Annotated[str | None, typer.Option(help="The package of the study's Android app.")] = None,
    app_url: Annotated[str | None, typer.Option(help="Where participants get that app.")] = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Serve a throwaway study of simulated people, and no database.")
    ] = False,
) -> None:
    """Receive, store and score a study's records."""
    # FastAPI takes a second to import, which `admin` can spare.
    from privsdk_server._commands.serving import run
    from privsdk_server._web.join import parse_page_options

    if demo:
        _clean_up_when_stopped(context)
        folder = Path(context.with_resource(tempfile.TemporaryDirectory(prefix="privsdk-demo-")))
        database, withdrawals = str(folder / FILE), None
    run(
        host=host,
        port=port,
        location=database,
        url=url,
        folder=withdrawals,
        workers=workers,
        rate=uploads_per_minute,
        page=parse_page_options(allow_origin or [], app_package, app_url),
        demo=demo,
    )


@admin.callback()
def _clean_up_when_stopped(context: typer.Context) -> None:
    # By default these signals end Python at once, and would leave half a backup or export in a hidden file.
    for stop in signal.Signals:
        if stop.name in ("SIGTERM", "SIGHUP") and signal.getsignal(stop) == signal.SIG_DFL:
            signal.signal(stop, lambda number, _frame: sys.exit(128 + number))
            context.call_on_close(partial(signal.signal, stop, signal.SIG_DFL))


@admin.command()
def add_researcher(
    name: ResearcherArgument, password_stdin: _FromStdin = False, database: DatabaseOption = FILE
) -> None:
    """Create an account."""
    password = _read_password(password_stdin)
    with transaction(database, create=True) as connection:
        accounts.add_researcher(connection, name, password)
    say(f"{name} can sign in.")


@admin.command()
def set_password(
    name: ResearcherArgument, password_stdin: _FromStdin = False, database: DatabaseOption = FILE
) -> None:
    """Change a password, and sign that researcher out everywhere."""
    password = _read_password(password_stdin)
    with transaction(database) as connection:
        accounts.set_password(connection, name, password)
    say(f"{name} has a new password.")


@admin.command()
def remove_researcher(name: ResearcherArgument, database: DatabaseOption = FILE) -> None:
    """Delete an account. Its studies stay."""
    with transaction(database) as connection:
        accounts.remove_researcher(connection, name)
    say(f"{name} is removed.")


@admin.command()
def backup(
    file: Annotated[Path, typer.Argument(help="A new file.")], database: DatabaseOption = FILE
) -> None:
    """Write a snapshot of the database. The server can keep running."""
    with administering(database) as opened:
        say(f"Wrote {count(backups.back_up(opened, file, operator()), 'record')} to {file}.")


@admin.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file that `admin backup` wrote.")],
    withdrawals: Annotated[Path, typer.Option(help="The server's folder of withdrawals, as it is today.")],
    database: DatabaseOption = FILE,
) -> None:
    """Fill an empty database from a backup, without those who have withdrawn since."""
    restored, left_out = backups.restore(file, database, withdrawals, operator())
    say(f"Restored {count(restored, 'record')}, and left out {count(left_out, 'participant')} who withdrew.")


@admin.command()
def new_withdrawals(
    folder: Annotated[Path, typer.Argument(help="The folder to create or complete.")],
    database: DatabaseOption = FILE,
) -> None:
    """Replace a lost folder of withdrawals. It will hold only those that this database knows of."""
    with open_database(database) as opened:
        withdrawals = Withdrawals(opened, folder)
        withdrawals.adopt()
        withdrawals.put_back_trail()
        opened.record(operator(), OF_SERVER, "replaced the folder of withdrawals")
        withdrawals.complete_folder()
    say(
        f"{folder} is now this database's folder. If anyone withdrew that it does not know of, withdraw them."
    )


def _read_password(from_stdin: bool) -> str:
    if from_stdin:
        return sys.stdin.readline(2 * accounts.MAX_PASSWORD_CHARACTERS).removeprefix("\ufeff").rstrip("\r\n")
    return typer.prompt("Password", hide_input=True, confirmation_prompt=True)
