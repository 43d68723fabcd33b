"""What several commands take."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import sqlalchemy as sa
import typer

from privsdk_server._store.database import open_database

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


@contextmanager
def transaction(location: str, *, create: bool = False) -> Iterator[sa.Connection]:
    with open_database(location, create=create) as database, database.write() as connection:
        yield connection
