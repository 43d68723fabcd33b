"""The table of measures, with one row a recording."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from numpy.typing import NDArray

from privsdk._audio.source import Source
from privsdk._change.session import MeasureStream, Session
from privsdk._change.task_names import kind_of_task
from privsdk._core.errors import PrivsdkError
from privsdk._core.files import FileKind
from privsdk._core.measures import open_measures
from privsdk._tables.analysis import Analysis, Cells
from privsdk._tables.listing import Entry
from privsdk._tables.manifest import Recording
from privsdk._tables.reading import is_missing
from privsdk._tables.segments import Listener
from privsdk._voice.enrolment import Voice, checked_by

MEASURED_WITH, MEASURED_AS, SECONDS = "measured_with", "measured_as", "seconds_speech"

_OTHERS, _TEXTGRID = "others_share", "textgrid"


class Measuring(Analysis[Session]):
    """A manifest's cell `task` goes before `task`. With `textgrids`, call `name_textgrids` first."""

    # A table of change, or one that someone added columns to, goes on after these.
    kind = FileKind(
        "a table of measures", rb"[^\n]*,(privsdk_)*measured_with(,(privsdk_)*others_share)?\r?\n"
    )
    doing, done = "Measuring", "measured"

    def __init__(
        self,
        measures: str | os.PathLike[str] | None,
        task: str,
        voice: Voice | None,
        *,
        textgrids: bool = False,
    ) -> None:
        opened = open_measures(measures)
        card, self._id = opened.card, opened.id
        self._measures, self._task = measures or opened.id, card.task(task).kind
        self._voice, self._kinds, self._textgrids = voice, card.kinds, textgrids
        if textgrids:
            # What cannot give contours says so now, and not once for each row.
            MeasureStream(16_000, voice=voice, measures=self._measures, contours=True)
        self._columns = [*card.names, "reason", "absent", SECONDS, *card.conditions, "warnings"]
        self._columns += [_TEXTGRID] * textgrids + [MEASURED_AS, MEASURED_WITH]
        self._columns += [_OTHERS] * bool(checked_by(voice))

    @property
    def columns(self) -> list[str]:
        return self._columns

    def listen(self, entry: Entry, audio: Source) -> Listener[Session]:
        stream = MeasureStream(
            audio.sample_rate,
            task=self._kind(entry),
            voice=self._voice,
            measures=self._measures,
            contours=self._textgrids,
            _source=audio.name,
        )
        if not entry.output:
            return stream
        assert isinstance(entry.recording, Recording)
        return _Drawing(stream, entry.output, entry.recording.start or 0)

    def cells(self, entry: Entry, found: Session | None) -> Cells:
        cells: Cells = {MEASURED_AS: self._kind(entry), MEASURED_WITH: self._id}
        if found is None:
            return cells
        return {
            **cells,
            **found.values,
            **found.conditions,
            "absent": _describe_absent(found),
            SECONDS: found.seconds_speech,
            "warnings": "; ".join(filter(None, [*found.warnings, self.doubt_of_task(entry)])) or None,
            _TEXTGRID: str(entry.output) if entry.output and found.seconds_heard else None,
            _OTHERS: found.others_share,
        }

    def doubt_of_task(self, entry: Entry) -> str | None:
        if kind_of_task(named := entry.cells.get("task", "")) or is_missing(named):
            return None
        kinds = f"{', '.join(self._kinds[:-1])} or {self._kinds[-1]}"
        return (
            f"the task {named[:80]!r} was measured as {self._task}; if that is wrong, put {kinds} in its name"
        )

    def _kind(self, entry: Entry) -> str:
        return kind_of_task(entry.cells.get("task", "")) or self._task


def name_textgrids(entries: list[Entry], folder: Path) -> list[Path]:
    """Give each entry a file, named as Praat would. Rows that would share one add their number, from 1."""
    stems = {
        number: entry.recording.path.stem
        for number, entry in enumerate(entries, 1)
        if not isinstance(entry.recording, PrivsdkError)
    }
    uses = Counter(stem.casefold() for stem in stems.values())
    if any(times > 1 for times in uses.values()):
        # All of them, or `a` in row 2 could meet a file `a-2`.
        stems = {number: f"{stem}-{number}" for number, stem in stems.items()}
    paths = {number: folder / f"{stem}.TextGrid" for number, stem in stems.items()}
    for number, path in paths.items():
        entries[number - 1] = replace(entries[number - 1], output=path)
    return list(paths.values())


@dataclass(frozen=True)
class _Drawing:
    """Writes the contours at once, so that memory does not grow with the rows."""

    stream: MeasureStream
    path: Path
    start_seconds: float

    def push(self, chunk: NDArray) -> None:
        self.stream.push(chunk)

    def flush(self) -> Session:
        session = self.stream.flush()
        if session.contours and session.seconds_heard:
            session.contours.moved(self.start_seconds).save_textgrid(self.path)
        return replace(session, contours=None)


def _describe_absent(session: Session) -> str | None:
    """Return, for example, `jitter, shimmer: no steady voice; speech_rate: not for this task`."""
    names = defaultdict(list)
    for name, cause in session.absent.items():
        names[cause].append(name)
    groups = ((["all"] if len(own) == len(session.values) else own, cause) for cause, own in names.items())
    return "; ".join(f"{', '.join(own)}: {cause}" for own, cause in groups) or None
