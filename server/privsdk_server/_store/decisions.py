"""What else a restore must not undo: who has stopped, whose access has ended, and the dates of deletion.

Each is a mark in the folder of withdrawals. Its name is an id, and then numbers of 16 hexadecimal digits.
"""

import sqlalchemy as sa

from privsdk_server._store.database import upsert
from privsdk_server._store.schema import ended_grants, members, participants, researchers, studies
from privsdk_server._store.trail import note

KINDS = "stop", "grant", "date"
REPEATED = "repeated from the folder of withdrawals"
Marks = dict[str, set[str]]


def marks_of(connection: sa.Connection) -> Marks:
    stopped = sa.select(participants.c.id, participants.c.stopped_at)
    dated = sa.select(studies.c.id, studies.c.delete_set_at, studies.c.delete_on)
    return {
        "stop": set(map(_name, connection.execute(stopped.where(participants.c.stopped_at.is_not(None))))),
        "grant": set(connection.scalars(sa.select(ended_grants.c.id))),
        "date": set(map(_name, connection.execute(dated.where(studies.c.delete_set_at > 0)))),
    }


def repeat(connection: sa.Connection, marks: Marks) -> None:
    """Do what the database lacks."""
    known = marks_of(connection)
    for name in marks["stop"] - known["stop"]:
        active = participants.update().filter_by(id=name[:32], stopped_at=None, withdrawn_at=None)
        if connection.execute(active.values(stopped_at=int(name[32:], 16))).rowcount:
            study = connection.scalars(sa.select(participants.c.study_id).filter_by(id=name[:32])).one()
            note(connection, study, "stopped", name[:32], REPEATED)
    for grant in marks["grant"] - known["grant"]:
        holder = sa.select(members.c.study_id, researchers.c.name).join(researchers)
        for study, researcher in connection.execute(holder.where(members.c.grant_id == grant)).all():
            note(connection, study, "took access away", "", f"{researcher}; {REPEATED}")
        end_grant(connection, grant)
    # The latest decision holds. An earlier date that was put off must delete nothing.
    for name in sorted(marks["date"] - known["date"], reverse=True):
        set_at, day = int(name[32:48], 16), int(name[48:], 16)
        older = studies.update().where(studies.c.id == name[:32], studies.c.delete_set_at < set_at)
        if connection.execute(older.values(delete_set_at=set_at, delete_on=day or None)).rowcount:
            note(connection, name[:32], "set the date of deletion", "", REPEATED)


def end_grant(connection: sa.Connection, grant: str) -> None:
    connection.execute(members.delete().filter_by(grant_id=grant))
    connection.execute(upsert(connection, ended_grants).values(id=grant).on_conflict_do_nothing())


def _name(row: sa.Row) -> str:
    return row[0] + "".join(f"{number or 0:016x}" for number in row[1:])
