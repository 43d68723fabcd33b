"""Raw PCM on standard input: 16-bit, little-endian, mono. Its clock is the count of samples."""

import os
import queue
import re
import threading
from collections.abc import Generator

import numpy as np
from numpy.typing import NDArray

from privsdk._audio.containers import FRAME_START, HEAD_BYTES, PROBE_BYTES, container_of, is_frame_stream
from privsdk._core.errors import PrivsdkError
from privsdk._device.listening.stop import POLL_SECONDS, Stop

_READ_BYTES = 1 << 16
_READS_AHEAD = 2
# After Ctrl-C: those read ahead, what the pipe holds, and what the program before it writes as it ends.
_LAST_READS = _READS_AHEAD + 6
_LAST_WAIT_SECONDS = 0.25
# A tag, a container that privsdk does not read, or a later chunk of a browser's recording.
_OTHER_HEADER = re.compile(
    rb"ID3[\2-\4]|RIFF|FORM|OggS|\0\0\x01\xba[!D]|\x1fC\xb6u|....(moof|styp|moov|mdat|wide)", re.DOTALL
)


class Pipe:
    name = "standard input"

    def __init__(self, descriptor: int, sample_rate: int, stop: Stop) -> None:
        self.sample_rate = sample_rate
        self.warnings: list[str] = []
        self._descriptor, self._stop = descriptor, stop
        self._reads: queue.Queue[bytes | OSError] = queue.Queue(_READS_AHEAD)
        self._incoming = self._receive()
        self._held = b""
        self._frames = 0
        self._is_checked = False

    def wait_until(self, seconds: float) -> float | None:
        for _ in self.record(round(seconds * self.sample_rate) - self._frames):
            pass
        return self._frames / self.sample_rate if self._fill() and not self._stop.requested else None

    def record(self, frames: int) -> Generator[NDArray, None, None]:
        if not self._is_checked and self._starts_like_a_file():
            raise PrivsdkError(
                f"{self.name}: starts like an audio file; send raw 16-bit samples, or use `privsdk extract`"
            )
        self._is_checked = True
        while frames > 0 and self._fill():
            chunk = np.frombuffer(self._held, "<i2", min(frames, len(self._held) // 2))
            self._held = self._held[chunk.nbytes :]
            self._frames += len(chunk)
            frames -= len(chunk)
            yield chunk

    def _starts_like_a_file(self) -> bool:
        self._fill(HEAD_BYTES)
        if FRAME_START.match(self._held):
            self._fill(PROBE_BYTES)
        head = self._held[:PROBE_BYTES]
        return bool(container_of(head) or _OTHER_HEADER.match(head)) or is_frame_stream(head)

    def _fill(self, size: int = 2) -> bool:
        """Hold at least `size` bytes, unless the input has ended."""
        while len(self._held) < size:
            if not (data := next(self._incoming, b"")):
                if len(self._held) % 2 and not self._stop.requested:
                    self.warnings = ["ended in the middle of a sample; check that it is 16-bit PCM"]
                return False
            self._held += data
        return True

    def _receive(self) -> Generator[bytes, None, None]:
        # Only a thread can wait for a pipe on every system and still let the program stop.
        threading.Thread(target=self._read, daemon=True).start()
        last_reads = _LAST_READS
        while last_reads:
            stopping = self._stop.requested
            try:
                data = self._reads.get(timeout=_LAST_WAIT_SECONDS if stopping else POLL_SECONDS)
            except queue.Empty:
                if stopping:
                    return
                continue
            if isinstance(data, OSError):
                raise PrivsdkError(f"{self.name}: cannot read ({data.strerror}); pipe raw audio into it")
            if not data:
                return
            last_reads -= stopping
            yield data

    def _read(self) -> None:
        try:
            while data := os.read(self._descriptor, _READ_BYTES):
                self._reads.put(data)
            self._reads.put(b"")
        except OSError as error:
            self._reads.put(error)
