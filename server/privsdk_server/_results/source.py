"""Reading a study's records in short transactions: a slow download holds no connection or withdrawn data."""

import time
from collections.abc import Iterator

import sqlalchemy as sa

from privsdk_server._results.change.summary import IN_TIME_ORDER
from privsdk_server._results.person import Person, list_people
from privsdk_server._store.database import Database
from privsdk_server._store.schema import records
from privsdk_server._studies.study import Study

_RECORDS_AT_ONCE = 100


class Source:
    def __init__(self, database: Database, study: Study) -> None:
        self._database, self.study = database, study
        with database.read() as connection:
            people = list_people(connection, study, int(time.time()))
        self._people = sorted(people, key=lambda person: person.row.pseudonym)
        self.covariates = sorted({name for person in people for name in person.covariates})
        self.has_groups = bool(self.covariates) or any(one.row.arm or one.row.site for one in people)

    def records(self) -> Iterator[tuple[Person, sa.Row]]:
        """Yield each participant with each of their records, in time order."""
        table = self.study.table
        position = IN_TIME_ORDER if self.study.has_sessions else (records.c.period_start, records.c.id)
        for person in self._people:
            query = rest = table.select().filter_by(participant_id=person.id).order_by(*position)
            while True:
                with self._database.read() as connection:
                    rows = connection.execute(rest.limit(_RECORDS_AT_ONCE)).all()
                yield from ((person, row) for row in rows)
                if len(rows) < _RECORDS_AT_ONCE:
                    break
                rest = query.where(sa.tuple_(*position) > tuple(rows[-1]._mapping[key] for key in position))
