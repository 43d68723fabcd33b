"""The loop: listen for a stretch, pause, and listen again."""

import math
import sys
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from privsdk._audio.signal import Converter
from privsdk._core.features import Features, Settings
from privsdk._core.model import Model
from privsdk._vectors.stream import Stream
from privsdk._voice.enrolment import Enrolling, Voice

# How long a sound driver, or a program that feeds the pipe, may have delayed the audio.
_LATENCY_SECONDS = 0.5


class LiveSource(Protocol):
    name: str
    sample_rate: int
    warnings: list[str]

    def wait_until(self, seconds: float) -> float | None:
        """Ignore the audio up to a time in the run. Return the time then, or None if the run is over."""

    def record(self, frames: int) -> Generator[NDArray, None, None]:
        """Yield chunks of that many frames in all, or fewer if the run ends."""


@dataclass(frozen=True)
class Heard:
    """One chunk's outcome. Its `starts` count from the start of the run."""

    features: Features
    seconds: float
    level: float
    """The RMS of the chunk's loudest channel, without its offset; 1 is full scale."""
    at: float | None = None
    """With a calendar, a time in the one period that the whole stream lies in."""


class Sink(Protocol):
    def hear(self, heard: Heard) -> None: ...

    def pause(self) -> None:
        """A stretch is over."""


class Listener(Protocol):
    """What is done with the audio. `start` is when the current stream began, in the run."""

    def open(self, at: float | None) -> None:
        """A stretch begins, or a period within one. With a calendar, `at` is the time."""

    def hear(self, chunk: NDArray, start: float) -> None: ...

    def finish(self, start: float) -> None:
        """That stretch or period is over."""


@dataclass(frozen=True)
class Schedule:
    """Listen for `listen` seconds out of `every`, until `seconds` have passed."""

    listen: float = math.inf
    every: float = math.inf
    seconds: float = math.inf

    @property
    def pause_seconds(self) -> float:
        return self.every - self.listen if self.listen < self.every else 0

    def next_start(self, start: float) -> float:
        """Return when the stretch after the one at `start` is due."""
        return math.inf if self.listen >= self.every else (start // self.every + 1) * self.every

    def length(self, start: float) -> float:
        return min(self.listen if self.listen < self.every else math.inf, self.seconds - start)


@dataclass(frozen=True)
class Calendar:
    """A study's periods. No stream spans two, as its buffers and its detector remember earlier audio."""

    clock: Callable[[], float]
    period_start: Callable[[float], float]
    check: Callable[[], None]
    """Raises if the study takes no more. It is asked before the microphone opens."""


def run(source: LiveSource, schedule: Schedule, listener: Listener, calendar: Calendar | None = None) -> None:
    start: float | None = 0.0
    due = 0.0
    while start is not None and start < schedule.seconds:
        if calendar:
            calendar.check()
        _Stretch(source, listener, calendar, start).listen(schedule.length(start))
        # A count of samples may fall a hair short of the time that was due.
        if (due := schedule.next_start(max(start, due))) >= schedule.seconds:
            return
        start = source.wait_until(due)


@dataclass
class _Stretch:
    source: LiveSource
    listener: Listener
    calendar: Calendar | None
    start: float
    """Of the current stream, in the run."""

    def __post_init__(self) -> None:
        self._open(self.calendar.clock() if self.calendar else None)

    def listen(self, seconds: float) -> None:
        rate = self.source.sample_rate
        first, frames, to_skip, backlog_seconds = self.start, 0, 0, 0.0
        try:
            with closing(self.source.record(round(min(seconds * rate, sys.maxsize)))) as chunks:
                for chunk in chunks:
                    arrived, length = time.monotonic(), len(chunk) / rate
                    if (age := self._turn_period()) is not None:
                        # What may have been spoken before the new period began belongs to neither.
                        to_skip = max(
                            0, math.ceil((length + backlog_seconds + _LATENCY_SECONDS - age) * rate)
                        )
                        self.start = first + (frames + to_skip) / rate
                    frames += len(chunk)
                    if len(kept := chunk[to_skip:]):
                        self._has_heard = True
                        self.listener.hear(kept, self.start)
                    to_skip = max(0, to_skip - len(chunk))
                    backlog_seconds = max(0, backlog_seconds - length) + time.monotonic() - arrived
        except Exception:
            # Keep what was heard before the failure, such as a microphone that was unplugged.
            if self._has_heard:
                self.listener.finish(self.start)
            raise
        self.listener.finish(self.start)

    def _open(self, at: float | None) -> None:
        self.listener.open(at)
        self._at, self._has_heard = at, False

    def _turn_period(self) -> float | None:
        """If the clock is in another period, start a new stream and return that period's age in seconds."""
        if not self.calendar or self._at is None:
            return None
        now = self.calendar.clock()
        if (began := self.calendar.period_start(now)) == self.calendar.period_start(self._at):
            return None
        if self._has_heard:
            self.listener.finish(self.start)
        self._open(now)
        return now - began


@dataclass
class Extraction:
    """The listener that turns audio into features, for its sinks."""

    source: LiveSource
    model: Model
    settings: Settings
    sinks: Sequence[Sink]
    voice: Voice | None = None
    enrolling: Enrolling | None = None
    """It hears the audio too, if the participant's voice is still to be learned."""

    def open(self, at: float | None) -> None:
        converter = Converter(self.source.sample_rate, self.source.name)
        self._stream = Stream(self.model, self.settings, converter, self.voice)
        self._at = at

    def hear(self, chunk: NDArray, start: float) -> None:
        if self.enrolling:
            self.enrolling.push(chunk)
        self._deliver(self._stream.push(chunk), start, len(chunk), loudness(chunk))

    def finish(self, start: float) -> None:
        self._deliver(self._stream.flush(), start, 0, 0)
        for sink in self.sinks:
            sink.pause()

    def _deliver(self, features: Features, start: float, frames: int, level: float) -> None:
        meta = features.meta
        if self.source.warnings:
            meta = meta.model_copy(update={"warnings": (*self.source.warnings, *meta.warnings)})
        features = replace(features, starts=features.starts + start, meta=meta)
        for sink in self.sinks:
            sink.hear(Heard(features, frames / self.source.sample_rate, level, self._at))


def loudness(chunk: NDArray) -> float:
    full_scale = 32768 if chunk.dtype.kind == "i" else 1
    return float(chunk.std(axis=0, dtype=np.float64).max()) / full_scale
