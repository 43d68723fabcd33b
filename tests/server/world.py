"""A real server on a loopback port, and the people who use it."""

import asyncio
import csv
import html
import io
import re
import secrets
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
from argon2 import PasswordHasher

from privsdk._core import load_measures
from privsdk._core.model import load_model
from privsdk._protocol.coding import from_levels
from privsdk._protocol.levels import HOP_SECONDS, RecordMaker, default_clip
from privsdk._protocol.link import parse_link
from privsdk._protocol.record import Noise
from privsdk_server._results.kinds import results_of
from privsdk_server._store.database import open_database
from privsdk_server._store.schema import participants, records, researchers, tokens
from privsdk_server._store.secrets import new_id
from privsdk_server._store.withdrawals import Withdrawals
from privsdk_server._studies import accounts
from privsdk_server._studies.days import date_of
from privsdk_server._studies.links import enrol, issue_link
from privsdk_server._studies.models import newest_measures, read_model
from privsdk_server._studies.roles import Access
from privsdk_server._studies.settings import parse_settings
from privsdk_server._studies.study import add_study, find_study
from privsdk_server._studies.team import share
from privsdk_server._web.app import Options, create_app

REPOSITORY = Path(__file__).parents[2]
PASSWORD = "a long enough password"
DAY = 86_400
MODEL = load_model()
# A hash names its own cost, and the real cost would be much of each test's time.
_QUICK_HASH = PasswordHasher(time_cost=1, memory_cost=8, parallelism=1).hash(PASSWORD)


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


def session(
    day, *, task="reading", baseline="b" * 32, level="change", order=0, step=None, card=None, **outcome
):
    """A change record. Without an `outcome`, its measures are usual but for those of `step`."""
    card = card or load_measures().card
    if not outcome.keys() & {"progress", "reason"}:
        change = [(step or {}).get(name, 0) + (-1) ** day / 2 for name in card.names]
        outcome = {"change": change, "distance": 1.5 if step else 0.5, "conditions_changed": False} | outcome
    fields = {"format_version": 2, "id": secrets.token_hex(16), "model_id": card.id, "model_hash": card.hash}
    when = {"day": date_of(day).isoformat(), "order": order}
    return fields | when | {"level": level, "baseline": baseline, "task": task} | outcome


def noisy_change(day, value=0.0, *, epsilon=1.0, clip=10.0, hours=24):
    """As if the noise had been 0 in the first measure."""
    card = load_measures().card
    fields = {
        key: session(day)[key] for key in ("format_version", "id", "model_id", "model_hash", "baseline")
    }
    units = [round(value * 1024 / clip)] + [0] * (len(card.names) - 1)
    period = {"period_start": day * DAY, "period_hours": hours, "noise": {"epsilon": epsilon, "clip": clip}}
    return fields | period | {"level": "change", "units": units}


def links_in(page):
    return [parse_link(html.unescape(text)) for text in re.findall(r'data-copy="(.+?)"', page.text)]


def hidden_fields(page):
    found = re.findall(r'<input type="hidden" name="(.+?)" value="(.*?)">', page.text, re.S)
    return {name: html.unescape(value) for name, value in found}


def send_table(http, study_id, table):
    return http.post(f"/studies/{study_id}/table", files={"table": ("people.csv", table)})


def confirm(http, page, *covariates):
    """Send the form of the page that asks about a table, with these boxes ticked."""
    ticked = {f"take-{name}": "on" for name in covariates}
    return http.post(page.url.join("confirm-table"), data=hidden_fields(page) | ticked)


def bearer(link):
    return {"Authorization": f"Bearer {link.token}"}


def read_csv(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


class _Server(uvicorn.Server):
    """Stops at once. uvicorn's own polls and pauses would add a fifth of a second to every test."""

    def __init__(self, config):
        super().__init__(config)
        self.stopping = threading.Event()

    async def main_loop(self):
        while not self.stopping.is_set():
            # A tick renews the header Date.
            await self.on_tick(0)
            await asyncio.to_thread(self.stopping.wait, 0.05)

    async def shutdown(self, sockets=None):
        for server in self.servers:
            server.close()
        for connection in list(self.server_state.connections):
            connection.shutdown()
        await asyncio.gather(*self.server_state.tasks)
        await self.lifespan.shutdown()


class Site(ExitStack):
    """Serves from a thread. Alice has an account."""

    def __init__(self, location, withdrawals, uploads_per_minute=10_000, public_url=None):
        super().__init__()
        self.location, self.withdrawals = location, withdrawals
        self.database = self.enter_context(open_database(location, create=True))
        with self.database.read() as connection:
            is_new = not accounts.any_researcher(connection)
        if is_new:
            self.add_researcher("alice")
        listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        options = Options(
            database=location,
            withdrawals=withdrawals,
            url=public_url or self.url,
            uploads_per_minute=uploads_per_minute,
        )
        self.app = create_app(options)
        server = _Server(uvicorn.Config(self.app, log_config=None, ws="none", timeout_keep_alive=600))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        self.callback(thread.join, 60)
        self.callback(server.stopping.set)
        self.http = self.enter_context(client(self.url))

    def add_researcher(self, name):
        with self.database.write() as connection:
            connection.execute(researchers.insert().values(id=new_id(), name=name, password_hash=_QUICK_HASH))

    def sign_in(self, name="alice"):
        http = self.enter_context(client(self.url))
        assert http.post("/sign-in", data={"name": name, "password": PASSWORD}).status_code == 303
        return http

    def add_study(self, owner="alice", model=None, **fields):
        """Of vectors, unless a level is given."""
        usual = {"name": "Voice diary", "consent": "v1", "model": "default"}
        settings = parse_settings(**usual | fields)
        model = model or (newest_measures() if settings.follows_change else MODEL)
        with self.database.write() as connection:
            study = add_study(connection, accounts.find_researcher(connection, owner), settings, model)
            return find_study(connection, study, None)

    def enrol(self, study=None, pseudonym="P001"):
        study = study or self.add_study()
        with self.database.write() as connection:
            participant = enrol(connection, study, pseudonym)
            return issue_link(connection, study, participant, self.url)

    def upload(self, link, *batch, state=None):
        headers = bearer(link) | ({"Privsdk-State": state} if state else {})
        return self.http.post("/v1/records", json={"records": batch}, headers=headers)

    def backdate(self, link, **days_ago):
        times = {column: int(time.time() - days * DAY) for column, days in days_ago.items()}
        with self.database.write() as connection:
            connection.execute(participants.update().filter_by(id=link.participant).values(times))
            if "enrolled_at" in times:
                theirs = tokens.update().filter_by(participant_id=link.participant)
                connection.execute(theirs.values(issued_at=times["enrolled_at"]))

    def person(self, link):
        with self.database.read() as connection:
            study = find_study(connection, link.study, None)
            results = results_of(self.database, study, read_model(connection, study.model_id))
        results.catch_up()
        with self.database.read() as connection:
            (person,) = results.people(connection, int(time.time()), link.participant)
        return person

    def agree(self, link, **fields):
        body = {"version": link.consent, "with_text": True} | fields
        return self.http.post("/v1/consent", json=body, headers=bearer(link))

    def stop(self, link):
        return self.http.post("/v1/stop", headers=bearer(link))

    def describe(self, link):
        return self.http.get("/v1/study", headers=bearer(link)).json()

    def join(self, study_id, name, role, site=None, blinded=False):
        """Return a new researcher with this access, signed in."""
        self.add_researcher(name)
        with self.database.write() as connection:
            share(connection, find_study(connection, study_id, None), Access(name, role, site, blinded))
        return self.sign_in(name)

    def adopt(self):
        """Do to the folder what `privsdk serve` does first."""
        folder = Withdrawals(self.database, self.withdrawals)
        folder.adopt()
        folder.complete_folder()
        return folder

    def withdraw(self, link):
        return self.http.post("/v1/withdrawal", headers=bearer(link))

    def export(self, study_id, **parameters):
        return read_csv(self.sign_in().get(f"/studies/{study_id}/export.csv", params=parameters).content)

    def rows(self, table):
        with self.database.read() as connection:
            return connection.execute(sa.select(table)).all()

    def stored_ids(self):
        return sorted(row.id for row in self.rows(records))
