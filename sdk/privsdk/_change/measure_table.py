"""From files, folders and manifests to a table of measures, with one row a recording."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from privsdk._change.session import TASKS, Session, measure_file
from privsdk._core.errors import PrivsdkError
from privsdk._core.inputs import is_audio, is_folder, walk
from privsdk._core.manifest import Recording, parse_recording
from privsdk._core.measures import Task, load_measures
from privsdk._core.spreadsheet import Copied, write_table
from privsdk._core.tables import Row, load_table
from privsdk._core.voice.enrolment import Voice
from privsdk._core.workers import in_processes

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
    task: Task


@dataclass(frozen=True)
class Listing:
    titles: dict[str, str]
    entries: list[Entry]
    ignored: list[Path]
    """Files in the folders that are not audio."""


def list_recordings(inputs: Sequence[Path], task: Task, track: int | None, channel: int | None) -> Listing:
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


def _list_manifest(path: Path, task: Task, choices: Row, listing: Listing) -> None:
    table = load_table(path, ["path"])
    table.refuse_columns([*_added_columns(), _OTHERS])
    listing.titles.update(table.titles | listing.titles)
    for line, row in table.rows:
        recording: Recording | PrivsdkError
        try:
            recording = parse_recording(
                choices | {name: row[name] for name in _WHAT_TO_READ if name in row}, path, line
            )
        except PrivsdkError as error:
            recording = error
        named = row.get("task", "").lower()
        listing.entries.append(Entry(row, recording, next((kind for kind in TASKS if kind == named), task)))


def measure_all(
    entries: Sequence[Entry], processes: int, voice: Voice | None = None
) -> Iterator[tuple[int, Result]]:
    """Yield each entry's index and result as it ends."""
    calls = [(index, entry, voice) for index, entry in enumerate(entries)]
    if min(processes, len(calls)) == 1:
        return (_attempt(*call) for call in calls)
    return in_processes(_attempt, calls, processes)


def _attempt(index: int, entry: Entry, voice: Voice | None) -> tuple[int, Result]:
    if isinstance(entry.recording, PrivsdkError):
        return index, entry.recording
    try:
        return index, measure_file(entry.recording, entry.task, voice)
    except PrivsdkError as error:
        return index, error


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
    notes = {"reason": result.reason, SECONDS: result.seconds_speech, "warnings": "; ".join(result.warnings)}
    return cells | result.values | result.conditions | notes | {_OTHERS: result.others_share}
