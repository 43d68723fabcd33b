"""The audit trail: who did what, and when. Each study has its own, and the server has one for accounts.

An entry's hash covers the one before it. Entries are never edited, not even by a withdrawal, so none may
hold a pseudonym, an arm, a covariate's value or a note.
"""

import json
import time
from collections.abc import Iterator
from typing import Literal, NamedTuple

import sqlalchemy as sa

from privsdk_server._store.schema import trail
from privsdk_server._store.secrets import digest

OF_SERVER = "server"
"""In the place of a study's id."""
ACTS = "privsdk_acts"
"""The key in `Connection.info` under which a write transaction gathers its acts."""
_LOCK = int.from_bytes(b"trail")


class Actor(NamedTuple):
    name: str
    via: Literal["page", "command", "device", "server"]


SERVER = Actor("server", "server")
PARTICIPANT = Actor("participant", "device")


class Act(NamedTuple):
    study_id: str
    action: str
    participant_id: str
    detail: str


class Entry(NamedTuple):
    study_id: str
    number: int
    at: int
    actor: str
    via: str
    action: str
    participant_id: str
    detail: str
    hash: str

    def hash_after(self, previous: str) -> str:
        return digest(json.dumps([previous, *self[:-1]], default=repr))


def note(connection: sa.Connection, study: str, action: str, participant: str = "", detail: str = "") -> None:
    """Add an entry when the transaction commits, in the name of the actor that `Database.write` was given."""
    connection.info[ACTS].append(Act(study, action, participant, detail))


def append(connection: sa.Connection, by: Actor, acts: list[Act]) -> None:
    """Must come last in its transaction. Whoever held this lock and then waited for a row could deadlock."""
    lock(connection)
    ends = {study: end_of(connection, study) for study in {act.study_id for act in acts}}
    now, rows = int(time.time()), []
    for study, *rest in acts:
        number, previous = ends[study]
        entry = Entry(study, number + 1, now, by.name, by.via, rest[0], rest[1], rest[2], "")
        ends[study] = entry.number, entry.hash_after(previous)
        rows.append(entry._asdict() | {"hash": ends[study][1]})
    connection.execute(trail.insert(), rows)


def lock(connection: sa.Connection) -> None:
    """Until the write transaction ends. On SQLite, that has the only lock already."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK)))


def end_of(connection: sa.Connection, study: str) -> tuple[int, str]:
    """Return the last entry's number and hash."""
    query = sa.select(trail.c.number, trail.c.hash).filter_by(study_id=study).order_by(trail.c.number.desc())
    last = connection.execute(query.limit(1)).first()
    return (last.number, last.hash) if last else (0, "")


def entries(connection: sa.Connection, study: str, after: int = 0) -> Iterator[Entry]:
    query = trail.select().where(trail.c.study_id == study, trail.c.number > after).order_by(trail.c.number)
    return map(Entry._make, connection.execute(query).all())
