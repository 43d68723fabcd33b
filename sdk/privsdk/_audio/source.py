"""What a caller gives as a recording, a file or an array, as blocks of a bounded size."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from numpy.typing import ArrayLike, NDArray

from privsdk._audio.signal import BLOCK_SAMPLES, as_frames, check_choice, check_rate, take_channel
from privsdk._core.errors import PrivsdkError
from privsdk._core.files import as_path


class Source(Protocol):
    name: str
    """For errors."""
    sample_rate: int

    def blocks(self) -> Iterator[NDArray]:
        """Yield `[frames, channels]` arrays."""

    @property
    def warnings(self) -> list[str]:
        """What was wrong with the recording, once `blocks` is exhausted."""


@contextmanager
def open_source(
    audio: str | os.PathLike[str] | ArrayLike,
    sample_rate: int | None = None,
    track: int | None = None,
    channel: int | None = None,
) -> Iterator[Source]:
    if isinstance(audio, str | os.PathLike):
        try:
            from privsdk._audio.file import AudioFile
        except ModuleNotFoundError as error:
            raise PrivsdkError(
                f"{audio}: reading a file needs PyAV; give samples, or run: pip install av"
            ) from error
        if sample_rate is not None:
            raise PrivsdkError(f"{audio}: a file states its own sample rate; leave sample_rate out")
        with AudioFile(as_path(audio), track, channel) as file:
            yield file
        return
    check_choice(_Array.name, track=track, channel=channel)
    samples = take_channel(as_frames(audio, _Array.name), channel, _Array.name)
    if sample_rate is None:
        raise PrivsdkError("samples: their rate is not known; give sample_rate")
    if track is not None:
        raise PrivsdkError("samples: only a file has tracks; leave track out")
    yield _Array(samples, check_rate(sample_rate, _Array.name))


class _Array:
    name = "samples"

    def __init__(self, samples: NDArray, sample_rate: int) -> None:
        self._samples, self.sample_rate = samples, sample_rate
        self.warnings: list[str] = []

    def blocks(self) -> Iterator[NDArray]:
        frames = BLOCK_SAMPLES // max(self._samples.shape[1], 1) or 1
        # Even an empty array gives a block, so that its type and shape are checked.
        return (self._samples[at : at + frames] for at in range(0, len(self._samples) or 1, frames))
