"""A server and a database of a benchmark's own."""

import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx
import sqlalchemy as sa


@contextmanager
def serving(location: str) -> Iterator[tuple[str, int]]:
    """Yield the server's address and its process id."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    command = [
        sys.executable,
        "-m",
        "privsdk",
        "serve",
        "--port",
        str(port),
        "--url",
        url,
        "--database",
        location,
    ]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process,
    ):
        try:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    httpx.get(f"{url}/join", trust_env=False)
                    break
                time.sleep(0.2)
            yield url, process.pid
        finally:
            process.terminate()


@contextmanager
def scratch_database(server: str) -> Iterator[str]:
    """Yield the URL of a new database on the PostgreSQL server, and drop it afterwards."""
    name = f"privsdk_benchmark_{secrets.token_hex(4)}"
    url = sa.make_url(server).set(drivername="postgresql+psycopg")
    with sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool).connect() as connection:
        if connection.exec_driver_sql("SHOW fsync").scalar() != "on":
            sys.exit("fsync is off, and no commit would reach the disk; start PostgreSQL with it on")
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        try:
            yield url.set(database=name).render_as_string(hide_password=False)
        finally:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
