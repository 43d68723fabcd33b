"""The one way from a listing to a table with a row for each recording, whatever is found in them."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Generic, cast

from privsdk._audio.source import Source
from privsdk._core.errors import PrivsdkError
from privsdk._core.files import FileKind
from privsdk._core.workers import in_processes
from privsdk._tables.listing import Entry, Listing
from privsdk._tables.manifest import Recording
from privsdk._tables.segments import Found, Listener, play_segments
from privsdk._tables.spreadsheet import Copied, write_table
from privsdk._tables.titles import added_titles

Cells = dict[str, object]


class Analysis(ABC, Generic[Found]):
    """What one kind of table finds in a recording. It is pickled for each file that a worker takes."""

    kind: FileKind
    doing: str
    done: str
    """Such as "Measuring" and "measured"."""
    digits = 6

    @property
    @abstractmethod
    def columns(self) -> list[str]:
        """Those that it adds. `reason` and `warnings` are among them."""

    @abstractmethod
    def listen(self, entry: Entry, audio: Source) -> Listener[Found]: ...

    @abstractmethod
    def cells(self, entry: Entry, found: Found | None) -> Cells:
        """Return its cells, but for `reason` and `warnings`. `found` is None if the recording failed."""

    def add_to(self, listing: Listing, given: Path) -> None:
        listing.add(given)

    def is_empty(self, found: Found) -> bool:
        return found.reason is not None

    def analyse(self, entries: Sequence[Entry]) -> list[Found | PrivsdkError]:
        """Take the entries of one file."""
        return play_segments(
            [(cast(Recording, each.recording), partial(self.listen, each)) for each in entries]
        )

    def run(self, entries: Sequence[Entry], processes: int) -> Iterator[tuple[int, Found | PrivsdkError]]:
        """Yield each entry's index and result as it ends."""
        files: dict[object, dict[int, Entry]] = defaultdict(dict)
        for index, entry in enumerate(entries):
            if isinstance(entry.recording, PrivsdkError):
                yield index, entry.recording
            else:
                files[entry.recording.source][index] = entry
        yield from chain.from_iterable(
            in_processes(self._numbered, [(rows,) for rows in files.values()], processes)
        )

    def _numbered(self, entries: dict[int, Entry]) -> list[tuple[int, Found | PrivsdkError]]:
        return list(zip(entries, self.analyse(list(entries.values())), strict=True))

    def titles(self, listing: Listing) -> list[str]:
        """Return those of `columns`, beside the manifests' own."""
        return added_titles(self.columns, listing.titles.values())

    def row(self, entry: Entry, result: Found | PrivsdkError) -> list[object]:
        """Return a cell for each of `columns`, in their order."""
        if isinstance(result, PrivsdkError):
            cells = self.cells(entry, None) | {"reason": f"failed: {result}"}
        else:
            notes = {"reason": result.reason, "warnings": "; ".join(result.warnings) or None}
            cells = notes | self.cells(entry, result)
        return [cells.get(name) for name in self.columns]

    def write(self, path: Path, listing: Listing, results: Sequence[Found | PrivsdkError]) -> None:
        rows = (
            [
                *(Copied(entry.cells.get(name, "")) for name in listing.titles),
                *self.row(entry, result),
            ]
            for entry, result in zip(listing.entries, results, strict=True)
        )
        write_table(path, [*listing.titles.values(), *self.titles(listing)], rows, digits=self.digits)
