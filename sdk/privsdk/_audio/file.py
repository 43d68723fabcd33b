"""Reading audio files. PyAV is the one decoder; import this module only when a file is read."""

from collections.abc import Generator, Iterator
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path
from typing import Self

import av
import numpy as np
from numpy.typing import NDArray

from privsdk._audio.containers import Part, find_parts
from privsdk._audio.decoding import Decoder, NotAudioError, Timeline, not_audio, planes
from privsdk._audio.signal import BLOCK_SAMPLES, Converter, check_choice, take_channel
from privsdk._core.errors import PrivsdkError
from privsdk._core.files import reading
from privsdk._core.windows import Samples

_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}
# Their header fixes the format of every frame, which saves checking each.
_CODECS_OF_ONE_FORMAT = ("pcm_s", "pcm_f", "pcm_u")
_MAX_PARTS = 50_000


def read_audio(path: Path, track: int | None = None, channel: int | None = None) -> Samples:
    """Return the whole file as mono float32 at 16 kHz, exactly as `extract` hears it."""
    with AudioFile(path, track, channel) as audio:
        converter = Converter(audio.sample_rate, str(path))
        return np.concatenate([*map(converter.push, audio.blocks()), converter.flush()])


class AudioFile:
    """One audio track of a file, which is recognised by its content.

    `track` and `channel` count from 1. Without them, all channels of the file's default track are read.
    """

    def __init__(self, path: Path, track: int | None = None, channel: int | None = None) -> None:
        check_choice(str(path), track=track, channel=channel)
        self.name, self._path, self._channel = str(path), path, channel
        with reading(path) as file:
            parts = list(islice(find_parts(file), _MAX_PARTS + 1))
        if len(parts) > _MAX_PARTS:
            raise PrivsdkError(f"{path}: holds over {_MAX_PARTS} joined recordings; split it")
        if not parts:
            raise PrivsdkError(f"{path}: is empty; check the recorder or the copy")
        self._timeline = Timeline()
        self._is_damaged = self._is_truncated = False
        self._declared_seconds = self._decoded_seconds = 0.0
        self._decoder = first = Decoder(path, parts[0], track)
        self.codec: str = first.track.codec_context.name
        self._choice_warning = first.choice_warning
        stated_rate = first.track.codec_context.sample_rate
        self._has_one_format = len(parts) == 1 and self.codec.startswith(_CODECS_OF_ONE_FORMAT)
        self._frames = self._decode(parts[1:], track)
        # Headers can be wrong about the rate (HE-AAC doubles it), so the first frame decides.
        self._first = next(self._frames, None)
        self.sample_rate: int = self._first.sample_rate if self._first else stated_rate
        if not self.sample_rate or (self._first is None and (self._is_damaged or first.promises_audio)):
            self.__exit__()
            raise not_audio(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._frames.close()
        self._decoder.close()

    def blocks(self) -> Iterator[NDArray]:
        """Yield `[frames, channels]` arrays of a bounded size."""
        if self._first is None:
            return
        # Codecs make frames of some 20 ms, too many to convert one by one.
        fifo = av.AudioFifo()
        # If its first frame has a clock, the queue refuses any jitter. The decoder has filled the gaps.
        self._first.time_base = Fraction(0)
        block_frames = BLOCK_SAMPLES // self._first.layout.nb_channels
        first, rest = self._first, self._frames
        try:
            for frame in chain([first], rest) if self._has_one_format else _in_one_format(first, rest):
                fifo.write(frame)
                if fifo.samples >= block_frames and (block := fifo.read()):
                    yield take_channel(_to_array(block), self._channel, self.name)
        except (av.FFmpegError, ValueError) as error:
            raise PrivsdkError(f"{self._path}: its format changes midway; split or convert it") from error
        if block := fifo.read():
            yield take_channel(_to_array(block), self._channel, self.name)

    @property
    def warnings(self) -> list[str]:
        """What was wrong with the file, once `blocks` is exhausted."""
        damage = "damaged: parts could not be decoded" if self._is_damaged else None
        if self._is_truncated:
            damage = (
                f"truncated or damaged: decoded {self._decoded_seconds:.1f} s "
                f"of the {self._declared_seconds:.1f} s it declares"
            )
        return [*filter(None, [damage, self._choice_warning]), *self._timeline.warnings]

    def _decode(self, later: list[Part], track: int | None) -> Generator[av.AudioFrame, None, None]:
        """Yield the frames of the open part, then those of any recordings that were joined to it."""
        for part in [None, *later]:
            if part:
                self._decoder.close()
                try:
                    self._decoder = Decoder(self._path, part, track)
                except NotAudioError:
                    self._is_damaged = True
                    continue
            decoder = self._decoder
            yield from decoder.frames(self._timeline)
            self._is_damaged |= decoder.is_damaged
            self._is_truncated |= decoder.is_truncated
            self._decoded_seconds += decoder.decoded_seconds
            self._declared_seconds += max(decoder.declared_seconds, decoder.decoded_seconds)


def _in_one_format(first: av.AudioFrame, rest: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Yield all frames in the format of the first. Joined files can change it midway."""
    wanted = current = (first.format.name, first.layout, first.sample_rate)
    resampler = None
    yield first
    for frame in rest:
        found = (frame.format.name, frame.layout, frame.sample_rate)
        if found != current:
            if resampler:
                yield from resampler.resample(None)
            current, resampler = found, None if found == wanted else av.AudioResampler(*wanted)
        if resampler:
            yield from resampler.resample(frame)
        else:
            yield frame
    if resampler:
        yield from resampler.resample(None)


def _to_array(frame: av.AudioFrame) -> NDArray:
    dtype = _SAMPLE_TYPES[frame.format.packed.name]
    buffers = planes(frame)
    channels_per_plane = frame.layout.nb_channels // len(buffers)
    arrays = [np.frombuffer(plane, dtype, frame.samples * channels_per_plane) for plane in buffers]
    samples = (arrays[0] if len(arrays) == 1 else np.column_stack(arrays)).reshape(frame.samples, -1)
    if dtype == "u1":
        return (samples.astype(np.int16) - 128) * 256
    return samples / 2.0**63 if dtype == "i8" else samples
