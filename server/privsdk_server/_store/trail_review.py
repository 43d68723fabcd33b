"""Reading a trail, and telling whether anyone has changed it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

from privsdk._core import count
from privsdk._tables import csv_chunks
from privsdk_server._store import trail, trail_copy
from privsdk_server._store.database import Database
from privsdk_server._store.trail import Entry

_HEADER = "number", "time", "who", "via", "action", "participant", "detail", "check", "hash"
_LAST_SECOND = 253_402_300_799


class Line(NamedTuple):
    entry: Entry
    check: Literal["ok", "changed", "follows a gap", "only in the copy"]

    @property
    def time(self) -> str:
        at = self.entry.at
        if not isinstance(at, int) or not 0 <= at <= _LAST_SECOND:
            return str(at)
        return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%SZ}"


@dataclass(frozen=True)
class Review:
    lines: list[Line]
    faults: list[str]
    warnings: list[str]
    """What could not be checked, or may have an innocent cause."""

    def csv(self, *, bom: bool = False) -> Iterator[bytes]:
        rows = (
            [line.entry.number, line.time, *line.entry[3:-1], line.check, line.entry.hash]
            for line in self.lines
        )
        return csv_chunks([_HEADER, *rows], bom=bom)


def review(database: Database, folder: Path | None, study: str) -> Review:
    """`folder` is None if it is out of reach."""
    # The copy is read first, as it gets each entry only after the database.
    try:
        copied = trail_copy.read(folder, study) if folder else None
    except OSError:
        copied = None
    with database.read() as connection:
        stored = list(trail.entries(connection, study))
    lines = list(_check_chain(stored))
    known = {line.entry for line in lines}
    lines += [Line(entry, "only in the copy") for entry in dict.fromkeys(copied or []) if entry not in known]
    lines.sort(key=lambda line: line.entry.number)
    return Review(lines, list(_faults(lines)), list(_warnings(stored, copied)))


def _check_chain(stored: list[Entry]) -> Iterator[Line]:
    number, previous = 0, ""
    for entry in stored:
        if entry.number != number + 1:
            yield Line(entry, "follows a gap")
        else:
            yield Line(entry, "ok" if entry.hash == entry.hash_after(previous) else "changed")
        number, previous = entry.number, entry.hash


def _faults(lines: list[Line]) -> Iterator[str]:
    words = {
        "changed": "the trail was changed at {}",
        "follows a gap": "entries were removed before {}",
        "only in the copy": "the database has lost or changed {}, which the folder's copy still has",
    }
    for check, sentence in words.items():
        if numbers := [line.entry.number for line in lines if line.check == check]:
            more = f" and {len(numbers) - 1} more" if len(numbers) > 1 else ""
            yield sentence.format(f"entry {numbers[0]}{more}")


def _warnings(stored: list[Entry], copied: list[Entry] | None) -> Iterator[str]:
    for entry in stored:
        if entry.action == trail_copy.RECOVERED:
            yield (
                f"entries {entry.detail} were missing, and came back from the folder's copy; "
                "either an older database was put in place, or someone removed them"
            )
    if copied is None:
        yield "the folder of withdrawals is out of reach, so a removal of the last entries would not show"
    elif uncopied := len({entry.hash for entry in stored} - {entry.hash for entry in copied}):
        yield f"the folder's copy does not have {count(uncopied, 'line')} of the trail yet"
