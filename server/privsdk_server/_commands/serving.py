"""Running the workers."""

import os
import socket
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from privsdk._core import PrivsdkError, say
from privsdk._protocol import is_loopback
from privsdk_server._commands.demo import RESEARCHER, fill
from privsdk_server._store.database import Database, open_database
from privsdk_server._store.withdrawals import find_withdrawals, is_new_for_used_database
from privsdk_server._studies.accounts import any_researcher
from privsdk_server._studies.links import check_url
from privsdk_server._web.app import Options, create_app
from privsdk_server._web.join import PageOptions, why_not_built

# Workers are new processes, which inherit nothing else.
_OPTIONS_VARIABLE = "_PRIVSDK_SERVER_OPTIONS"


def worker_app() -> FastAPI:
    return create_app(Options.model_validate_json(os.environ[_OPTIONS_VARIABLE]))


def run(
    *,
    host: str,
    port: int,
    location: str,
    url: str | None,
    folder: Path | None,
    workers: int,
    rate: int,
    page: PageOptions,
    demo: bool,
) -> None:
    if url is None and not is_loopback(host):
        raise PrivsdkError(f"--host {host}: needs a TLS proxy in front; give its https:// address as --url")
    local = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    url = check_url(url or local)
    _check_port(host, port)
    with open_database(location, create=True) as database:
        withdrawals = find_withdrawals(database, folder)
        folder = withdrawals.folder
        if is_new_for_used_database(database, folder):
            say(
                f"warning: {folder} is new, and this database is not; if it is a copy, stop now, "
                "copy the files of the original's folder into it, and start again",
                err=True,
            )
        withdrawals.adopt()
        withdrawals.complete_folder()
        if revived := withdrawals.replay():
            say(f"Deleted the data of participants who had withdrawn: {revived}.")
        withdrawals.copy_trail()
        say(f"Serving {database.name} at {url}, with withdrawals kept in {folder}.")
        if demo:
            _start_demo(database, url)
        with database.read() as connection:
            if not any_researcher(connection):
                say("To sign in, first run `privsdk admin add-researcher NAME` on the same database.")
    if not_built := why_not_built():
        say(f"warning: {not_built}", err=True)
    options = Options(database=location, withdrawals=folder, url=url, uploads_per_minute=rate, page=page)
    os.environ[_OPTIONS_VARIABLE] = options.model_dump_json()
    uvicorn.run(
        f"{__name__}:worker_app",
        factory=True,
        host=host,
        port=port,
        workers=workers,
        # The access log and the WebSocket log are the places where uvicorn names a client's address.
        access_log=False,
        ws="none",
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=10,
        timeout_worker_healthcheck=60,
    )


def _start_demo(database: Database, url: str) -> None:
    password, link = fill(database, url)
    say("This demo's participants are simulated, and all of it is deleted when you stop the server.")
    say(f"Open {url} and sign in as {RESEARCHER} with the password {password}")
    say(f"To take part yourself, open {link.format()}")


def _check_port(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise PrivsdkError(f"cannot listen on {host} port {port} ({cause}); give another --port") from error
