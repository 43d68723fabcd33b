"""Playing one file, which is decoded once, to all of a manifest's rows that lie in it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import Field, replace
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from numpy.typing import NDArray

from privsdk._audio.source import Source, open_source
from privsdk._core.errors import PrivsdkError
from privsdk._tables.manifest import END_SLACK_SECONDS, Recording


class Finding(Protocol):
    """What was found in one recording: a dataclass."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    @property
    def reason(self) -> str | None: ...

    @property
    def warnings(self) -> tuple[str, ...]: ...


Found = TypeVar("Found", bound=Finding)
_Found_co = TypeVar("_Found_co", bound=Finding, covariant=True)


class Listener(Protocol[_Found_co]):
    def push(self, chunk: NDArray, /) -> object: ...

    def flush(self) -> _Found_co: ...


def play_segments(
    rows: Sequence[tuple[Recording, Callable[[Source], Listener[Found]]]],
) -> list[Found | PrivsdkError]:
    """Take rows of one `Recording.source`, and what opens the listener of each.

    Each result gets the warnings of the whole file.
    """
    path, track, channel = rows[0][0].source
    try:
        with open_source(path, None, track, channel) as audio:
            segments = [_Segment(audio, *row) for row in rows]
            seconds, failure = _play(audio, segments)
            return [segment.finish(seconds, audio.warnings, failure) for segment in segments]
    except PrivsdkError as error:
        return [error] * len(rows)


def _play(audio: Source, segments: list["_Segment[Found]"]) -> tuple[float, PrivsdkError | None]:
    """Return the seconds that were decoded, and what stopped that before the end."""
    waiting = sorted(segments, key=lambda segment: segment.start, reverse=True)
    begun: list[_Segment[Found]] = []
    done = 0
    try:
        for block in audio.blocks():
            while waiting and waiting[-1].start < done + len(block):
                begun.append(waiting.pop())
            for segment in begun:
                segment.hear(block, done)
            begun = [segment for segment in begun if segment.result is None]
            done += len(block)
    except PrivsdkError as error:
        return done / audio.sample_rate, error
    return done / audio.sample_rate, None


class _Segment(Generic[Found]):
    """One row. It holds a listener only from its start to its end, so memory does not grow with the rows."""

    def __init__(
        self, audio: Source, recording: Recording, listen: Callable[[Source], Listener[Found]]
    ) -> None:
        self._audio, self._recording, self._listen = audio, recording, listen
        self.start = _frame(recording.start or 0, audio)
        self._end = _frame(recording.end or math.inf, audio)
        self._listener: Listener[Found] | None = None
        self.result: Found | PrivsdkError | None = None

    def hear(self, block: NDArray, first: int) -> None:
        try:
            self._open().push(block[max(self.start - first, 0) : self._end - first])
            if first + len(block) >= self._end:
                self.result, self._listener = self._open().flush(), None
        except PrivsdkError as error:
            self.result, self._listener = error, None

    def finish(
        self, seconds: float, warnings: list[str], failure: PrivsdkError | None
    ) -> Found | PrivsdkError:
        name, start, end = self._audio.name, self._recording.start, self._recording.end
        if self.result is None and failure:
            return failure
        if start and start >= seconds:
            return PrivsdkError(
                f"{name}: ends at {seconds:.1f} s, before the row's start of {start:g}; give it in seconds"
            )
        try:
            result = self.result or self._open().flush()
        except PrivsdkError as error:
            return error
        if isinstance(result, PrivsdkError):
            return result
        if failure:
            warnings = [*warnings, str(failure).removeprefix(f"{name}: ")]
        elif end and end > seconds + END_SLACK_SECONDS:
            warnings = [*warnings, f"ends at {seconds:.1f} s, before the row's end of {end:g}"]
        return replace(result, warnings=(*warnings, *result.warnings))

    def _open(self) -> Listener[Found]:
        self._listener = self._listener or self._listen(self._audio)
        return self._listener


def _frame(seconds: float, audio: Source) -> int:
    return round(min(seconds * audio.sample_rate, 2**62))
