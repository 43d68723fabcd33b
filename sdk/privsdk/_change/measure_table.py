"""From files, folders and manifests to a table of measures, with one row a recording."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, starmap
from pathlib import Path

from privsdk._audio.inputs import is_audio, is_folder, walk
from privsdk._change.segments import measure_segments
from privsdk._change.session import Session
from privsdk._change.task_names import kind_of_task
from privsdk._core.errors import PrivsdkError
from privsdk._core.measures import TaskKind, load_measures
from privsdk._core.workers import in_processes
from privsdk._tables.manifest import Recording, parse_recording
from privsdk._tables.reading import Row, Table, is_missing
from privsdk._tables.spreadsheet import Copied, write_table
from privsdk._voice.enrolment import Voice

MEASURED_WITH, MEASURED_AS, SECONDS = "measured_with", "measured_as", "seconds_speech"

_OTHERS = "others_share"
_MANIFEST_SUFFIXES = {".csv", ".tsv", ".txt"}
_WHAT_TO_READ = ("path", "start", "end", "track", "channel")

Result = Session | PrivsdkError


@dataclass(frozen=True)
class Entry:
    cells: Row
    """The manifest's own, or only the path."""
    recording: Recording | PrivsdkError
    task: TaskKind
    warning: str | None = None


@dataclass(frozen=True)
class Listing:
    titles: dict[str, str]
    entries: list[Entry]
    ignored: list[Path]
    """Files in the folders that are not audio."""

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(entry.warning for entry in self.entries if entry.warning))


def list_recordings(
    inputs: Sequence[Path], task: TaskKind, track: int | None, channel: int | None
) -> Listing:
    """A manifest's cells `task`, `track` and `channel` go before the arguments."""
    listing = Listing({}, [], [])
    choices = {name: str(value) for name, value in (("track", track), ("channel", channel)) if value}
    for given in dict.fromkeys(inputs):
        if given.suffix.lower() in _MANIFEST_SUFFIXES and not is_folder(given):
            _list_manifest(given, task, choices, listing)
            continue
        listing.titles.setdefault("path", "path")
        for path in walk(given) if is_folder(given) else [given]:
            if path == given or is_audio(path):
                recording = Recording(path=path, track=track, channel=channel)
                listing.entries.append(Entry({"path": str(path)}, recording, task))
            else:
                listing.ignored.append(path)
    if not listing.entries:
        raise PrivsdkError(f"{inputs[0]}: holds no recordings; check the path")
    return listing


def _list_manifest(path: Path, task: TaskKind, choices: Row, listing: Listing) -> None:
    table = Table(path, ["path"], ["task", *_WHAT_TO_READ])
    table.refuse_columns([*_added_columns(), _OTHERS])
    listing.titles.update(table.titles | listing.titles)
    for number, row in table.rows():
        recording: Recording | PrivsdkError
        try:
            recording = parse_recording(
                choices | {name: row[name] for name in _WHAT_TO_READ if name in row}, path, number
            )
        except PrivsdkError as error:
            recording = error
        kind, warning = kind_of_task(named := row.get("task", "")), None
        if not kind and not is_missing(named):
            warning = (
                f"the task {named[:80]!r} was measured as {task}; "
                "if that is wrong, put vowel, reading or speech in its name"
            )
        listing.entries.append(Entry(row, recording, kind or task, warning))


def measure_all(
    entries: Sequence[Entry], processes: int, voice: Voice | None = None
) -> Iterator[tuple[int, Result]]:
    """Yield each entry's index and result as it ends."""
    files: dict[object, dict[int, tuple[Recording, TaskKind]]] = defaultdict(dict)
    for index, entry in enumerate(entries):
        if isinstance(entry.recording, PrivsdkError):
            yield index, entry.recording
        else:
            files[entry.recording.source][index] = entry.recording, entry.task
    calls = [(rows, voice) for rows in files.values()]
    if min(processes, len(calls)) > 1:
        yield from chain.from_iterable(in_processes(_measure_rows, calls, processes))
    else:
        yield from chain.from_iterable(starmap(_measure_rows, calls))


def _measure_rows(
    rows: dict[int, tuple[Recording, TaskKind]], voice: Voice | None
) -> list[tuple[int, Result]]:
    return list(zip(rows, measure_segments(list(rows.values()), voice), strict=True))


def write_measures(path: Path, listing: Listing, results: Sequence[Result], with_voice: bool = False) -> None:
    added = _added_columns() + [_OTHERS] * with_voice
    rows = (
        [
            *(Copied(entry.cells.get(name, "")) for name in listing.titles),
            *map(_added_cells(entry, result).get, added),
        ]
        for entry, result in zip(listing.entries, results, strict=True)
    )
    write_table(path, [*listing.titles.values(), *added], rows)


def _added_columns() -> list[str]:
    card = load_measures().card
    return [*card.names, "reason", SECONDS, *card.conditions, "warnings", MEASURED_AS, MEASURED_WITH]


def _added_cells(entry: Entry, result: Result) -> dict[str, object]:
    cells: dict[str, object] = {MEASURED_AS: entry.task, MEASURED_WITH: load_measures().card.id}
    if isinstance(result, PrivsdkError):
        return cells | {"reason": f"failed: {result}"}
    warnings = "; ".join(filter(None, [*result.warnings, entry.warning]))
    notes = {"reason": result.reason, SECONDS: result.seconds_speech, "warnings": warnings}
    return cells | result.values | result.conditions | notes | {_OTHERS: result.others_share}
