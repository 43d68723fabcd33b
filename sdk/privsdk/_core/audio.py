"""Reading audio files. PyAV is the one decoder; import this module only when a file is read."""

import math
import os
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO, Self

import av
import numpy as np
from av.audio.plane import AudioPlane
from numpy.typing import NDArray

from privsdk._core.errors import PrivsdkError
from privsdk._core.files import reading
from privsdk._core.signal import Converter
from privsdk._core.windows import Samples

# Playlists are left out: they would make FFmpeg open other files, or the network.
_CONTAINERS = "wav,w64,flac,mp3,mov,aac,matroska,ogg,amr,aiff,caf,au,nistsphere,asf,wv,avi"
_OPTIONS = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "file"}
_DESCRIBED_BY_HEADER = {b"OggS": "ogg", b"fLaC": "flac"}
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}
# Over all channels. Enough for a batch of windows at 48 kHz, and still within a processor's cache.
_BLOCK_SAMPLES = 1 << 18
_MAX_PACKET_SECONDS = 1
# Encoders pad, and count the padding in different ways.
_DURATION_SLACK_SECONDS = 0.25
# A writer that cannot seek back declares about 2 or 4 GiB.
_PLACEHOLDER_BYTES = 0x7FFF_0000
_MAX_TRAILER_BYTES = 1024


def read_audio(path: Path) -> Samples:
    """Return the whole file as mono float32 at 16 kHz, exactly as `extract` hears it."""
    with AudioFile(path) as audio:
        converter = Converter(audio.sample_rate, str(path))
        return np.concatenate([*map(converter.push, audio.blocks()), converter.flush()])


class AudioFile:
    """The first audio track of a file, recognised by its content."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._damaged = False
        self._decoded_frames = 0
        with reading(path) as file:
            if not file.peek(1):
                raise PrivsdkError(f"{path}: is empty; check the recorder or the copy")
            container = _DESCRIBED_BY_HEADER.get(file.peek(4)[:4])
            self._wav_declared_share = _wav_declared_share(file)
        options = dict(_OPTIONS)
        if container:
            # Otherwise FFmpeg sets up a second decoder, only to find out what the header already says.
            options["codec_whitelist"] = "none"
        if (share := self._wav_declared_share) is not None:
            # FFmpeg's search for a codec hidden in PCM takes longer than decoding a short file.
            options |= {"max_probe_packets": "1", "ignore_length": "1" if share < 1 else "0"}
        try:
            self._container = av.open(
                f"file:{path}", format=container, container_options=options, metadata_errors="ignore"
            )
        except av.FFmpegError as error:
            raise self._not_audio() from error
        tracks = self._container.streams.audio
        if not tracks or tracks[0].codec_context is None:
            self._container.close()
            raise self._not_audio()
        self._track = tracks[0]
        self._track.codec_context.thread_count = 1
        self._frames = self._decode()
        # Headers can be wrong about the rate (HE-AAC doubles it), so the first frame decides.
        self._first = next(self._frames, None)
        self.sample_rate: int = (self._first or self._track).sample_rate
        if not self.sample_rate or (self._first is None and (self._damaged or self._declared_seconds())):
            self._container.close()
            raise self._not_audio()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._container.close()

    def blocks(self) -> Iterator[NDArray]:
        """Yield `[frames, channels]` arrays of a bounded size."""
        if self._first is None:
            return
        # Codecs make frames of some 20 ms, too many to convert one by one.
        fifo = av.AudioFifo()
        # If its first frame has a clock, the queue refuses gaps in time. Only the order matters here.
        self._first.time_base = Fraction(0)
        block_frames = _BLOCK_SAMPLES // self._first.layout.nb_channels
        try:
            for frame in _in_one_format(self._first, self._frames):
                fifo.write(frame)
                if fifo.samples >= block_frames and (block := fifo.read()):
                    yield _to_array(block)
        except (av.FFmpegError, ValueError) as error:
            raise PrivsdkError(f"{self._path}: its format changes midway; split or convert it") from error
        self._decoded_frames = fifo.samples_written
        if block := fifo.read():
            yield _to_array(block)

    @property
    def warnings(self) -> list[str]:
        """What was wrong with the file, once `blocks` is exhausted."""
        decoded = self._decoded_frames / self.sample_rate
        # FFmpeg replaces the length of a truncated WAV by what is left of it.
        share = self._wav_declared_share
        declared = self._declared_seconds() if share is None else decoded * share
        if declared - decoded > _DURATION_SLACK_SECONDS:
            return [f"truncated or damaged: decoded {decoded:.1f} s of the {declared:.1f} s it declares"]
        return ["damaged: parts could not be decoded"] if self._damaged else []

    def _declared_seconds(self) -> float:
        """Return the length that the file states, or 0 where FFmpeg could only guess it from the bit rate."""
        name = self._container.format.name
        if name in ("aac", "amr") or (name == "mp3" and not self._track.start_time):
            return 0
        if self._track.duration and self._track.time_base:
            return float(self._track.duration * self._track.time_base)
        if self._container.duration and len(self._container.streams) == 1:
            return self._container.duration / av.time_base
        return 0

    def _decode(self) -> Iterator[av.AudioFrame]:
        decode = self._track.codec_context.decode
        frame = None
        try:
            for packet in self._container.demux(self._track):
                try:
                    for frame in decode(packet):
                        yield frame
                except av.FFmpegError:
                    self._damaged = True
                    # Silence takes the packet's place, so that later windows keep their times.
                    seconds = (packet.duration or 0) * (packet.time_base or 0)
                    if frame and 0 < seconds <= _MAX_PACKET_SECONDS:
                        yield _silence_like(frame, math.ceil(seconds * frame.sample_rate))
        except (av.FFmpegError, IndexError):  # PyAV raises the latter when a new track appears midway.
            self._damaged = True

    def _not_audio(self) -> PrivsdkError:
        return PrivsdkError(
            f"{self._path}: holds no audio that can be decoded; "
            "give an undamaged WAV, FLAC, MP3, M4A, AAC, 3GP, WebM or Ogg file"
        )


def _wav_declared_share(file: BinaryIO) -> float | None:
    """Return a WAV's declared size over its real one: above 1 if truncated, below if its recorder died."""
    header = file.read(12)
    if (header[:4], header[8:]) != (b"RIFF", b"WAVE"):
        return None
    declared, real = 8 + int.from_bytes(header[4:8], "little"), file.seek(0, os.SEEK_END)
    file.seek(min(declared, real))
    is_tagged = 0 <= real - declared <= _MAX_TRAILER_BYTES or file.read(3) == b"ID3"
    return 1 if is_tagged or real < _PLACEHOLDER_BYTES <= declared else declared / real


def _in_one_format(first: av.AudioFrame, rest: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Yield all frames in the format of the first. Joined MP3 or AAC files can change it midway."""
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


def _planes(frame: av.AudioFrame) -> list[Any]:
    # `frame.planes` looks for a null after the last plane, and from eight planes on there is none.
    count = frame.layout.nb_channels if frame.format.is_planar else 1
    return [AudioPlane(frame, index) for index in range(count)]


def _silence_like(frame: av.AudioFrame, samples: int) -> av.AudioFrame:
    silence = av.AudioFrame(frame.format, frame.layout, samples)
    silence.sample_rate = frame.sample_rate
    for plane in _planes(silence):
        plane.update(bytes(plane.buffer_size))
    return silence


def _to_array(frame: av.AudioFrame) -> NDArray:
    dtype = _SAMPLE_TYPES[frame.format.packed.name]
    planes = _planes(frame)
    channels_per_plane = frame.layout.nb_channels // len(planes)
    arrays = [np.frombuffer(plane, dtype, frame.samples * channels_per_plane) for plane in planes]
    samples = (arrays[0] if len(arrays) == 1 else np.column_stack(arrays)).reshape(frame.samples, -1)
    if dtype == "u1":
        return (samples.astype(np.int16) - 128) * 256
    return samples / 2.0**63 if dtype == "i8" else samples
