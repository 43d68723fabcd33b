"""Limits that no feature file reaches as it is written, so that a small or false one cannot fill memory."""

from collections.abc import Callable, Iterator
from typing import BinaryIO

from privsdk._core.windows import DIMENSIONS

MAX_LINE_BYTES = 2**20
MAX_UNPACKED_BYTES = 512 * 2**20


class LimitError(Exception):
    """The message says which limit the file passes."""


def lines(file: BinaryIO) -> Iterator[bytes]:
    """Yield the lines that are not blank."""
    while line := file.readline(MAX_LINE_BYTES + 1):
        if len(line) > MAX_LINE_BYTES:
            raise LimitError(f"has a line over the limit of {MAX_LINE_BYTES >> 20} MiB")
        if line.strip():
            yield line


def has_rows(file: BinaryIO, expected: int, is_complete: Callable[[bytes], bool]) -> bool:
    """Whether just this many whole rows follow the first line. `is_complete` judges one without a newline."""
    found, rows = 0, lines(file)
    next(rows, None)
    for found, line in enumerate(rows, 1):
        if found > expected or len(line) < DIMENSIONS or not (line.endswith(b"\n") or is_complete(line)):
            return False
    return found == expected
