"""A plain table: `start`, `v0` to `v895`, and `meta`, which only the first row fills."""

import codecs
import csv
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from privsdk._core.windows import DIMENSIONS
from privsdk._vectors.formats.limits import has_rows, lines
from privsdk._vectors.formats.spool import ROW, Spool, in_blocks

SIGNATURE = b"start,v0,v1,"
START = rb"start,v0,v1,[^\n]*,v895,meta\n"
_HEADER = ["start", *(f"v{index}" for index in range(DIMENSIONS)), "meta"]


def write(file: BinaryIO, meta: str, spool: Spool) -> None:
    file.write(f"{','.join(_HEADER)}\n".encode())
    cell = '"' + meta.replace('"', '""') + '"'
    for start, vector in spool.text_rows():
        file.write(f"{start},{vector},{cell}\n".encode())
        cell = ""
    if not spool.windows:
        file.write(f"{',' * (1 + DIMENSIONS)}{cell}\n".encode())


def read_meta(file: BinaryIO) -> str:
    return next(_rows(file), [])[-1]


def is_whole(file: BinaryIO, windows: int) -> bool:
    return has_rows(file, max(windows, 1), lambda row: row.count(b",") > DIMENSIONS)


def read_arrays(file: BinaryIO) -> tuple[NDArray, NDArray]:
    rows = np.fromiter(_windows(file), ROW)
    return rows["vectors"].copy(), rows["starts"].copy()


def read_blocks(file: BinaryIO) -> Iterator[tuple[NDArray, NDArray]]:
    return in_blocks(_windows(file))


def _windows(file: BinaryIO) -> Iterator[tuple[object, object]]:
    return ((row[0], row[1:-1]) for row in _rows(file) if row[0])


def _rows(file: BinaryIO) -> Iterator[list[str]]:
    return islice(csv.reader(codecs.iterdecode(lines(file), "utf-8")), 1, None)
