"""What the measures saw in a recording, moment by moment, so that a person can check a number."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from privsdk._core.errors import PrivsdkError
from privsdk._core.files import FileKind, as_path, atomic_write
from privsdk._core.windows import SAMPLE_RATE

FRAME_SECONDS = 320 / SAMPLE_RATE
# As the graphs count. A shorter silence, such as a stop consonant's, is part of the speech.
_MIN_PAUSE_FRAMES = 10

_HEAD = 'File type = "ooTextFile"\nObject class = "TextGrid"\n'
# Praat drops this comment when it saves, so a grid that someone has worked on is never replaced.
_MARK = "! Written by privsdk\n"
TEXTGRID = FileKind("a TextGrid as privsdk wrote it", (_HEAD + _MARK).encode())


@dataclass(frozen=True, eq=False)
class Contours:
    """One value for each 20 ms, and events in seconds. They identify a voice, as audio does."""

    times: NDArray[np.float64]
    """`[frames]`: the middle of each."""
    pitch: NDArray[np.float32]
    """`[frames]` in Hz, and NaN where there is no voice."""
    level: NDArray[np.float32]
    """`[frames]` in dB of full scale."""
    is_speech: NDArray[np.bool_]
    """`[frames]`."""
    pauses: NDArray[np.float64]
    """`[n, 2]`: the start and end of each silence of 0.2 s or more between two stretches of speech."""
    syllables: NDArray[np.float64]
    """`[n]`."""
    start: float
    end: float

    @classmethod
    def from_frames(cls, blocks: Sequence[NDArray[np.float32]], seconds: float) -> Self:
        """Take the graph's `contours`, `[4, frames]` for each block, of a recording of `seconds`."""
        pitch, level, speech, syllables = np.concatenate([np.empty((4, 0), np.float32), *blocks], axis=1)
        times = (np.arange(len(pitch)) + 0.5) * FRAME_SECONDS
        counted = np.maximum.accumulate(np.cumsum(syllables, dtype=np.float64))
        return cls(
            times=times,
            pitch=np.where(pitch > 0, pitch, np.float32("nan")),
            level=level,
            is_speech=speech > 0.5,
            pauses=_stretches(speech > 0.5)[1:-1].reshape(-1, 2),
            syllables=times[np.searchsorted(counted, np.arange(0.5, counted.max(initial=0)))],
            start=0.0,
            end=seconds,
        )

    def moved(self, seconds: float) -> Self:
        """Return them on the clock of a file in which this recording starts at `seconds`."""
        times = ("times", "pauses", "syllables", "start", "end")
        return type(self)(**vars(self) | {name: getattr(self, name) + seconds for name in times})

    def save_textgrid(self, path: str | os.PathLike[str]) -> None:
        """Write Praat's tiers speech, syllables, pitch and level, in a file that only its owner can read."""
        if self.end <= self.start:
            raise PrivsdkError(f"{path}: the recording is empty, so it has no contours")
        TEXTGRID.protect_others(path := as_path(path))
        with atomic_write(path) as temporary, temporary.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(self._textgrid())

    def _textgrid(self) -> Iterator[str]:
        voiced = ~np.isnan(self.pitch)
        # Praat keeps one point for each time.
        moments, repeats = np.unique(self.syllables, return_counts=True)
        numbers = (
            ", ".join(map(str, range(n - k + 1, n + 1)))
            for n, k in zip(repeats.cumsum(), repeats, strict=True)
        )
        points = {
            "syllables": (moments, list(numbers)),
            "pitch": (self.times[voiced], [f"{hertz:.1f}" for hertz in self.pitch[voiced].tolist()]),
            "level": (self.times, [f"{decibels:.1f}" for decibels in self.level.tolist()]),
        }
        span = f"xmin = {self.start:.6f}\nxmax = {self.end:.6f}\n"
        yield f"{_HEAD}{_MARK}{span}tiers? <exists>\nsize = {1 + len(points)}\nitem []:\n"
        intervals = self._intervals()
        yield f'item [1]:\nclass = "IntervalTier"\nname = "speech"\n{span}'
        yield f"intervals: size = {len(intervals)}\n"
        for number, (start, end, text) in enumerate(intervals, 1):
            yield f'intervals [{number}]:\nxmin = {start:.6f}\nxmax = {end:.6f}\ntext = "{text}"\n'
        for tier, (name, (times, marks)) in enumerate(points.items(), 2):
            yield f'item [{tier}]:\nclass = "TextTier"\nname = "{name}"\n{span}points: size = {len(marks)}\n'
            for number, (time, mark) in enumerate(zip(times.tolist(), marks, strict=True), 1):
                yield f'points [{number}]:\nnumber = {time:.6f}\nmark = "{mark}"\n'

    def _intervals(self) -> list[tuple[float, float, str]]:
        """Cover the whole recording. The silence before and after all speech has no label."""
        edges = _stretches(self.is_speech)
        bounds = np.round([self.start, *np.minimum(self.start + edges, self.end), self.end], 6).tolist()
        texts = ["", *(["speech", "pause"] * (len(edges) // 2))[:-1], ""]
        return [each for each in zip(bounds, bounds[1:], texts, strict=False) if each[0] < each[1]]


def _stretches(is_speech: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Return the seconds at which each stretch of speech starts and ends, in one row."""
    edges = np.flatnonzero(np.diff(is_speech, prepend=False, append=False))
    gaps = edges[1:-1].reshape(-1, 2)
    pauses = gaps[gaps[:, 1] - gaps[:, 0] >= _MIN_PAUSE_FRAMES]
    return np.concatenate([edges[:1], pauses.ravel(), edges[-1:]]) * FRAME_SECONDS
