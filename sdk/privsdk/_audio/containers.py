"""Where recordings begin and end in a file's bytes. FFmpeg reads only the first of several joined ones."""

import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, BinaryIO

from privsdk._audio.chunks import find_sound

if TYPE_CHECKING:
    from av.container import InputContainer

HEAD_BYTES = 32
PROBE_BYTES = 8192
_SEARCH_BYTES = 1 << 16
# For each container: how it starts, and some fixed bytes of that with their offset, to search for.
_STARTS = {
    "wav": (rb"(RIFF|RIFX|RF64|BW64)....WAVE", b"WAVE", 8),
    "flac": (rb"fLaC[\0\x80]\0\0\x22", b"fLaC", 0),
    "ogg": (rb"OggS\0\x02\0{8}", b"OggS\0\x02", 0),
    "mp4": (rb"\0\0\0.ftyp[ -~]{3}", b"ftyp", 4),
    "matroska": (rb"\x1aE\xdf\xa3.{1,8}B[\x82\x85-\x87\xf2\xf3\xf7]", b"\x1aE\xdf\xa3", 0),
    "aiff": (rb"FORM....AIF[FC]", b"FORM", 0),
    "w64": (rb"riff\.\x91\xcf\x11", b"riff", 0),
    "caf": (rb"caff\0\x01\0\0desc", b"caff", 0),
    "au": (rb"\.snd\0\0......\0\0\0", b".snd", 0),
    "sphere": (rb"NIST_1A\n", b"NIST_1A\n", 0),
    "amr": (rb"#!AMR(-WB)?\n", b"#!AMR", 0),
    "asf": (rb"0&\xb2u\x8ef\xcf\x11", b"0&\xb2u", 0),
    "flv": (rb"FLV\x01.\0\0\0\x09", b"FLV\x01", 0),
    "wavpack": (rb"wvpk...\0.\x04......\0{4}", b"wvpk", 0),
}
_START = re.compile(b"|".join(b"(?P<%b>%b)" % (name.encode(), row[0]) for name, row in _STARTS.items()), re.S)
_TAG = re.compile(rb"ID3[\2-\4]\0(.)([\0-\x7f]{4})", re.S)
_MP3_COUNTS = re.compile(rb"\xff.{12,37}(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f]....(....)", re.S)
_BOX_NAME = re.compile(rb"[\w \xa9]{4}")
# MP3, AAC and MPEG-TS have no header, and their frames begin with bytes that a sample can have too.
FRAME_START = re.compile(rb"\xff[\xe2-\xe5\xf0-\xf5\xf8-\xfd]|G[@-_]|....G@", re.S)
# An Ogg file opens with one first page for each of its tracks.
_OGG_FIRST_PAGES_BYTES = 512


@dataclass(frozen=True)
class Part:
    """The bytes of one recording."""

    container: str | None
    start: int
    end: int
    is_whole_file: bool
    declared_share: float | None
    """The size in a header over the real one: above 1 if the file was cut."""
    mends: tuple[tuple[int, bytes], ...] = ()
    """As in `Sound`."""
    head: bytes = b""


class Mended(io.RawIOBase):
    """A part as it would be, had its recorder finished the header. The file is not changed."""

    def __init__(self, file: BinaryIO, part: Part) -> None:
        self._file, self._part, self._position = file, part, part.start

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        start, end = self._part.start, self._part.end
        self._position = min(max((start, self._position, end)[whence] + offset, start), end)
        return self._position - start

    def read(self, size: int = -1) -> bytes:
        first, rest = self._position, self._part.end - self._position
        content = bytearray(_read(self._file, first, rest if size < 0 else min(size, rest)))
        self._position += len(content)
        for position, mend in self._part.mends:
            for place, byte in enumerate(mend, position - first):
                if 0 <= place < len(content):
                    content[place] = byte
        return bytes(content)


def container_of(head: bytes) -> str | None:
    """Name the container that starts with `head`, if it is one with a header."""
    return found.lastgroup if (found := _START.match(head)) else None


def open_container(source: Any, container: str | None = None, **options: str) -> "InputContainer":
    """Open a file for reading with FFmpeg's `options`, whatever the codec of its tags."""
    import av

    # Before version 19, PyAV raises on a tag that is not UTF-8 unless told not to. Then it lost the argument.
    lenient: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    return av.open(source, "r", format=container, container_options=options, **lenient)


def is_frame_stream(head: bytes) -> bool:
    """Whether `PROBE_BYTES` bytes are the start of MP3, AAC or MPEG-TS."""
    if not FRAME_START.match(head):
        return False
    import av

    try:
        with open_container(io.BytesIO(head), format_whitelist="mp3,aac,mpegts") as stream:
            return stream.format.name == "mpegts" or next(stream.decode(audio=0), None) is not None
    except (av.FFmpegError, IndexError):
        return False


def find_parts(file: BinaryIO) -> Iterator[Part]:
    size, position = file.seek(0, os.SEEK_END), 0
    while position < size:
        start = _behind_tags(file, position)
        container = container_of(head := _read(file, start))
        if container is None:
            # An MP3 that outgrew its header was joined to another. FFmpeg then only guesses its length.
            counts = _MP3_COUNTS.match(_read(file, start, 2 * HEAD_BYTES))
            is_complete = counts and int.from_bytes(counts[1], "big") < size - start
            yield Part(None, position, size, position == 0, 1 if is_complete else None)
            return
        declared = _declared_end(file, container, start, head)
        if declared == size:
            end = size
        elif declared and declared < size and _starts_recording(file, declared):
            end = declared
        else:
            end = _search(file, container, start) or size
        if sound := find_sound(file, start, end):
            is_whole = sound.end - start == size
            yield Part(container, start, sound.end, is_whole, sound.declared_share, sound.mends, head)
        else:
            yield Part(container, start, end, end - start == size, None, head=head)
        position = end


def _read(file: BinaryIO, position: int, size: int = HEAD_BYTES) -> bytes:
    file.seek(position)
    return file.read(size)


def _behind_tags(file: BinaryIO, position: int) -> int:
    """Skip the ID3 tags that a tagger put before a recording."""
    while tag := _TAG.match(_read(file, position)):
        footer_bytes = 10 * bool(tag[1][0] & 0x10)
        position += 10 + sum(byte << 7 * place for place, byte in enumerate(tag[2][::-1])) + footer_bytes
        # Some taggers pad beyond the size that they declare.
        following = _read(file, position, PROBE_BYTES)
        if not container_of(following):
            position += len(following) - len(following.lstrip(b"\0"))
    return position


def _starts_recording(file: BinaryIO, position: int) -> bool:
    head = _read(file, _behind_tags(file, position), PROBE_BYTES)
    return bool(container_of(head)) or is_frame_stream(head)


def _declared_end(file: BinaryIO, container: str, start: int, head: bytes) -> int | None:
    if container == "mp4":
        return _end_of_boxes(file, start)
    if head.startswith((b"RF64", b"BW64")):
        return start + 8 + int.from_bytes(head[20:28], "little")
    if container in ("wav", "aiff"):
        return start + 8 + int.from_bytes(head[4:8], "little" if head.startswith(b"RIFF") else "big")
    return None


def _end_of_boxes(file: BinaryIO, start: int) -> int:
    position, size = start, file.seek(0, os.SEEK_END)
    while position < size:
        head = _read(file, position)
        length = int.from_bytes(head[8:16] if head[:4] == b"\0\0\0\1" else head[:4], "big")
        is_box = length >= 8 and _BOX_NAME.match(head, 4) and not _TAG.match(head)
        if not is_box or (position > start and container_of(head)):
            break
        position += length
    return position


def _search(file: BinaryIO, container: str, start: int) -> int | None:
    """Return where the next recording in the same container starts."""
    _, needle, offset = _STARTS[container]
    position = start + offset + (_OGG_FIRST_PAGES_BYTES if container == "ogg" else 1)
    while len(block := _read(file, position, _SEARCH_BYTES)) >= len(needle):
        index = -1
        while (index := block.find(needle, index + 1)) >= 0:
            if container_of(_read(file, position + index - offset)) == container:
                return position + index - offset
        position += len(block) - len(needle) + 1
    return None
