"""The recordings that files, folders and manifests stand for, in order."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from privsdk._audio.inputs import is_audio, is_folder, walk
from privsdk._core.errors import PrivsdkError
from privsdk._tables.cells import Column, read_numbers
from privsdk._tables.manifest import Recording, parse_recording
from privsdk._tables.names import clean_name
from privsdk._tables.reading import Row, Table, is_missing

# A workbook is among them so that it gets the advice to save it as CSV.
_MANIFEST_SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods"}
_WHAT_TO_READ = ("path", "start", "end", "track", "channel")
# With a leading zero or many digits it is a code, which a number would change.
_NUMBER = re.compile(r"[-+\u2212]?(?!0\d|\d{13})[\d.,'\u2019 ]+(?:[eE][-+]?\d+)?")
_WHOLE_NUMBER = re.compile(r"[-+\u2212]?\d+")


@dataclass(frozen=True)
class Entry:
    cells: Row
    """The manifest's own, or only the path."""
    recording: Recording | PrivsdkError
    output: Path | None = None
    """A file that is written for this row alone."""

    @property
    def name(self) -> str:
        """For people: the path, and the part of the file if there is one."""
        name, recording = self.cells.get("path", ""), self.recording
        if isinstance(recording, PrivsdkError) or (recording.start is None and recording.end is None):
            return name
        end = "its end" if recording.end is None else f"{recording.end:g} s"
        return f"{name} ({recording.start or 0:g} s to {end})"


@dataclass
class Listing:
    """A manifest's cells `track` and `channel` go before those given here."""

    track: int | None = None
    channel: int | None = None
    titles: dict[str, str] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)
    ignored: list[Path] = field(default_factory=list)
    """Files in the folders that are not recordings."""
    passed_over: list[Path] = field(default_factory=list)
    """Recordings in folders whose feature files were taken."""
    _manifests: list[tuple[Table, range]] = field(default_factory=list)

    @property
    def paths(self) -> list[Path]:
        return [entry.recording.path for entry in self.entries if isinstance(entry.recording, Recording)]

    def add(self, given: Path) -> None:
        """Add a recording, those in a folder, or a manifest's rows."""
        if is_folder(given):
            before = len(self.entries)
            for path in walk(given):
                if is_audio(path):
                    self.add_files([path])
                else:
                    self.ignored.append(path)
            if len(self.entries) == before:
                raise PrivsdkError(f"{given}: holds no recordings; check the path")
        elif is_manifest(given):
            self._add_manifest(given)
        else:
            self.add_files([given])

    def add_files(self, paths: Iterable[Path]) -> None:
        self.titles.setdefault("path", "path")
        for path in paths:
            recording = Recording(path=path, track=self.track, channel=self.channel)
            self.entries.append(Entry({"path": str(path)}, recording))

    def _add_manifest(self, path: Path) -> None:
        table, first = Table(path, ["path"], ["task", *_WHAT_TO_READ]), len(self.entries)
        self.titles.update(table.titles | self.titles)
        choices = {name: str(value) for name in ("track", "channel") if (value := getattr(self, name))}
        for number, row in table.rows():
            cells = {name: row[name] for name in _WHAT_TO_READ if name in row}
            known = choices | {
                name: cell for name, cell in cells.items() if name not in choices or not is_missing(cell)
            }
            try:
                self.entries.append(Entry(row, parse_recording(known, path, number)))
            except PrivsdkError as error:
                self.entries.append(Entry(row, error))
        if len(self.entries) == first:
            raise PrivsdkError(f"{path}: holds no recordings; add a row for each below the header")
        self._manifests.append((table, range(first, len(self.entries))))

    def typed_cells(self) -> list[dict[str, object]]:
        """Return each entry's cells by title. A column of numbers gives numbers, and a gap None."""
        rows: list[dict[str, object]] = [
            {title: entry.cells.get(name) for name, title in self.titles.items()} for entry in self.entries
        ]
        for table, places in self._manifests:
            for name in table.titles.keys() - {"path"}:
                cells = [(place, clean_name(self.entries[place].cells.get(name, ""))) for place in places]
                # Without its invisible characters, a name keeps one person in one fold.
                is_name = name == "speaker"
                values = (
                    [cell or None for _, cell in cells] if is_name else _numbers(Column(table, name, cells))
                )
                for place, value in zip(places, values or [], strict=False):
                    rows[place][self.titles[name]] = value
        return rows


def is_manifest(path: Path) -> bool:
    return path.suffix.lower() in _MANIFEST_SUFFIXES and not is_folder(path)


def _numbers(column: Column) -> list[float | None] | list[int | None] | None:
    """Return None for a column of text, or one whose numbers could be read in two ways."""
    filled = [cell for _, cell in column.cells if not is_missing(cell)]
    if filled and all(map(_NUMBER.fullmatch, filled)):
        with suppress(PrivsdkError):
            numbers = read_numbers(column)
            if all(map(_WHOLE_NUMBER.fullmatch, filled)):
                return [None if number is None else int(number) for number in numbers]
            return numbers
    return None
