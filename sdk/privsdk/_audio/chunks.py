"""Where the sound lies in a WAV, AIFF, W64 or CAF file.

FFmpeg believes the size of the sound's chunk. A recorder writes that last, or now and then, so one that
was killed leaves it too small. What follows the declared end tells: notes, or more sound.
"""

import re
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO, Literal

_MAX_CHUNKS = 10_000
_MAX_GUESSES = 20
_MAX_STRAY_BYTES = 1024
_SEARCH_BYTES = 1 << 20
_NAME = re.compile(rb"[\w \xa9()]{4}")
_NOTES = re.compile(rb"LIST|list|[iI][dD]3 |bext|iXML|axml|_PMX|cue |smpl|JUNK|PEAK|ANNO|COMT|MARK|NAME|info")
_TAGS = re.compile(rb"ID3|TAG|APETAGEX|<\?x")


@dataclass(frozen=True)
class _Layout:
    first_chunk: int
    sound_name: bytes
    order: Literal["little", "big"]
    name_bytes: int = 4
    size_bytes: int = 4
    alignment: int = 2
    counted_head: int = 0
    """How much of a chunk's own head its size counts."""

    @property
    def head_bytes(self) -> int:
        return self.name_bytes + self.size_bytes


_WAV = _Layout(12, b"data", "little")
_LAYOUTS = {
    b"RIFF": _WAV,
    b"RF64": _WAV,
    b"BW64": _WAV,
    b"RIFX": _Layout(12, b"data", "big"),
    b"FORM": _Layout(12, b"SSND", "big"),
    b"riff": _Layout(40, b"data", "little", name_bytes=16, size_bytes=8, alignment=8, counted_head=24),
    b"caff": _Layout(8, b"data", "big", size_bytes=8, alignment=1),
}


@dataclass(frozen=True)
class Sound:
    end: int
    """Where FFmpeg should stop reading."""
    declared_share: float
    """The sound's declared size over its real one: above 1 if the file was cut."""
    mends: tuple[tuple[int, bytes], ...] = ()
    """Bytes to put in place of those at a position, so that the header covers all the sound."""


def find_sound(file: BinaryIO, start: int, end: int) -> Sound | None:
    """Examine the recording from `start` to `end`. None if it has no chunks, or no sound among them."""
    file.seek(start)
    layout = _LAYOUTS.get(file.read(4))
    return _Chunks(file, layout, start, end).sound() if layout else None


class _Chunks:
    def __init__(self, file: BinaryIO, layout: _Layout, start: int, end: int) -> None:
        self._file, self._layout, self._start, self._end = file, layout, start, end

    def sound(self) -> Sound | None:
        layout, bodies = self._layout, self._bodies()
        if (first := bodies.get(layout.sound_name)) is None:
            return None
        size_at, size_bytes = first - layout.size_bytes, layout.size_bytes
        if b"ds64" in bodies:
            size_at, size_bytes = bodies[b"ds64"] + 8, 8
        size, real = self._number(size_at, size_bytes) - layout.counted_head, self._end - first
        if size > real and not _is_placeholder(size):
            return Sound(self._end, size / max(real, 1))
        is_right = 0 < size <= real and self._only_notes_from(first + size)
        end = first + size if is_right else self._start_of_notes(first)
        # SoX counts the padding after an odd number of blocks as sound, which then ends in a broken one.
        block = self._number(bodies[b"fmt "] + 12, 2) if b"fmt " in bodies else 0
        is_padded = block % 2 == 1 and (end - first) % block == 1
        end -= is_padded
        if is_right:
            return Sound(end if is_padded else self._end, 1)
        # Where the field is too narrow, its largest value means "to the end".
        field = min(end - first + layout.counted_head, 256**size_bytes - 1).to_bytes(size_bytes, layout.order)
        mends = [(size_at, field)]
        if layout.sound_name == b"SSND":
            mends.append((self._start + 4, min(end - self._start - 8, 2**31 - 1).to_bytes(4, "big")))
        return Sound(end, 1, tuple(mends))

    def _read(self, position: int, size: int) -> bytes:
        self._file.seek(min(position, self._end))
        return self._file.read(max(0, min(size, self._end - position)))

    def _number(self, position: int, size: int) -> int:
        return int.from_bytes(self._read(position, size), self._layout.order)

    def _behind(self, position: int) -> int:
        """Return where the chunk at `position` ends."""
        layout = self._layout
        size = self._number(position + layout.name_bytes, layout.size_bytes) - layout.counted_head
        return self._past_padding(position + layout.head_bytes + max(size, 0))

    def _past_padding(self, position: int) -> int:
        """Some writers leave the padding out."""
        padding = (self._start - position) % self._layout.alignment
        return position if not padding or _NAME.match(self._read(position, 4)) else position + padding

    def _bodies(self) -> dict[bytes, int]:
        """Return where the content of each chunk starts, up to the sound's."""
        bodies: dict[bytes, int] = {}
        position = self._start + self._layout.first_chunk
        for _ in range(_MAX_CHUNKS):
            if self._layout.sound_name in bodies or position + self._layout.head_bytes > self._end:
                break
            bodies.setdefault(self._read(position, 4), position + self._layout.head_bytes)
            position = self._behind(position)
        return bodies

    def _only_notes_from(self, position: int) -> bool:
        # Some recorders reserve room on the card, and leave what they did not use as zeros.
        while (block := self._read(position, _SEARCH_BYTES)) and not block.strip(b"\0"):
            position += len(block)
        position += len(block) - len(block.lstrip(b"\0"))
        return any(self._is_known(at) or self._is_chunks_from(at) for at in (position, position + 1))

    def _is_known(self, position: int) -> bool:
        """Whether notes or a tag start here, or too little is left to matter."""
        head = self._read(position, 8)
        return self._end - position <= _MAX_STRAY_BYTES or bool(_NOTES.match(head) or _TAGS.match(head))

    def _is_chunks_from(self, position: int) -> bool:
        """Whether whole chunks lead from here to something known. Sound does not do so by chance."""
        for _ in range(_MAX_CHUNKS):
            if not _NAME.match(self._read(position, 4)):
                break
            if (position := self._behind(position)) >= self._end + self._layout.alignment:
                break
            if self._is_known(position) or not any(self._read(position, _MAX_STRAY_BYTES)):
                return True
        return False

    def _start_of_notes(self, first: int) -> int:
        """Return where sound of an unknown size ends."""
        window = max(first, self._end - _SEARCH_BYTES)
        names = islice(_NOTES.finditer(self._read(window, _SEARCH_BYTES)), _MAX_GUESSES)
        return next(filter(self._is_chunks_from, (window + name.start() for name in names)), self._end)


def _is_placeholder(size: int) -> bool:
    """A writer that cannot seek back declares 2 GiB or more, or some other large round number."""
    is_round = any((size + 4096) % unit <= 8192 for unit in (10**8, 2**24))
    return size >= 0x7FFF_0000 or (size >= 10**8 and is_round)
