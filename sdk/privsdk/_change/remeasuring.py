"""Measuring a recording again with earlier measures, for a baseline or a study that is on those.

Only a session that was made without naming its measures can be. Its samples stay in this module's memory,
apart from the session, so that they are never pickled, printed or written with it. They go when the session
does, or when later recordings need the room. After that its file serves, if that has not changed. A long
stream or array keeps no samples, and is measured with the earlier measures as it goes.
"""

import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike, NDArray

from privsdk._audio.signal import Converter, as_frames
from privsdk._core.measures import bundled_measures, load_measures
from privsdk._core.windows import SAMPLE_RATE, Samples

if TYPE_CHECKING:
    from privsdk._change.session import MeasureStream, Session

EARLIER = bundled_measures()[0]
MAX_SECONDS = 610
"""Of all recordings together. That is the longest task, and 39 MB."""
MAX_STREAM_SECONDS = 62

_BYTES_A_SECOND = 4 * SAMPLE_RATE
_lock = threading.Lock()
_latest: "weakref.WeakKeyDictionary[KeptAudio, None]" = weakref.WeakKeyDictionary()
_of_session: dict[int, "KeptAudio"] = {}


class KeptAudio:
    """One recording. `open_stream` gives a stream of the earlier measures, at 16 kHz."""

    def __init__(self, sample_rate: int, open_stream: Callable[[], "MeasureStream"]) -> None:
        self.is_stream = True
        self._open_stream = open_stream
        self._stream: MeasureStream | None = None
        self._channels = self._bytes = 0
        self._parts: list[Samples] | None = []
        # The earlier measures mix several channels in another way. That is done only when it must be.
        mixing = load_measures(EARLIER).card.channels
        self._converter = Converter(sample_rate, "samples", channels=mixing, gather=SAMPLE_RATE)
        self._unmixed: list[NDArray | None] = []
        """Chunks as they came, and None for the end."""
        self._from_file: Callable[[], Session | None] = lambda: None
        self._session: Session | None = None
        with _lock:
            _latest[self] = None

    def push(self, chunk: ArrayLike, converted: Samples) -> None:
        if self._channels == 1:
            if len(converted):
                self._keep(converted)
        elif self._parts is not None and len(frames := as_frames(chunk, "samples")):
            self._channels = frames.shape[1]
            self._keep(converted if self._channels == 1 else frames.copy())

    def flush(self, converted: Samples) -> None:
        self._keep(converted if self._channels < 2 else None)
        if self._stream:
            self.measured()

    def came_from(self, path: Path, measure: Callable[[Path], "Session"]) -> None:
        if state := _state(path := path.absolute()):
            self._from_file = lambda: measure(path) if _state(path) == state else None

    def belongs_to(self, session: "Session") -> None:
        """A copy of it does not count, as its values may have been edited."""
        _of_session[id(session)] = self
        weakref.finalize(session, _of_session.pop, id(session))

    def measured(self) -> "Session | None":
        if not self._session:
            self._pour()
            self._session = self._stream.flush() if self._stream else self._from_file()
            self._stream = None
            with _lock:
                self._drop()
        return self._session

    def _keep(self, part: NDArray | None) -> None:
        with _lock:
            if self._parts is None:
                return
            if part is not None and self._channels < 2:
                self._parts.append(part)
            else:
                self._unmixed.append(part)
            self._bytes += 0 if part is None else part.nbytes
            most = MAX_STREAM_SECONDS * _BYTES_A_SECOND
            if self.is_stream and self._bytes > most:
                self._mix()
            is_long = self._stream or (self.is_stream and self._bytes > most)
            if not is_long:
                _make_room()
        if is_long:
            self._pour()

    def _pour(self) -> None:
        """Measure what is kept, and free it. From then on it is never dropped to make room."""
        with _lock:
            self._mix()
            if (parts := self._parts) is None:
                return
            self._parts, self._bytes = [], 0
            _latest.pop(self, None)
        self._stream = self._stream or self._open_stream()
        parts.reverse()
        while parts:
            self._stream.push(parts.pop())

    def _mix(self) -> None:
        if self._parts is not None and self._unmixed:
            converter = self._converter
            mixed = (converter.flush() if part is None else converter.push(part) for part in self._unmixed)
            self._parts += filter(len, mixed)
            self._unmixed, self._bytes = [], sum(part.nbytes for part in self._parts)

    def _drop(self) -> None:
        self._parts, self._unmixed = None, []
        _latest.pop(self, None)


def measured_with(session: "Session", measures_id: str) -> "Session | None":
    """Return the same recording's session under these measures, or None if its audio is gone."""
    if session.measures_id == measures_id:
        return session
    kept = _of_session.get(id(session))
    return kept.measured() if kept and measures_id == EARLIER else None


def _make_room() -> None:
    for shrink in (KeptAudio._mix, KeptAudio._drop):
        for oldest in list(_latest):
            if sum(each._bytes for each in _latest) <= MAX_SECONDS * _BYTES_A_SECOND:
                return
            shrink(oldest)


def _state(path: Path) -> tuple[int, ...] | None:
    """None for a pipe, which cannot be read twice."""
    with suppress(OSError):
        found = path.stat()
        return (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns) if path.is_file() else None
    return None
