"""Load a large study's pages and exports from a server that this script starts.

The peer is the least that a list without stored summaries would do: fetch every session's row.
Twenty people are simulated through the upload's own code, and the others are copies of them.
"""

import argparse
import json
import os
import secrets
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import sqlalchemy as sa
from _common import describe_machine
from _server import scratch_database, serving

from privsdk._protocol import Link
from privsdk_server._api.ingest import ingest
from privsdk_server._commands.demo import Story, simulate
from privsdk_server._results.kinds import results_of
from privsdk_server._store.database import Database, open_database
from privsdk_server._store.schema import participants, session_records, tokens
from privsdk_server._store.secrets import digest, new_id
from privsdk_server._store.withdrawals import Withdrawals
from privsdk_server._studies import accounts
from privsdk_server._studies.days import date_of, today
from privsdk_server._studies.links import authenticate
from privsdk_server._studies.models import newest_measures
from privsdk_server._studies.settings import parse_settings
from privsdk_server._studies.study import Study, add_study, find_study

_SIMULATED = 20
_ACCOUNT = {"name": "benchmark", "password": secrets.token_hex()}


def _fill(database: Database, people: int, days: int) -> list[Link]:
    rng, settings = np.random.default_rng(0), parse_settings(name="Big", consent="1", endpoints="speech_rate")
    with database.write() as connection:
        researcher = accounts.add_researcher(connection, **_ACCOUNT)
        key = add_study(connection, researcher, settings, newest_measures())
        study = find_study(connection, key, None)
    stories = Story(days), Story(days), Story(days), Story(days, step={"pitch": 3}, step_at=20)
    links = [
        simulate(database, study, f"P{index}", stories[index % 4], rng, arm="AB"[index % 2])
        for index in range(_SIMULATED)
    ]
    with database.write() as connection:
        for index in range(_SIMULATED, people):
            original, copy = links[index % _SIMULATED].participant, new_id()
            _copy(connection, participants.c.id, original, id=copy, pseudonym=f"P{index}")
            _copy(connection, tokens.c.participant_id, original, participant_id=copy, hash=digest(copy))
            _copy(connection, session_records.c.participant_id, original, participant_id=copy)
    return links


def _copy(connection: sa.Connection, key: sa.Column, original: str, **changed: str) -> None:
    table = key.table
    values = [sa.literal(changed[column.name]) if column.name in changed else column for column in table.c]
    connection.execute(table.insert().from_select(list(table.c), sa.select(*values).where(key == original)))


def _fetch_sessions(database: Database) -> int:
    with database.read() as connection:
        columns = session_records.c["participant_id", "day", "task", "change"]
        return len(connection.execute(sa.select(*columns)).all())


def _upload_a_day(http: httpx.Client, database: Database, link: Link) -> int:
    """Send the last day's three sessions again under new ids."""
    query = sa.select(session_records.c.content).filter_by(participant_id=link.participant)
    with database.read() as connection:
        last = connection.scalars(query.order_by(session_records.c.day.desc()).limit(3)).all()
    body = {"records": [json.loads(content) | {"id": new_id()} for content in last]}
    answer = http.post("/v1/records", json=body, headers={"Authorization": f"Bearer {link.token}"})
    return answer.raise_for_status().json()["stored"]


def _upload_and_show(http: httpx.Client, database: Database, link: Link) -> int:
    """The page has to judge the new sessions first."""
    _upload_a_day(http, database, link)
    return _download(http, f"/studies/{link.study}/participants/{link.participant}")


def _report_years(database: Database, study: Study, rounds: int = 56) -> None:
    """Time taking and judging a day's three sessions, for eight weeks on end, so that checkpoints move."""
    results = results_of(database, study, newest_measures())
    for years in (1, 10):
        story = Story(365 * years + rounds, stopped=rounds)
        link = simulate(database, study, f"Years{years}", story, np.random.default_rng(0))
        query = sa.select(session_records.c.content).filter_by(participant_id=link.participant)
        with database.read() as connection:
            bearer = authenticate(connection, link.token)
            latest = connection.scalars(query.order_by(session_records.c.day.desc()).limit(3 * rounds)).all()
        start = time.process_time()
        for index in range(rounds):
            later = {"day": date_of(today() - rounds + index).isoformat()}
            day = [json.loads(one) | later | {"id": new_id()} for one in latest[3 * index : 3 * index + 3]]
            ingest(results, bearer, json.dumps({"records": day}).encode())
            results.catch_up(link.participant)
        print(f"a day after {years} years: processor {1000 * (time.process_time() - start) / rounds:.1f} ms")


def _download(http: httpx.Client, path: str) -> int:
    with http.stream("GET", path) as answer:
        return sum(map(len, answer.raise_for_status().iter_bytes()))


def _processor_seconds(process: int) -> float:
    user, system = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _report(what: str, action: Callable[[], int], process: int, rounds: int = 1) -> None:
    """The process's own time says what an idle machine would take, when this one is busy."""
    seconds, busy_before = [], _processor_seconds(process)
    for _ in range(rounds):
        start = time.perf_counter()
        size = action()
        seconds.append(time.perf_counter() - start)
    busy = (_processor_seconds(process) - busy_before) / rounds
    spread = f" ({min(seconds):.2f} to {max(seconds):.2f})" if rounds > 1 else ""
    print(
        f"{what}: {statistics.median(seconds):.2f} s{spread}, processor {busy:.2f} s, size {size:,}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", nargs="?", help="a postgresql:// URL; without one, a SQLite file is used")
    parser.add_argument("--people", type=int, default=1000)
    parser.add_argument("--days", type=int, default=180)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--exports", action="store_true", help="time the exports too, once")
    arguments = parser.parse_args()

    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        if arguments.server:
            location = stack.enter_context(scratch_database(arguments.server))
        else:
            location = f"{folder}/study.db"
        database = stack.enter_context(open_database(location, create=True))
        link, *_ = _fill(database, arguments.people, arguments.days)
        Withdrawals(database, Path(folder, "withdrawals")).adopt()
        url, server = stack.enter_context(serving(location))
        http = stack.enter_context(httpx.Client(base_url=url, timeout=600, trust_env=False))
        http.post("/sign-in", data=_ACCOUNT)
        print(f"{describe_machine()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
        print(f"{arguments.people} people, {arguments.days} days, three daily tasks")
        pages = {
            "the list": "",
            "the list, by adherence": "?sort=adherence",
            "one participant": f"/participants/{link.participant}",
            "the arms": "/arms",
        }
        for what, path in pages.items():
            _report(what, partial(_download, http, f"/studies/{link.study}{path}"), server, arguments.rounds)
        _report(
            "a day's upload and its page",
            partial(_upload_and_show, http, database, link),
            server,
            arguments.rounds,
        )
        _report("a day's upload", partial(_upload_a_day, http, database, link), server, arguments.rounds)
        _report("fetching every session", partial(_fetch_sessions, database), os.getpid())
        for name in ("export.csv", "vectors.parquet") if arguments.exports else ():
            _report(name, partial(_download, http, f"/studies/{link.study}/{name}"), server)
        with database.read() as connection:
            study = find_study(connection, link.study, None)
        _report_years(database, study)


if __name__ == "__main__":
    main()
