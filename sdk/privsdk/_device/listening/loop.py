"""The loop: listen for a stretch, pause, and listen again."""

import math
import sys
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from privsdk._core.features import Features, Settings
from privsdk._core.model import Model
from privsdk._core.signal import Converter
from privsdk._extract.stream import Stream


class Source(Protocol):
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


class Sink(Protocol):
    def hear(self, heard: Heard) -> None: ...

    def pause(self) -> None:
        """A stretch is over."""


@dataclass(frozen=True)
class Schedule:
    """Listen for `listen` seconds out of `every`, until `seconds` have passed."""

    listen: float = math.inf
    every: float = math.inf
    seconds: float = math.inf

    def next_start(self, start: float) -> float:
        """Return when the stretch after the one at `start` is due."""
        return math.inf if self.listen >= self.every else (start // self.every + 1) * self.every

    def length(self, start: float) -> float:
        return min(self.listen if self.listen < self.every else math.inf, self.seconds - start)


def run(source: Source, schedule: Schedule, model: Model, settings: Settings, sinks: Sequence[Sink]) -> None:
    start: float | None = 0.0
    due = 0.0
    while start is not None and start < schedule.seconds:
        stream = Stream(model, settings, Converter(source.sample_rate, source.name))
        _listen(source, stream, start, schedule.length(start), sinks)
        # A count of samples may fall a hair short of the time that was due.
        if (due := schedule.next_start(max(start, due))) >= schedule.seconds:
            return
        start = source.wait_until(due)


def _listen(source: Source, stream: Stream, start: float, seconds: float, sinks: Sequence[Sink]) -> None:
    def deliver(features: Features, frames: int, level: float) -> None:
        meta = features.meta
        if source.warnings:
            meta = meta.model_copy(update={"warnings": (*source.warnings, *meta.warnings)})
        features = replace(features, starts=features.starts + start, meta=meta)
        for sink in sinks:
            sink.hear(Heard(features, frames / source.sample_rate, level))

    def finish() -> None:
        deliver(stream.flush(), 0, 0)
        for sink in sinks:
            sink.pause()

    began = False
    try:
        with closing(source.record(round(min(seconds * source.sample_rate, sys.maxsize)))) as chunks:
            for chunk in chunks:
                features, began = stream.push(chunk), True
                deliver(features, len(chunk), _level(chunk))
    except Exception:
        # A microphone that is unplugged must not take with it what it had heard.
        if began:
            finish()
        raise
    finish()


def _level(chunk: NDArray) -> float:
    full_scale = 32768 if chunk.dtype.kind == "i" else 1
    return float(chunk.std(axis=0, dtype=np.float64).max()) / full_scale
