"""JSON Lines: `{"meta": ...}`, then `{"start": ..., "vector": [...]}` for each window."""

import json
from itertools import islice
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from privsdk._extract.formats.spool import ROW, Spool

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
    records = map(json.loads, islice(file, 1, None))
    rows = np.fromiter(((record["start"], record["vector"]) for record in records), ROW)
    return rows["vectors"].copy(), rows["starts"].copy()
