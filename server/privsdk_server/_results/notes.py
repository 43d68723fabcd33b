"""What coordinators wrote about a participant. A note may acknowledge lasting changes."""

import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa
from pydantic import TypeAdapter

from privsdk_server._results.flags import Flag
from privsdk_server._store.database import upsert
from privsdk_server._store.schema import notes, participants
from privsdk_server._store.secrets import digest
from privsdk_server._store.trail import note
from privsdk_server._studies.errors import InvalidField
from privsdk_server._studies.study import Study
from privsdk_server._studies.text import clean_paragraphs

MAX_NOTE_CHARACTERS = 2000
_FLAGS = TypeAdapter(list[Flag])


@dataclass(frozen=True)
class Note:
    written_at: int
    author: str
    text: str | None
    """None for a blinded reader, if its author knew the arms."""
    flags: list[Flag]


def add_note(
    connection: sa.Connection, study: Study, participant: str, text: str, flags: Collection[Flag], key: str
) -> None:
    """The same text with the same `key` is one note."""
    if not (text := clean_paragraphs(text, "note", MAX_NOTE_CHARACTERS)):
        raise InvalidField("note", "say what was done")
    # The lock makes a withdrawal wait for the commit, and so delete this note too.
    active = sa.select(participants.c.id).filter_by(id=participant, withdrawn_at=None)
    if connection.scalar(active.with_for_update(key_share=True)):
        row = {"participant_id": participant, "id": digest(key + text)[:32], "written_at": int(time.time())}
        row |= {"author": study.access.name, "blinded": study.access.blinded, "text": text}
        row |= {"flags": _FLAGS.dump_json(list(flags)).decode()}
        insert = upsert(connection, notes).values(row).on_conflict_do_nothing()
        if connection.execute(insert.execution_options(preserve_rowcount=True)).rowcount:
            note(connection, study.id, "acknowledged" if flags else "wrote a note", participant)


def read_notes(
    connection: sa.Connection, whose: sa.ColumnElement[bool], *, blinded: bool
) -> dict[str, list[Note]]:
    """Return each participant's notes, the newest first."""
    found = defaultdict(list)
    query = sa.select(notes).join(participants).where(whose).order_by(notes.c.written_at.desc())
    for row in connection.execute(query):
        flags = _FLAGS.validate_json(row.flags)
        text = None if blinded and not row.blinded else row.text
        found[row.participant_id].append(Note(row.written_at, row.author, text, flags))
    return found
