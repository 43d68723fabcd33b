"""A real server on a loopback port, and the people who use it."""

import csv
import io
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
import sqlalchemy as sa
import uvicorn

from privsdk._core.model import load_model
from privsdk._core.records.coding import from_levels
from privsdk._core.records.levels import HOP_SECONDS, RecordMaker, default_clip
from privsdk._core.records.record import Noise
from privsdk_server import _accounts, _participants, _studies
from privsdk_server._app import Options, create_app
from privsdk_server._database import open_database
from privsdk_server._schema import records

REPOSITORY = Path(__file__).parents[2]
PASSWORD = "a long enough password"
DAY = 86_400
MODEL = load_model()


@dataclass
class Result:
    status: int
    out: str
    err: str

    def refused(self, *words):
        return self.status == 1 and self.err.count("\n") == 1 and all(word in self.err for word in words)


def wait_until(attempt, failure, seconds=120):
    deadline = time.monotonic() + seconds
    while True:
        try:
            return attempt()
        except failure:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def stop(process):
    process.send_signal(signal.SIGINT)
    try:
        process.wait(60)
    finally:
        process.kill()


def client(url, **options):
    return httpx.Client(base_url=url, timeout=120, trust_env=False, **{"verify": False} | options)


@contextmanager
def serving(folder, port, *flags):
    """Run `privsdk serve` in `folder`, with its output in `server.log`."""
    command = [sys.executable, "-m", "privsdk", "serve", "--port", str(port), *map(str, flags)]
    with (folder / "server.log").open("w") as log, client(f"http://127.0.0.1:{port}") as http:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        try:
            wait_until(lambda: process.poll() is not None or http.get("/join"), httpx.TransportError)
            assert process.poll() is None, (folder / "server.log").read_text()
            yield http
        finally:
            stop(process)


def on_disk(file):
    """The bytes of a SQLite database and its log.

    Another process reads them, because closing the file here would drop this one's locks on it.
    """
    files = sorted(file.parent.glob(f"{file.name}*"))
    return subprocess.run(["cat", *files], capture_output=True).stdout


def speech(windows=20, seed=0, high=0.5, card=MODEL.card):
    """Vectors that the model could give. A sealed model's levels rise with `high`, from 0 to 1."""
    rng = np.random.default_rng(seed)
    if not (sealing := card.sealing):
        return rng.normal(size=(windows, 896)).astype(np.float32)
    levels = rng.binomial(sealing.levels - 1, high, (windows, sealing.rank))
    return (from_levels(levels, sealing) @ sealing.basis).astype(np.float32)


def record(
    vectors=None, *, day=20_000, level="unordered", task=None, epsilon=None, hours=24, card=MODEL.card
):
    vectors = speech(card=card) if vectors is None else vectors
    noise = epsilon and Noise(epsilon=epsilon, clip=default_clip(card.sealing))
    maker = RecordMaker(card, day * DAY, hours, task)
    (made,) = maker.from_vectors(level, vectors, np.arange(len(vectors)) * HOP_SECONDS, noise)
    return made.model_dump(exclude_none=True)


def bearer(link):
    return {"Authorization": f"Bearer {link.token}"}


def read_csv(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


class Site(ExitStack):
    """Serves from a thread. Alice has an account."""

    def __init__(self, location, withdrawals, uploads_per_minute=10_000, public_url=None):
        super().__init__()
        self.location, self.withdrawals = location, withdrawals
        self.database = self.enter_context(open_database(location, create=True))
        with self.database.write() as connection:
            if not _accounts.any_researcher(connection):
                _accounts.add_researcher(connection, "alice", PASSWORD)
        listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        options = Options(
            database=location,
            withdrawals=withdrawals,
            url=public_url or self.url,
            uploads_per_minute=uploads_per_minute,
        )
        server = uvicorn.Server(
            uvicorn.Config(create_app(options), log_config=None, ws="none", timeout_keep_alive=600)
        )
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        self.callback(thread.join, 60)
        self.callback(setattr, server, "should_exit", True)
        self.http = self.enter_context(client(self.url))

    def add_researcher(self, name):
        with self.database.write() as connection:
            _accounts.add_researcher(connection, name, PASSWORD)

    def sign_in(self, name="alice"):
        http = self.enter_context(client(self.url))
        assert http.post("/sign-in", data={"name": name, "password": PASSWORD}).status_code == 303
        return http

    def add_study(self, owner="alice", model=MODEL, **fields):
        settings = _studies.parse_settings(**{"name": "Voice diary", "consent": "v1"} | fields)
        with self.database.write() as connection:
            study = _studies.add_study(
                connection, _accounts.find_researcher(connection, owner), settings, model
            )
            return _studies.find_study(connection, study, None)

    def enrol(self, study=None, pseudonym="P001"):
        study = study or self.add_study()
        with self.database.write() as connection:
            participant = _participants.enrol(connection, study, pseudonym)
            return _participants.issue_link(connection, study, participant, self.url)

    def upload(self, link, *batch):
        return self.http.post("/v1/records", json={"records": batch}, headers=bearer(link))

    def withdraw(self, link):
        return self.http.post("/v1/withdrawal", headers=bearer(link))

    def export(self, study_id, **parameters):
        return read_csv(self.sign_in().get(f"/studies/{study_id}/export.csv", params=parameters).content)

    def rows(self, table):
        with self.database.read() as connection:
            return connection.execute(sa.select(table)).all()

    def stored_ids(self):
        return sorted(row.id for row in self.rows(records))
