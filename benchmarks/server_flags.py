"""False flags and planted steps on the server, in studies with three weekly tasks.

The people are those of `false_flags.py`, each on a weekday of their own. Their records pass through the
upload's code into SQLite, and the flags are the stored ones. The settings were chosen on seed 1.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator

import numpy as np
import sqlalchemy as sa
from false_flags import BASELINE, COHORT, DAYS, KINDS, Simulation

from privsdk_server._api.ingest import ingest
from privsdk_server._results.kinds import results_of
from privsdk_server._store.database import Database, open_database
from privsdk_server._store.schema import participants, session_records
from privsdk_server._store.secrets import new_id
from privsdk_server._studies import accounts
from privsdk_server._studies.days import DAY_SECONDS, WEEK_DAYS, date_of
from privsdk_server._studies.links import authenticate, enrol, issue_link
from privsdk_server._studies.models import newest_measures
from privsdk_server._studies.settings import parse_settings
from privsdk_server._studies.study import Study, add_study, find_study
from privsdk_server._studies.tasks import parse_tasks

FIRST_DAY, WEEKS = 20_000, DAYS // WEEK_DAYS
STEP_MEASURES, WITHIN = 4, 5


class Server:
    def __init__(self, database: Database, simulation: Simulation) -> None:
        self.database, self.simulation, self.card = database, simulation, newest_measures()
        with database.write() as connection:
            self.researcher = accounts.add_researcher(connection, "benchmark", new_id())

    def study(self, people: int, likeness: float, has_steps: bool) -> Iterator[bool]:
        """Yield whether each person is flagged. With steps, whether that in one of their tasks is found."""
        random, tasks = self.simulation.random, [{"kind": kind, "every_days": WEEK_DAYS} for kind in KINDS]
        settings = parse_settings(name="Weekly", consent="1", tasks=parse_tasks(tasks))
        with self.database.write() as connection:
            study = find_study(connection, add_study(connection, self.researcher, settings, self.card), None)
        # The server reads sessions by half years, so studies begin at any time of one.
        first, sought = FIRST_DAY + random.integers(DAYS), []
        for number in range(people):
            days = first + random.integers(WEEK_DAYS) + WEEK_DAYS * np.arange(WEEKS)
            values = {kind: self.simulation.days(kind, WEEKS, likeness) for kind in KINDS}
            kind, start = KINDS[number % len(KINDS)], random.integers(BASELINE, WEEKS - WITHIN + 1)
            names = self.simulation.measures.card.task(kind).measures
            chosen = random.choice(len(names), STEP_MEASURES, False)
            ways = random.choice([-1, 1], STEP_MEASURES)
            values[kind][start:, chosen] += 2 * ways * has_steps
            moved = {(names[place], way) for place, way in zip(chosen, ways, strict=True)}
            sought.append((self._send(study, days, values), kind, days[start : start + WITHIN], moved))
        results_of(self.database, study, self.card).catch_up()
        query = sa.select(*session_records.c["task", "day", "lasting"])
        with self.database.read() as connection:
            for person, kind, days, moved in sought:
                rows = connection.execute(query.filter_by(participant_id=person))
                found = [json.loads(row.lasting) for row in rows if not has_steps or _is_in(row, kind, days)]
                yield any(moved & each.items() if has_steps else each for each in found)

    def _send(self, study: Study, days: np.ndarray, values: dict[str, np.ndarray]) -> str:
        """Enrol someone, upload their compared sessions, and return their id."""
        with self.database.write() as connection:
            link = issue_link(connection, study, enrol(connection, study, f"P{new_id()}"), "http://localhost")
            person = participants.update().filter_by(id=link.participant)
            connection.execute(person.values(enrolled_at=int(days[0] - 1) * DAY_SECONDS))
            bearer = authenticate(connection, link.token)
        common = {"format_version": 2, "model_id": self.card.id, "model_hash": self.card.hash, "order": 0}
        common |= {"level": "change", "baseline": new_id(), "distance": 1.0, "conditions_changed": False}
        records = []
        for kind, theirs in values.items():
            names = self.simulation.measures.card.task(kind).measures
            for day, row in zip(days[BASELINE:], self.simulation.changes(theirs).tolist(), strict=True):
                change = list(map(dict(zip(names, row, strict=True)).get, self.card.names))
                own = {"id": new_id(), "task": kind, "day": date_of(int(day)).isoformat(), "change": change}
                records.append(common | own)
        ingest(results_of(self.database, study, self.card), bearer, json.dumps({"records": records}).encode())
        return link.participant


def _is_in(row: sa.Row, task: str, days: np.ndarray) -> bool:
    return row.task == task and row.day in days


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=400, help="for each figure")
    parser.add_argument("--cohort", type=int, default=COHORT, help="in each study")
    parser.add_argument("--seed", type=int, default=2)
    arguments = parser.parse_args()
    studies = range(arguments.people // arguments.cohort)
    with tempfile.TemporaryDirectory() as folder, open_database(f"{folder}/db", create=True) as database:
        server = Server(database, Simulation(arguments.seed, 0.1, None, 0))
        print(f"| in studies of {arguments.cohort} people, weekly at | 0.05 | 0.3 |\n|---|---|---|")
        for title, has_steps in (("Unchanged and flagged", False), ("A step found within five", True)):
            shares = (
                np.mean([list(server.study(arguments.cohort, likeness, has_steps)) for _ in studies])
                for likeness in (0.05, 0.3)
            )
            print(f"| {title} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)


if __name__ == "__main__":
    main()
