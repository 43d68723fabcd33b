"""Files that are either whole or absent, and one-line errors for those that cannot be opened."""

import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path

from privsdk._core.errors import PrivsdkError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Make the folder of `path`, and turn an OSError in the block into a PrivsdkError that names `path`."""
    try:
        if path.exists() and not path.is_file():
            raise PrivsdkError(f"{path}: exists and is not a plain file; choose another output")
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        cause = "part of the path is a file" if isinstance(error, FileExistsError) else error.strerror
        raise PrivsdkError(f"{path}: cannot write ({cause or error}); choose another output") from error


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Raise now, and not after a long run, if `path` is one of the inputs or cannot be written."""
    if os.path.realpath(path) in map(os.path.realpath, inputs):
        raise PrivsdkError(f"{path}: is also an input, and would be overwritten; choose another output")
    with writing(path):
        tempfile.TemporaryFile(dir=path.parent).close()


@contextmanager
def atomic_write(path: Path, *, suffix: str | None = None) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds.

    Unless told otherwise it has the suffix of `path`, for writers that look at it.
    """
    temporary = path.parent / f".partial-{secrets.token_hex(8)}{suffix or path.suffix}"
    with writing(path):
        try:
            temporary.touch(exist_ok=False)
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            with suppress(OSError):
                temporary.unlink()


@contextmanager
def reading(path: Path) -> Iterator[BufferedReader]:
    """Open a plain file, and turn an OSError in the block into a PrivsdkError that names it."""
    try:
        # Opening a pipe would wait for ever.
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise PrivsdkError(f"{path}: is not a plain file; check the path")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise PrivsdkError(f"{path}: cannot read ({error.strerror or error}); check the path") from error
