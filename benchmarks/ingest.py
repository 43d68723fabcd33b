"""Upload batches over loopback to a server that this script starts, before and after the table grows tenfold.

The peer is the database alone: the same rows in the same batches, sent straight through the driver.
"""

import argparse
import os
import secrets
import statistics
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import numpy as np
import sqlalchemy as sa
from _common import describe_machine
from _server import scratch_database, serving

from privsdk._core.model import Model, load_model
from privsdk._protocol.levels import RecordMaker, require_sealing
from privsdk._protocol.link import Link
from privsdk_server._store.database import open_database
from privsdk_server._store.schema import records
from privsdk_server._studies import accounts
from privsdk_server._studies.links import enrol, issue_link
from privsdk_server._studies.settings import parse_settings
from privsdk_server._studies.study import add_study, find_study

_PARTICIPANTS = 100
_DAYS = 90
_WINDOWS = 320
_CLIENTS = 2


class Trial:
    """One study on one server, in a database of its own."""

    def __init__(self, stack: ExitStack, location: str, model: Model, batch: int) -> None:
        self.database = stack.enter_context(open_database(location, create=True))
        url, _ = stack.enter_context(serving(location))
        self._http = stack.enter_context(httpx.Client(base_url=url, timeout=300, trust_env=False))
        self._links = self._enrol(model, url)
        self._batch, self._turn = batch, 0
        self._templates = _templates(model)
        self.upload(batch)
        with self.database.read() as connection:
            self._row = dict(connection.execute(records.select().limit(1)).mappings().one())

    def _enrol(self, model: Model, url: str) -> list[Link]:
        account = {"name": "benchmark", "password": secrets.token_hex()}
        with self.database.write() as connection:
            researcher = accounts.add_researcher(connection, **account)
            settings = parse_settings(name="Benchmark", consent="1", level="unordered")
            study = find_study(connection, add_study(connection, researcher, settings, model), None)
            people = [enrol(connection, study, f"P{index}") for index in range(_PARTICIPANTS)]
            links = [issue_link(connection, study, person, url) for person in people]
        self._http.post("/sign-in", data=account)
        return links

    def _rows(self, count: int) -> Iterator[list[dict[str, object]]]:
        today = int(time.time()) // 86_400
        for _ in range(count // self._batch):
            self._turn += 1
            day = today - self._turn // _PARTICIPANTS % _DAYS
            changed = {
                "participant_id": self._links[self._turn % _PARTICIPANTS].participant,
                "period_start": day * 86_400,
            }
            yield [self._row | changed | {"id": secrets.token_hex(16)} for _ in range(self._batch)]

    def fill(self, count: int) -> None:
        """Add rows without the server, which would take minutes."""
        with self.database.write() as connection:
            for rows in self._rows(count):
                connection.execute(records.insert(), rows)

    def insert_directly(self, count: int) -> float:
        batches = list(self._rows(count))
        start = time.perf_counter()
        for rows in batches:
            with self.database.write() as connection:
                connection.execute(records.insert(), rows)
        return count / (time.perf_counter() - start)

    def upload(self, count: int) -> float:
        """Return the records a second, from the first request to the last acknowledgement."""
        requests = []
        for _ in range(count // self._batch):
            self._turn += 1
            texts = (
                self._templates[index % len(self._templates)].replace("ID?", secrets.token_hex(16))
                for index in range(self._batch)
            )
            headers = {"Authorization": f"Bearer {self._links[self._turn % _PARTICIPANTS].token}"}
            body = '{"records":[' + ",".join(texts) + "]}"
            requests.append(self._http.build_request("POST", "/v1/records", content=body, headers=headers))
        start = time.perf_counter()
        with ThreadPoolExecutor(_CLIENTS) as pool:
            stored = sum(
                answer.raise_for_status().json()["stored"] for answer in pool.map(self._http.send, requests)
            )
        seconds = time.perf_counter() - start
        if stored != count:
            sys.exit(f"the server stored {stored} of {count} records")
        return count / seconds

    def page_seconds(self) -> float:
        return min(
            self._http.get(f"/studies/{self._links[0].study}").raise_for_status().elapsed.total_seconds()
            for _ in range(3)
        )

    def stored(self) -> int:
        with self.database.read() as connection:
            return connection.execute(sa.select(sa.func.count()).select_from(records)).scalar_one()


def _templates(model: Model) -> list[str]:
    """Records of a minute of speech at the default level, with a gap for the id."""
    sealing = require_sealing(model.card)
    rng = np.random.default_rng(0)
    maker = RecordMaker(model.card, int(time.time()) // 86_400 * 86_400)
    made = [maker.unordered(rng.integers(sealing.levels, size=(_WINDOWS, sealing.rank))) for _ in range(20)]
    return [record.to_json().replace(record.id, "ID?") for record in made]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", help="a postgresql:// URL whose user may create databases")
    parser.add_argument("--rows", type=int, default=100_000, help="in the smaller table")
    parser.add_argument("--batch", type=int, default=100)
    parser.add_argument("--batches", type=int, default=20, help="in each round")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()

    model, count = load_model(), arguments.batch * arguments.batches
    with ExitStack() as stack:
        trials = []
        for rows in (arguments.rows, 10 * arguments.rows):
            trials.append(
                Trial(stack, stack.enter_context(scratch_database(arguments.server)), model, arguments.batch)
            )
            trials[-1].fill(rows)
        stored = [trial.stored() for trial in trials]
        # In turns, so that whatever else the machine does weighs on both alike.
        rates = np.array([[trial.upload(count) for trial in trials] for _ in range(arguments.rounds)])
        direct = np.array([[trial.insert_directly(count) for trial in trials] for _ in range(3)])
        pages = [trial.page_seconds() for trial in trials]

    print(f"{describe_machine()}, {os.cpu_count()} cores; model {model.card.id}, {_WINDOWS} windows a record")
    print(
        f"1 worker, {_CLIENTS} clients, {arguments.rounds} rounds of {arguments.batches} x {arguments.batch}"
    )
    for index, rows in enumerate(stored):
        low, median, high = np.quantile(rates[:, index], [0, 0.5, 1])
        print(
            f"from {rows:,} rows: {median:,.0f} records/s ({low:,.0f} to {high:,.0f}); "
            f"the database alone {np.median(direct[:, index]):,.0f}; study page {pages[index]:.2f} s"
        )
    print(
        f"rate at ten times the rows, median over rounds: x{statistics.median(rates[:, 1] / rates[:, 0]):.2f}"
    )


if __name__ == "__main__":
    main()
