"""Listening into feature files."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import count, repeat
from pathlib import Path

from privsdk._core.errors import PrivsdkError
from privsdk._core.features import Meta
from privsdk._device.listening.loop import Heard
from privsdk._device.listening.tally import Tally
from privsdk._vectors.formats import Format, format_of, spool_beside, write_spool
from privsdk._vectors.formats.spool import Spool

# A new file starts this often, so a power cut loses no more than this.
_FILE_SECONDS = 600

Announce = Callable[[Path, Meta], None]


class Files:
    """Writes one file when it is closed or, if `split`, one for each stretch and every ten minutes."""

    def __init__(self, paths: Iterator[Path], spool: Spool, announce: Announce, *, split: bool) -> None:
        self._paths, self._spool, self._announce, self._split = paths, spool, announce, split
        self._tally = Tally()

    def hear(self, heard: Heard) -> None:
        if self._split and heard.seconds and self._tally.seconds >= _FILE_SECONDS:
            self.write()
        self._spool.append(heard.features)
        self._tally.hear(heard)

    def pause(self) -> None:
        if self._split:
            self.write()
        else:
            self._tally.pause()

    def write(self) -> None:
        if self._tally.latest:
            path, meta = next(self._paths), self._tally.meta()
            write_spool(path, self._spool, meta)
            self._spool.clear()
            self._tally = Tally()
            self._announce(path, meta)


@contextmanager
def open_files(output: Path, file_format: Format, announce: Announce) -> Iterator[Files]:
    """Find out now whether `output`, a file or a folder, can be written. At the end, write what is left."""
    split = format_of(output) is None
    with spool_beside(output / f"listen.{file_format}" if split else output) as spool:
        if not split and output.exists():
            raise PrivsdkError(f"{output}: exists, and live audio cannot be heard twice; choose another -o")
        paths = _numbered(output, file_format, datetime.now(UTC)) if split else repeat(output)
        files = Files(paths, spool, announce, split=split)
        try:
            yield files
        finally:
            files.write()


def _numbered(folder: Path, file_format: Format, began: datetime) -> Iterator[Path]:
    paths = (folder / f"listen-{began:%Y%m%dT%H%M%SZ}-{number:06}.{file_format}" for number in count(1))
    return (path for path in paths if not path.exists())
