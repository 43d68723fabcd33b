"""Outputs that are whole, private and destroy nothing, and one-line errors for files that cannot be used."""

import errno
import os
import re
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path

from privsdk._core.errors import PrivsdkError

MAX_FOLDER_DEPTH = 64
_HEAD_BYTES = 1 << 18


@dataclass(frozen=True)
class FileKind:
    """What a command writes, and so the only thing that it may replace. A suffix proves nothing."""

    name: str
    """With its article, as in "a table of measures"."""
    pattern: bytes
    """A regular expression that matches the start of such a file, as any release wrote it."""

    def admits(self, path: Path) -> bool:
        """Whether the file is of this kind, or empty."""
        with reading(path) as file:
            head = file.read(_HEAD_BYTES)
        return not head or re.match(self.pattern, head, re.DOTALL) is not None

    def protect_others(self, path: Path) -> None:
        """Raise if writing this kind to `path` would destroy a file of another."""
        if os.path.isfile(path) and not self.admits(path):  # noqa: PTH113 - Path.is_file raises on long names
            raise PrivsdkError(f"{path}: exists and is not {self.name}; move it or choose another output")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Make the folder of `path`, and turn an OSError in the block into a PrivsdkError that names `path`."""
    as_path(path)
    try:
        if path.exists() and not path.is_file():
            raise PrivsdkError(f"{path}: exists and is not a plain file; choose another output")
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        cause = "part of the path is a file" if isinstance(error, FileExistsError) else error.strerror
        raise PrivsdkError(f"{path}: cannot write ({cause or error}); choose another output") from error


def check_output(path: Path, inputs: Iterable[Path], kind: FileKind) -> None:
    """Raise now, and not after a long run, if `path` is an input, is of another kind or cannot be written."""
    if os.path.realpath(path) in map(os.path.realpath, inputs):
        raise PrivsdkError(f"{path}: is also an input, and would be overwritten; choose another output")
    with writing(path):
        kind.protect_others(path)
        tempfile.TemporaryFile(dir=path.parent).close()


@contextmanager
def atomic_write(path: Path, *, suffix: str | None = None) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds. Only its owner can read it.

    Unless told otherwise it has the suffix of `path`, for writers that look at it.
    """
    temporary = path.parent / f".partial-{secrets.token_hex(8)}{suffix or path.suffix}"
    with writing(path):
        try:
            temporary.touch(0o600, exist_ok=False)
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.replace(path)
            _sync_folder(path.parent)
        finally:
            with suppress(OSError):
                temporary.unlink()


def _sync_folder(folder: Path) -> None:
    """Without this, a power cut can undo a rename."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # Windows cannot open a folder, and some network file systems cannot sync one.
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise


@contextmanager
def reading(path: Path) -> Iterator[BufferedReader]:
    """Open a plain file, and turn an OSError in the block into a PrivsdkError that names it."""
    as_path(path)
    try:
        # Opening a pipe would wait for ever.
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise PrivsdkError(f"{path}: is not a plain file; check the path")
        if len(path.parts) > MAX_FOLDER_DEPTH and path.is_dir():
            raise PrivsdkError(f"{path}: lies over {MAX_FOLDER_DEPTH} folders deep; move it up")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise PrivsdkError(f"{path}: cannot read ({error.strerror or error}); check the path") from error


def read_limited(path: Path, max_bytes: int) -> bytes:
    """Return a plain file, or refuse it unread if it is too large."""
    with reading(path) as file:
        if os.fstat(file.fileno()).st_size > max_bytes:
            limit = f"{max_bytes >> 20} MiB" if max_bytes >> 20 else f"{max_bytes >> 10} KiB"
            raise PrivsdkError(
                f"{path}: is larger than the limit of {limit}; check that it is the right file"
            )
        return file.read()


def as_path(given: object) -> Path:
    """Return what a caller of the library gave as a file's name."""
    name = os.fspath(given) if isinstance(given, os.PathLike) else given
    if not isinstance(name, str):
        raise PrivsdkError(f"a value of type {type(given).__name__} is no path; give a str or a Path")
    if "\0" in name:
        raise PrivsdkError(f"{name!r}: a path cannot hold a null character; check the path")
    return Path(name)
