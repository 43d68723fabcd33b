"""Writing a file so that it is either whole or absent."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from privsdk._errors import PrivsdkError


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds.

    It has the suffix of `path`, for writers that look at it. Missing folders are made, and an OSError
    becomes a PrivsdkError.
    """
    temporary = path.parent / f".partial-{secrets.token_hex(8)}{path.suffix}"
    try:
        if path.exists() and not path.is_file():
            raise PrivsdkError(f"{path}: exists and is not a plain file; choose another output")
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch(exist_ok=False)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        cause = "part of the path is a file" if isinstance(error, FileExistsError) else error.strerror
        raise PrivsdkError(f"{path}: cannot write ({cause or error}); choose another output") from error
    finally:
        with suppress(OSError):
            temporary.unlink()
