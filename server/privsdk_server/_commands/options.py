"""What several commands take."""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import sqlalchemy as sa
import typer

from privsdk._core import PrivsdkError, say
from privsdk_server._store.database import Database, open_database
from privsdk_server._store.trail import Actor
from privsdk_server._store.withdrawals import Withdrawals, find_withdrawals, own_folder
from privsdk_server._studies.text import clean_label

FILE = "privsdk.db"
PORT = 8000
DatabaseOption = Annotated[
    str, typer.Option(envvar="PRIVSDK_DATABASE", help="A SQLite file, or a postgresql:// URL.", metavar="URL")
]
UrlOption = Annotated[
    str | None,
    typer.Option(envvar="PRIVSDK_URL", help="The address at which phones and browsers reach the server."),
]
WithdrawalsOption = Annotated[
    Path | None, typer.Option(help="The folder that remembers withdrawals through a restore.")
]
ResearcherArgument = Annotated[str, typer.Argument(help="The name that the researcher signs in with.")]
StudyArgument = Annotated[str, typer.Argument(help="The study's id, as `admin studies` lists it.")]


def operator() -> Actor:
    """The trail names a command by its login on this machine, which nothing verifies."""
    try:
        return Actor(clean_label(getpass.getuser(), "login"), "command")
    except (OSError, KeyError, PrivsdkError):
        return Actor("operator", "command")


def reachable_folder(database: Database, given: Path | None = None) -> Withdrawals | None:
    """A command may run before the first start, or on a machine without the folder. The server catches up."""
    if given:
        return find_withdrawals(database, given)
    # All PostgreSQL databases have one default folder, and a trial on a copy must not reach the original's.
    if (own := own_folder(database)) and (database.file or own.database == database.identity):
        with suppress(PrivsdkError):
            return find_withdrawals(database, None)
    return None


@contextmanager
def administering(location: str, folder: Path | None = None, *, create: bool = False) -> Iterator[Database]:
    """Yield the database without the studies whose date has come, and then give its folder what was done."""
    with open_database(location, create=create) as database:
        if own_folder(database) and (withdrawals := reachable_folder(database, folder)):
            with _only_warning():
                # Or else an older copy of the database would give its next entry a number that is taken.
                withdrawals.put_back_trail()
                if deleted := withdrawals.delete_expired():
                    say(f"Deleted the studies whose date had come: {deleted}.", err=True)
        yield database
        if own_folder(database) and (withdrawals := reachable_folder(database, folder)):
            with _only_warning():
                withdrawals.complete_folder()


@contextmanager
def transaction(location: str, *, create: bool = False) -> Iterator[sa.Connection]:
    with administering(location, create=create) as database, database.write(operator()) as connection:
        yield connection


@contextmanager
def _only_warning() -> Iterator[None]:
    try:
        yield
    except PrivsdkError as error:
        say(f"warning: {error}", err=True)
