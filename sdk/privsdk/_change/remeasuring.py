"""Measuring a recording again with earlier measures, for a baseline or a study that is on those.

Only a session that was made without naming its measures can be. Its samples stay in this module's memory,
apart from the session, so that they are never pickled, printed or written with it. They go when the session
does, or when later recordings need the room. After that its file serves, if that has not changed.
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
    from privsdk._change.session import Session

MAX_SECONDS = 610
"""Of all recordings together. That is the longest task, and 39 MB."""

_BYTES_A_SECOND = 4 * SAMPLE_RATE
_lock = threading.Lock()
_latest: "weakref.WeakKeyDictionary[KeptAudio, None]" = weakref.WeakKeyDictionary()
_of_session: dict[int, "KeptAudio"] = {}


class KeptAudio:
    """One recording. `measure` takes its 16 kHz samples in parts, and the id of the measures."""

    def __init__(self, sample_rate: int, measure: Callable[[list[Samples], str], "Session"]) -> None:
        self._measure, self._mixing = measure, load_measures(bundled_measures()[0]).card.channels
        self._converter = Converter(sample_rate, "samples", channels=self._mixing, gather=SAMPLE_RATE)
        self._channels = self._bytes = 0
        self._parts: list[Samples] | None = []
        # The first measures mix several channels in another way. That is done only when it must be.
        self._unmixed: list[NDArray | None] = []
        """Chunks as they came, and None for the end."""
        self._from_file: Callable[[str], Session | None] = lambda _: None
        self._sessions: dict[str, Session | None] = {}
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

    def came_from(self, path: Path, measure: Callable[[Path, str], "Session"]) -> None:
        if state := _state(path := path.absolute()):
            self._from_file = lambda measures_id: (
                measure(path, measures_id) if _state(path) == state else None
            )

    def belongs_to(self, session: "Session") -> None:
        """A copy of it does not count, as its values may have been edited."""
        _of_session[id(session)] = self
        weakref.finalize(session, _of_session.pop, id(session))

    def measured_with(self, measures_id: str) -> "Session | None":
        if not self._sessions.get(measures_id):
            fits = self._channels < 2 or load_measures(measures_id).card.channels == self._mixing
            with _lock:
                self._mix()
                parts = self._parts if fits else None
            found = self._from_file(measures_id) if parts is None else self._measure(parts, measures_id)
            self._sessions[measures_id] = found
        return self._sessions[measures_id]

    def _keep(self, part: NDArray | None) -> None:
        with _lock:
            if self._parts is None:
                return
            if part is not None and self._channels < 2:
                self._parts.append(part)
            else:
                self._unmixed.append(part)
            self._bytes += 0 if part is None else part.nbytes
            for shrink in (KeptAudio._mix, KeptAudio._drop):
                for oldest in list(_latest):
                    if sum(each._bytes for each in _latest) <= MAX_SECONDS * _BYTES_A_SECOND:
                        return
                    shrink(oldest)

    def _mix(self) -> None:
        if self._parts is not None and self._unmixed:
            mixed = (
                self._converter.flush() if part is None else self._converter.push(part)
                for part in self._unmixed
            )
            self._parts += filter(len, mixed)
            self._unmixed, self._bytes = [], sum(part.nbytes for part in self._parts)

    def _drop(self) -> None:
        self._parts, self._unmixed = None, []
        del _latest[self]


def measured_with(session: "Session", measures_id: str) -> "Session | None":
    """Return the same recording's session under these measures, or None if its audio is gone."""
    if session.measures_id == measures_id:
        return session
    kept = _of_session.get(id(session))
    return kept.measured_with(measures_id) if kept else None


def _state(path: Path) -> tuple[int, ...] | None:
    """None for a pipe, which cannot be read twice."""
    with suppress(OSError):
        found = path.stat()
        return (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns) if path.is_file() else None
    return None
