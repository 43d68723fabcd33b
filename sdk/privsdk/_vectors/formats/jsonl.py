"""JSON Lines: `{"meta": ...}`, then `{"start": ..., "vector": [...]}` for each window."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from privsdk._vectors.formats.limits import has_rows, lines
from privsdk._vectors.formats.spool import ROW, Spool, in_blocks

SIGNATURE = b'{"meta":'
START = rb'\{"meta":\{"format_version":\d+,"model_id":'


def write(file: BinaryIO, meta: str, spool: Spool) -> None:
    file.write(f'{{"meta":{meta}}}\n'.encode())
    for start, vector in spool.text_rows():
        file.write(f'{{"start":{start},"vector":[{vector}]}}\n'.encode())


def read_meta(file: BinaryIO) -> str:
    return json.dumps(json.loads(next(lines(file), b""))["meta"])


def is_whole(file: BinaryIO, windows: int) -> bool:
    return has_rows(file, windows, lambda row: row.rstrip().endswith(b"]}"))


def read_arrays(file: BinaryIO) -> tuple[NDArray, NDArray]:
    rows = np.fromiter(_windows(file), ROW)
    return rows["vectors"].copy(), rows["starts"].copy()


def read_blocks(file: BinaryIO) -> Iterator[tuple[NDArray, NDArray]]:
    return in_blocks(_windows(file))


def _windows(file: BinaryIO) -> Iterator[tuple[object, object]]:
    return ((record["start"], record["vector"]) for record in map(json.loads, islice(lines(file), 1, None)))
