"""The trail's second copy, in the folder of withdrawals: a file for each study, and a line for each entry.

Hashes alone show neither that the last entries were cut off, nor that all were computed again. The copy
shows both, and it brings back the entries that a backup is too old to have.
"""

import json
import os
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa
from pydantic import TypeAdapter, ValidationError

from privsdk_server._store import trail as chain
from privsdk_server._store.database import Database
from privsdk_server._store.schema import trail
from privsdk_server._store.trail import Entry

RECOVERED = "recovered missing entries"
_PREFIX, _SUFFIX = "TRAIL-1-", ".jsonl"
_LINE = TypeAdapter(Entry)
_TAIL_BYTES = 2**13


def update(database: Database, folder: Path, studies: Collection[str] | None = None) -> None:
    """Add the committed entries that the copy lacks. The lock keeps workers from writing at once."""
    with database.write() as connection:
        chain.lock(connection)
        for study in studies or connection.scalars(sa.select(trail.c.study_id).distinct()).all():
            if last := _shared_end(connection, folder, study):
                new = list(chain.entries(connection, study, last.number))
            else:
                copied = {entry.hash for entry in read(folder, study)}
                new = [entry for entry in chain.entries(connection, study) if entry.hash not in copied]
            if new:
                _append(_file(folder, study), new)


def put_back(database: Database, folder: Path, *, is_restore: bool = False) -> None:
    """Continue each trail with the entries that only the copy has. Outside a restore, an entry says so."""
    with database.write() as connection:
        chain.lock(connection)
        for path in sorted(folder.glob(f"{_PREFIX}*{_SUFFIX}")):
            study = path.stem.removeprefix(_PREFIX)
            if _shared_end(connection, folder, study):
                continue
            if found := _continuation(read(folder, study), *chain.end_of(connection, study)):
                connection.execute(trail.insert(), [entry._asdict() for entry in found])
                if not is_restore:
                    chain.note(connection, study, RECOVERED, "", f"{found[0].number} to {found[-1].number}")


def read(folder: Path, study: str, last_bytes: int | None = None) -> list[Entry]:
    """A line that a crash cut short is skipped. `update` then writes it again."""
    found = []
    with suppress(FileNotFoundError), _file(folder, study).open("rb") as file:
        if last_bytes:
            file.seek(max(0, file.seek(0, os.SEEK_END) - last_bytes))
        for line in file:
            with suppress(ValidationError):
                found.append(_LINE.validate_json(line))
    return [entry for entry in found if entry.study_id == study]


def _shared_end(connection: sa.Connection, folder: Path, study: str) -> Entry | None:
    """Return the copy's last entry, if the database has it too."""
    for last in read(folder, study, _TAIL_BYTES)[-1:]:
        query = sa.select(trail.c.hash).filter_by(study_id=study, number=last.number)
        return last if connection.scalar(query) == last.hash else None
    return None


def _continuation(copied: list[Entry], number: int, previous: str) -> list[Entry]:
    by_number, found = defaultdict(list), []
    for entry in copied:
        by_number[entry.number].append(entry)
    while fitting := [one for one in by_number[number + 1] if one.hash == one.hash_after(previous)]:
        found.append(fitting[-1])
        number, previous = number + 1, found[-1].hash
    return found


def _file(folder: Path, study: str) -> Path:
    return folder / f"{_PREFIX}{study}{_SUFFIX}"


def _append(path: Path, new: list[Entry]) -> None:
    if not path.exists():
        path.touch(mode=0o600)
        # A command that root runs must not lock the server out of the file.
        with suppress(OSError, AttributeError):
            os.chown(path, path.parent.stat().st_uid, -1)
    with path.open("ab") as file:
        # Each line begins with its break, so that one that was cut short spoils no other.
        file.write("".join(f"\n{json.dumps(entry, default=repr)}" for entry in new).encode())
        file.flush()
        os.fsync(file.fileno())
