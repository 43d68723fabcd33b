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

from numpy.typing import ArrayLike

from privsdk._audio.signal import Converter, as_frames
from privsdk._core.measures import bundled_measures, load_measures
from privsdk._core.windows import SAMPLE_RATE, Samples

if TYPE_CHECKING:
    from privsdk._change.session import Session

MAX_SECONDS = 610
"""Of all recordings together. That is the longest task, and 39 MB."""

_lock = threading.Lock()
_latest: "weakref.WeakKeyDictionary[KeptAudio, None]" = weakref.WeakKeyDictionary()
_of_session: dict[int, "KeptAudio"] = {}


class KeptAudio:
    """One recording. `measure` takes its 16 kHz samples in parts, and the id of the measures."""

    def __init__(self, sample_rate: int, measure: Callable[[list[Samples], str], "Session"]) -> None:
        self._measure, self._mixing = measure, load_measures(bundled_measures()[0]).card.channels
        # Several channels are mixed here a second time, as the first measures mix them.
        self._converter = Converter(sample_rate, "samples", channels=self._mixing)
        self._channels = self._samples = 0
        self._parts: list[Samples] | None = []
        self._from_file: Callable[[str], Session | None] = lambda _: None
        self._sessions: dict[str, Session | None] = {}
        with _lock:
            _latest[self] = None

    def push(self, chunk: ArrayLike, converted: Samples) -> None:
        if not self._channels and len(frames := as_frames(chunk, "samples")):
            self._channels = frames.shape[1]
        if self._parts is not None:
            self._keep(self._converter.push(chunk) if self._channels > 1 else converted)

    def flush(self, converted: Samples) -> None:
        self._keep(self._converter.flush() if self._channels > 1 else converted)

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
            parts = self._parts if fits else None
            found = self._from_file(measures_id) if parts is None else self._measure(parts, measures_id)
            self._sessions[measures_id] = found
        return self._sessions[measures_id]

    def _keep(self, samples: Samples) -> None:
        if not len(samples):
            return
        with _lock:
            if self._parts is None:
                return
            self._parts.append(samples)
            self._samples += len(samples)
            kept = list(_latest)
            while sum(each._samples for each in kept) > MAX_SECONDS * SAMPLE_RATE:
                oldest = kept.pop(0)
                oldest._parts = None
                del _latest[oldest]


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
