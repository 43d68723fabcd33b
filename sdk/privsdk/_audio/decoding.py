"""One track of one recording as PyAV's frames, each at the time that the file gives it."""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import av
from av.audio.plane import AudioPlane

from privsdk._audio.containers import Mended, Part, open_container
from privsdk._audio.inputs import HEADERLESS_SUFFIXES
from privsdk._core.errors import PrivsdkError
from privsdk._core.files import reading
from privsdk._core.terminal import count

# Playlists are left out: they would make FFmpeg open other files, or the network.
_CONTAINERS = "wav,w64,flac,mp3,mov,aac,matroska,ogg,amr,aiff,caf,au,nistsphere,asf,wv,avi,mpegts,mpeg,flv"
_OPTIONS = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "file,subfile"}
_DESCRIBED_BY_HEADER = ("ogg", "flac")
# FFmpeg makes up their timestamps, and wrongly once the sample rate changes.
_WITHOUT_TIMESTAMPS = ("aac", "amr", "mp3")
_WITHOUT_LENGTH = ("aac", "amr", "mpegts", "mpeg")
_LENGTH_COUNTS_FROM_ZERO = ("ogg", "matroska,webm", "flv", "asf")
_BIG_ENDIAN = "it is a big-endian WAV (RIFX); convert it, as with `sox IN.wav -L OUT.wav`"
_MAX_PACKET_SECONDS = 1
# By default they are so small that handling them takes longer than decoding.
_WAV_PACKET_BYTES = "65536"
# Encoders pad, and count the padding in different ways.
_DURATION_SLACK_SECONDS = 0.25
# Browsers stamp packets as they arrive, a little early or late.
_JITTER_SECONDS = 0.1
_RESTART_SECONDS = 1
# A wrong timestamp must not turn a small file into days of silence.
_FREE_SILENCE_SECONDS = 3600
_SILENCE_PER_SECOND = 10


class NotAudioError(PrivsdkError):
    """Nothing in a recording can be decoded."""


def not_audio(path: Path, cause: str | None = None) -> NotAudioError:
    advice = "; give an undamaged WAV, FLAC, MP3, M4A, AAC, 3GP, WebM or Ogg file"
    return NotAudioError(f"{path}: holds no audio that can be decoded{f', as {cause}' if cause else advice}")


class Timeline:
    """Compares a file's timestamps with the audio that it delivered, over all its parts."""

    def __init__(self) -> None:
        self.seconds = 0.0
        """Delivered so far, silence included."""
        self._silence_seconds = 0.0
        self._gaps = 0
        self._gap_seconds = 0.0
        self._first_gap_at = 0.0
        self._jump_at: float | None = None

    def admit(self, seconds: float, *, is_dropout: bool) -> bool:
        """Whether this much silence may stand for audio that is missing now."""
        allowed = _FREE_SILENCE_SECONDS + _SILENCE_PER_SECOND * (self.seconds - self._silence_seconds)
        if self._silence_seconds + seconds > allowed:
            self._jump_at = self.seconds if self._jump_at is None else self._jump_at
            return False
        if is_dropout:
            self._first_gap_at = self._first_gap_at if self._gaps else self.seconds
            self._gaps += 1
            self._gap_seconds += seconds
        self._silence_seconds += seconds
        return True

    @property
    def warnings(self) -> list[str]:
        found = []
        if self._gaps:
            found.append(
                f"{self._gap_seconds:.1f} s are missing in {count(self._gaps, 'gap')}, "
                f"from {self._first_gap_at:.1f} s on; they count as silence, so later speech keeps its time"
            )
        if self._jump_at is not None:
            found.append(
                f"the gap in its timestamps at {self._jump_at:.1f} s is too long to keep; it is left out"
            )
        return found


class Decoder:
    """Opens one part of a file. `track` counts audio tracks from 1; None takes the file's default."""

    def __init__(self, path: Path, part: Part, track: int | None) -> None:
        self._part = part
        self.is_damaged = False
        self.decoded_seconds = 0.0
        with ExitStack() as opened:
            self._container = opened.enter_context(_open(path, part, opened))
            if part.head.startswith(b"RIFX") and not all(map(_is_right_in_rifx, self._container.streams)):
                raise not_audio(path, _BIG_ENDIAN)
            self.track = self._choose(path, track)
            self._opened = opened.pop_all()
        self.track.codec_context.thread_count = 1
        self._stated_seconds = self._read_length()

    def close(self) -> None:
        self._opened.close()

    def _choose(self, path: Path, wanted: int | None) -> av.AudioStream:
        tracks = self._container.streams.audio
        if not tracks:
            raise not_audio(path, "it has no audio track; check that sound was recorded")
        if wanted is not None and wanted > len(tracks):
            raise PrivsdkError(
                f"{path}: has {count(len(tracks), 'audio track')}, so there is no track {wanted}"
            )
        candidates = tracks if wanted is None else [tracks[wanted - 1]]
        usable = [each for each in candidates if each.codec_context is not None]
        if not usable:
            raise not_audio(path, "its codec is unknown or encrypted; export it as WAV or FLAC")
        chosen = usable[0] if len(usable) == 1 else max(usable, key=_is_default)
        self.choice_warning = None
        if len(usable) > 1:
            number = [each.index for each in tracks].index(chosen.index) + 1
            self.choice_warning = (
                f"has {len(tracks)} audio tracks, and track {number} was read; choose with --track"
            )
        return chosen

    @property
    def declared_seconds(self) -> float:
        """The length that the file states, or 0. That of a WAV is known only once it is decoded."""
        # FFmpeg replaces the length of a truncated WAV by what is left of it.
        share = self._part.declared_share
        return self._stated_seconds if share is None else self.decoded_seconds * share

    @property
    def is_truncated(self) -> bool:
        return self.declared_seconds - self.decoded_seconds > _DURATION_SLACK_SECONDS

    @property
    def promises_audio(self) -> bool:
        return self.is_damaged or self._stated_seconds > 0

    def _read_length(self) -> float:
        name, track = self._container.format.name, self.track
        # For these, FFmpeg only guesses.
        if name in _WITHOUT_LENGTH or (name == "mp3" and not track.start_time):
            return 0
        if track.duration and track.time_base:
            seconds = float(track.duration * track.time_base)
        elif self._container.duration and len(self._container.streams) == 1:
            seconds = self._container.duration / av.time_base
        else:
            return 0
        if track.start_time and track.time_base and name in _LENGTH_COUNTS_FROM_ZERO:
            seconds -= max(0, float(track.start_time * track.time_base))
        return seconds

    def frames(self, timeline: Timeline) -> Iterator[av.AudioFrame]:
        """Yield the track's frames, with silence wherever its timestamps skip ahead."""
        tick_seconds = float(self.track.time_base or 0)
        # The timestamp that the next frame should have. A track may begin after the file's others.
        due, begun = None, timeline.seconds
        if len(self._container.streams) > 1 and self._container.start_time is not None:
            due = self._container.start_time / av.time_base
        is_first, has_timestamps = True, self._container.format.name not in _WITHOUT_TIMESTAMPS
        for frame in self._decode():
            rate, stamp = frame.sample_rate, frame.pts
            if has_timestamps and stamp is not None:
                late = 0 if due is None else stamp * tick_seconds - due
                if late > _JITTER_SECONDS and timeline.admit(late, is_dropout=not is_first):
                    timeline.seconds += late
                    begun += late * is_first
                    yield from _silence_like(frame, round(late * rate))
                if due is None or not -_RESTART_SECONDS < late <= _JITTER_SECONDS:
                    due = stamp * tick_seconds
            seconds = frame.samples / rate
            timeline.seconds += seconds
            if due is not None:
                due += seconds
            is_first = False
            yield frame
        self.decoded_seconds = timeline.seconds - begun

    def _decode(self) -> Iterator[av.AudioFrame]:
        decode = self.track.codec_context.decode
        frame = None
        try:
            for packet in self._container.demux(self.track):
                try:
                    for frame in decode(packet):
                        yield frame
                except av.FFmpegError:
                    # Between joined MP3 files lie their tags.
                    self.is_damaged |= not bytes(packet).startswith((b"ID3", b"TAG"))
                    # Silence takes the packet's place, so that later windows keep their times.
                    seconds = (packet.duration or 0) * (packet.time_base or 0)
                    if frame and 0 < seconds <= _MAX_PACKET_SECONDS:
                        yield from _silence_like(frame, math.ceil(seconds * frame.sample_rate))
        except (av.FFmpegError, IndexError):  # PyAV raises the latter when a new track appears midway.
            self.is_damaged = True


def _open(path: Path, part: Part, opened: ExitStack) -> av.container.InputContainer:
    options, container = dict(_OPTIONS), None
    if part.container in _DESCRIBED_BY_HEADER:
        # Otherwise FFmpeg sets up a second decoder, only to find out what the header already says.
        options["codec_whitelist"], container = "none", part.container
    if part.container == "wav":
        # FFmpeg's search for a codec hidden in PCM takes longer than decoding a short file.
        options |= {"max_probe_packets": "1", "ignore_length": "1" if part.mends else "0"}
        # An older FFmpeg drops a packet that ends within a sample, as a cut file's last may.
        if not part.mends and (part.declared_share or 1) <= 1:
            options["max_size"] = _WAV_PACKET_BYTES
    source: str | Mended = f"file:{path}"
    if part.mends:
        source = Mended(opened.enter_context(reading(path)), part)
    elif not part.is_whole_file:
        source = f"subfile,,start,{part.start},end,{part.end},,:{source}"
    try:
        return open_container(source, container, **options)
    except av.FFmpegError as error:
        raise not_audio(path, _why_not_opened(path, part)) from error


def _why_not_opened(path: Path, part: Part) -> str | None:
    if part.container == "mp4":
        return "its MP4 index is missing or damaged; copy it again once the recorder has finished"
    if part.head.startswith(b"RIFX"):
        return _BIG_ENDIAN
    if part.container is None and path.suffix.lower() in HEADERLESS_SUFFIXES:
        return "it has no header that gives its rate and codec; convert it to WAV"
    return None


def _is_right_in_rifx(track: av.stream.Stream) -> bool:
    """FFmpeg takes the samples of a big-endian WAV for little-endian ones, which makes noise of them."""
    codec = track.codec_context
    return codec is not None and codec.name.endswith(("be", "pcm_u8", "pcm_alaw", "pcm_mulaw"))


def _is_default(track: av.AudioStream) -> bool:
    return bool(track.disposition & av.stream.Disposition.default)


def planes(frame: av.AudioFrame) -> list[Any]:
    # `frame.planes` looks for a null after the last plane, and from eight planes on there is none.
    number = frame.layout.nb_channels if frame.format.is_planar else 1
    return [AudioPlane(frame, index) for index in range(number)]


def _silence_like(frame: av.AudioFrame, samples: int) -> Iterator[av.AudioFrame]:
    rate, zero = frame.sample_rate, b"\x80" if frame.format.packed.name == "u8" else b"\0"
    for start in range(0, samples, rate):
        silence = av.AudioFrame(frame.format, frame.layout, min(rate, samples - start))
        silence.sample_rate = rate
        for plane in planes(silence):
            plane.update(zero * plane.buffer_size)
        yield silence
