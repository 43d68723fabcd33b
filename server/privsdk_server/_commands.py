"""`privsdk serve` and `privsdk admin`."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

import sqlalchemy as sa
import typer

from privsdk._core import PrivsdkError, atomic_write, count, describe_model, load_model, say
from privsdk_server import _accounts, _backup, _participants, _studies
from privsdk_server._database import open_database
from privsdk_server._export import export_csv
from privsdk_server._models import read_model
from privsdk_server._output import deliver
from privsdk_server._pseudonyms import parse_pseudonyms
from privsdk_server._withdrawals import Withdrawals, find_withdrawals, own_folder

_FILE = "privsdk.db"
_PORT = 8000
_Database = Annotated[
    str, typer.Option(envvar="PRIVSDK_DATABASE", help="A SQLite file, or a postgresql:// URL.", metavar="URL")
]
_Researcher = Annotated[str, typer.Argument(help="The name that the researcher signs in with.")]
_Study = Annotated[str, typer.Argument(help="The study's id, as `admin studies` lists it.")]
_FromStdin = Annotated[bool, typer.Option("--password-stdin", help="Read the password from standard input.")]
_URL_HELP = "The address at which phones and browsers reach the server."
_Url = Annotated[str, typer.Option(envvar="PRIVSDK_URL", help=_URL_HELP)]
_LOCAL_URL = f"http://127.0.0.1:{_PORT}"
_Withdrawals = Annotated[
    Path | None, typer.Option(help="The folder that remembers withdrawals through a restore.")
]

admin = typer.Typer(
    help="Look after a server's accounts and database.", no_args_is_help=True, rich_markup_mode=None
)


def serve(
    port: Annotated[int, typer.Option(min=1, max=65_535, help="The port to listen on.")] = _PORT,
    database: _Database = _FILE,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback needs --url.")
    ] = "127.0.0.1",
    url: Annotated[str | None, typer.Option(envvar="PRIVSDK_URL", help=_URL_HELP)] = None,
    withdrawals: _Withdrawals = None,
    workers: Annotated[int, typer.Option(min=1, help="The number of processes.")] = 1,
    uploads_per_minute: Annotated[int, typer.Option(min=1, help="The limit for one participant.")] = 120,
) -> None:
    """Receive, store and score a study's records."""
    # FastAPI takes a second to import, which `admin` can spare.
    from privsdk_server._serving import run

    run(
        host=host,
        port=port,
        location=database,
        url=url,
        folder=withdrawals,
        workers=workers,
        rate=uploads_per_minute,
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
    name: _Researcher, password_stdin: _FromStdin = False, database: _Database = _FILE
) -> None:
    """Create an account."""
    password = _read_password(password_stdin)
    with _transaction(database, create=True) as connection:
        _accounts.add_researcher(connection, name, password)
    say(f"{name} can sign in.")


@admin.command()
def set_password(name: _Researcher, password_stdin: _FromStdin = False, database: _Database = _FILE) -> None:
    """Change a password, and end that researcher's sessions."""
    password = _read_password(password_stdin)
    with _transaction(database) as connection:
        _accounts.set_password(connection, name, password)
    say(f"{name} has a new password.")


@admin.command()
def remove_researcher(name: _Researcher, database: _Database = _FILE) -> None:
    """Delete an account. Its studies stay."""
    with _transaction(database) as connection:
        _accounts.remove_researcher(connection, name)
    say(f"{name} is removed.")


@admin.command()
def add_study(
    name: Annotated[str, typer.Argument(help="Participants see it.")],
    researcher: Annotated[str, typer.Option(help="Who can see the study.")],
    consent: Annotated[str, typer.Option(help="The version of the consent form.")],
    model: Annotated[str, typer.Option(help="The model to pin: a name, id or folder.")] = "default",
    level: Annotated[str | None, typer.Option(help="ordered, unordered (the default) or pooled.")] = None,
    listen: Annotated[int | None, typer.Option(help="Seconds to listen at a time; 60 by default.")] = None,
    every: Annotated[int | None, typer.Option(help="Seconds from start to start; 600 by default.")] = None,
    epsilon: Annotated[
        float | None, typer.Option(help="Add noise, with this epsilon for each period.")
    ] = None,
    budget: Annotated[
        float | None, typer.Option(help="The most epsilon that a phone may spend in all.")
    ] = None,
    period_hours: Annotated[int | None, typer.Option(help="What one epsilon covers; 24 by default.")] = None,
    clip: Annotated[float | None, typer.Option(help="The L1 radius; by default nothing is clipped.")] = None,
    cohort: Annotated[int | None, typer.Option(help="Planned participants, for the expected error.")] = None,
    database: _Database = _FILE,
) -> None:
    """Create a study, and print its id."""
    noise = {
        "epsilon": epsilon,
        "budget": budget,
        "period_hours": period_hours,
        "clip": clip,
        "cohort": cohort,
    }
    settings = _studies.parse_settings(
        name=name, consent=consent, level=level, listen=listen, every=every, **noise
    )
    pinned = load_model(model)
    with _transaction(database) as connection:
        study = _studies.add_study(
            connection, _accounts.find_researcher(connection, researcher), settings, pinned
        )
        deliver([study], "the study was not created")
    if preview := settings.preview(pinned.card):
        for line in preview.lines():
            say(line, err=True)


@admin.command()
def studies(database: _Database = _FILE) -> None:
    """List the studies: id, model and name."""
    with _transaction(database) as connection:
        for study in _studies.list_studies(connection, None):
            say(f"{study.id}  {describe_model(study.model_name, study.model_hash)}  {study.name}")


@admin.command()
def share(study: _Study, name: _Researcher, database: _Database = _FILE) -> None:
    """Let another researcher see and run a study."""
    with _transaction(database) as connection:
        found = _studies.find_study(connection, study, None)
        _studies.share(connection, found.id, _accounts.find_researcher(connection, name))
    say(f"{name} can see {found.name}.")


@admin.command()
def enrol(
    study: _Study,
    pseudonyms: Annotated[list[str], typer.Argument(help="Codes that do not identify anyone.")],
    url: _Url = _LOCAL_URL,
    database: _Database = _FILE,
) -> None:
    """Enrol participants, and print a link for each, in order. A link cannot be shown again."""
    url, names = _participants.check_url(url), parse_pseudonyms(pseudonyms)
    if not names:
        raise PrivsdkError("the pseudonyms are empty; give one for each person")
    with _transaction(database) as connection:
        links = _participants.enrol_all(connection, _studies.find_study(connection, study, None), names, url)
        deliver((link.format() for link in links.values()), "nobody was enrolled")


@admin.command()
def new_link(
    study: _Study,
    pseudonyms: Annotated[list[str], typer.Argument(help="Participants of the study.")],
    url: _Url = _LOCAL_URL,
    withdrawals: _Withdrawals = None,
    database: _Database = _FILE,
) -> None:
    """Print a new link for each participant, in order. Their earlier links stop working."""
    url = _participants.check_url(url)
    with open_database(database) as opened:
        # Until it has a folder, the first start will copy the revocations there.
        folder = find_withdrawals(opened, withdrawals) if own_folder(opened) else None
        with opened.write() as connection:
            found = _studies.find_study(connection, study, None)
            links = _participants.replace_links(connection, found, pseudonyms, url)
            deliver((link.format() for link in links), "the earlier links still work")
        if folder:
            folder.complete_folder()


@admin.command()
def export(
    study: _Study,
    output: Annotated[Path, typer.Option("-o", "--output", help="The CSV file to write.")],
    vectors: Annotated[
        bool, typer.Option("--vectors", help="One row a vector, with its 896 values.")
    ] = False,
    database: _Database = _FILE,
) -> None:
    """Write a study's records and scores as CSV."""
    with open_database(database) as opened:
        if opened.file and output.exists() and output.samefile(opened.file):
            raise PrivsdkError(f"{output}: is the database; choose another output")
        with opened.read() as connection:
            found = _studies.find_study(connection, study, None)
            card = read_model(connection, found.model_id).card
        with atomic_write(output) as temporary, temporary.open("wb") as file:
            temporary.chmod(0o600)
            file.writelines(export_csv(opened, found, card, vectors=vectors))
    say(f"Wrote {output}.")


@admin.command()
def backup(file: Annotated[Path, typer.Argument(help="A new file.")], database: _Database = _FILE) -> None:
    """Write a snapshot of the database. The server can keep running."""
    with open_database(database) as opened:
        say(f"Wrote {count(_backup.back_up(opened, file), 'record')} to {file}.")


@admin.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file that `admin backup` wrote.")],
    withdrawals: Annotated[Path, typer.Option(help="The server's folder of withdrawals, as it is today.")],
    database: _Database = _FILE,
) -> None:
    """Fill an empty database from a backup, without those who have withdrawn since."""
    restored, left_out = _backup.restore(file, database, withdrawals)
    say(f"Restored {count(restored, 'record')}, and left out {count(left_out, 'participant')} who withdrew.")


@admin.command()
def new_withdrawals(
    folder: Annotated[Path, typer.Argument(help="The folder to create or complete.")],
    database: _Database = _FILE,
) -> None:
    """Replace a lost folder of withdrawals. It will hold only those that this database knows of."""
    with open_database(database) as opened:
        withdrawals = Withdrawals(opened, folder)
        withdrawals.complete_folder()
        withdrawals.adopt()
    say(
        f"{folder} is now this database's folder. If anyone withdrew that it does not know of, withdraw them."
    )


@contextmanager
def _transaction(location: str, *, create: bool = False) -> Iterator[sa.Connection]:
    with open_database(location, create=create) as database, database.write() as connection:
        yield connection


def _read_password(from_stdin: bool) -> str:
    if from_stdin:
        return sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")
    return typer.prompt("Password", hide_input=True, confirmation_prompt=True)
