"""JSON Lines: `{"meta": ...}`, then `{"start": ..., "vector": [...]}` for each window."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from privsdk._extract.formats.spool import ROW, Spool, in_blocks

SIGNATURE = b'{"meta":'


def write(file: BinaryIO, meta: str, spool: Spool) -> None:
    file.write(f'{{"meta":{meta}}}\n'.encode())
    for start, vector in spool.text_rows():
        file.write(f'{{"start":{start},"vector":[{vector}]}}\n'.encode())


def read_meta(file: BinaryIO) -> str:
    return json.dumps(json.loads(file.readline())["meta"])


def is_whole(file: BinaryIO, windows: int) -> bool:
    return sum(line.endswith(b"\n") for line in file) == 1 + windows


def read_arrays(file: BinaryIO) -> tuple[NDArray, NDArray]:
    rows = np.fromiter(_windows(file), ROW)
    return rows["vectors"].copy(), rows["starts"].copy()


def read_blocks(file: BinaryIO) -> Iterator[tuple[NDArray, NDArray]]:
    return in_blocks(_windows(file))


def _windows(file: BinaryIO) -> Iterator[tuple[object, object]]:
    return ((record["start"], record["vector"]) for record in map(json.loads, islice(file, 1, None)))
