"""Reading audio files. PyAV is the one decoder; import this module only when a file is read."""

from collections.abc import Iterator
from pathlib import Path
from typing import Self

import av
import numpy as np
from av.audio.plane import AudioPlane
from numpy.typing import NDArray

from privsdk._errors import PrivsdkError
from privsdk._signal import Converter
from privsdk._windows import Samples

# Playlists are left out: they would make FFmpeg open other files, or the network.
_CONTAINERS = "wav,w64,flac,mp3,mov,aac,matroska,ogg,amr,aiff,caf,au,nistsphere,asf,wv,avi"
_OPTIONS = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "file"}
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}
_BLOCK_FRAMES = 1 << 16
# Encoders pad, and count the padding in different ways.
_DURATION_SLACK_SECONDS = 0.25


def read_audio(path: Path) -> Samples:
    """Return the whole file as mono float32 at 16 kHz, exactly as `extract` hears it."""
    with AudioFile(path) as audio:
        converter = Converter(audio.sample_rate, str(path))
        return np.concatenate([*map(converter.push, audio.blocks()), converter.flush()])


class AudioFile:
    """The first audio track of a file, recognised by its content."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._header = _read_header(path)
        self._damaged = False
        self._decoded_frames = 0
        try:
            self._container = av.open(f"file:{path}", options=_OPTIONS, metadata_errors="ignore")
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
        if self._first is None and (self._damaged or not self.sample_rate):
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
        for frame in _in_one_format(self._first, self._frames):
            frame.pts = None
            fifo.write(frame)
            self._decoded_frames += frame.samples
            if fifo.samples >= _BLOCK_FRAMES and (block := fifo.read()):
                yield _to_array(block)
        if block := fifo.read():
            yield _to_array(block)

    @property
    def declared_seconds(self) -> float | None:
        """The length that the file states, or None where FFmpeg could only guess it from the bit rate."""
        name = self._container.format.name
        if name in ("aac", "amr") or (name == "mp3" and not self._track.start_time):
            return None
        if self._track.duration and self._track.time_base:
            return float(self._track.duration * self._track.time_base)
        if self._container.duration and len(self._container.streams) == 1:
            return self._container.duration / av.time_base
        return None

    @property
    def warnings(self) -> list[str]:
        """What was wrong with the file. Complete once `blocks` is exhausted."""
        decoded = self._decoded_frames / self.sample_rate
        declared = self.declared_seconds or 0.0
        if self._header.startswith(b"RIFF"):
            # FFmpeg replaces the length of a truncated WAV by what is left of it.
            declared_bytes = int.from_bytes(self._header[4:8], "little")
            is_placeholder = declared_bytes >= 0x7FFF_0000 and self._path.stat().st_size < 0x7FFF_0000
            declared = 0.0 if is_placeholder else decoded * declared_bytes / self._path.stat().st_size
        if declared - decoded > _DURATION_SLACK_SECONDS:
            return [f"truncated or damaged: decoded {decoded:.1f} s of the {declared:.1f} s it declares"]
        if self._damaged:
            return ["damaged: parts could not be decoded, so later times may be early"]
        return []

    def _decode(self) -> Iterator[av.AudioFrame]:
        decode = self._track.codec_context.decode
        try:
            for packet in self._container.demux(self._track):
                try:
                    yield from decode(packet)
                except av.FFmpegError:
                    self._damaged = True
        except av.FFmpegError:
            self._damaged = True

    def _not_audio(self) -> PrivsdkError:
        return PrivsdkError(
            f"{self._path}: holds no audio that can be decoded; "
            "give WAV, FLAC, MP3, M4A, AAC, 3GP, WebM or Ogg"
        )


def _read_header(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise PrivsdkError(f"{path}: is not a plain file; give an audio file")
        with path.open("rb") as file:
            header = file.read(8)
    except OSError as error:
        raise PrivsdkError(f"{path}: cannot read ({error.strerror}); check the path") from error
    if not header:
        raise PrivsdkError(f"{path}: is empty; check the recorder or the copy")
    return header


def _in_one_format(first: av.AudioFrame, rest: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Yield all frames in the format of the first. Joined MP3 or AAC files can change it midway."""
    wanted = current = (first.format.name, first.layout.name, first.sample_rate)
    resampler = None
    yield first
    for frame in rest:
        found = (frame.format.name, frame.layout.name, frame.sample_rate)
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
    channels = frame.layout.nb_channels
    if frame.format.is_planar:
        # `frame.planes` looks for a null after the last plane, and from eight planes on there is none.
        planes = [AudioPlane(frame, index) for index in range(channels)]
        samples = np.stack([np.frombuffer(plane, dtype, frame.samples) for plane in planes], axis=1)
    else:
        samples = np.frombuffer(frame.planes[0], dtype, frame.samples * channels).reshape(-1, channels)
    if dtype == "u1":
        return (samples.astype(np.int16) - 128) * 256
    return samples / 2.0**63 if dtype == "i8" else samples
