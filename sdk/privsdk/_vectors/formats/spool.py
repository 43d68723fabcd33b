"""Windows kept on disk until the recording ends, as every format starts with its totals."""

from collections.abc import Iterator
from itertools import islice
from typing import IO

import numpy as np
from numpy.typing import NDArray

from privsdk._core.features import Features
from privsdk._core.windows import DIMENSIONS

ROW = np.dtype([("starts", "<f8"), ("vectors", "<f4", (DIMENSIONS,))])
BLOCK_ROWS = 256
# Nine digits identify a float32.
_VECTOR_TEXT = ",".join(["%.9g"] * DIMENSIONS)


def in_blocks(rows: Iterator[tuple[object, object]]) -> Iterator[tuple[NDArray, NDArray]]:
    """Group pairs of a start and a vector into `vectors` and `starts`."""
    while len(block := np.fromiter(islice(rows, BLOCK_ROWS), ROW)):
        yield block["vectors"], block["starts"]


class Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.windows = 0

    def append(self, features: Features) -> None:
        rows = np.empty(len(features.starts), ROW)
        rows["starts"], rows["vectors"] = features.starts, features.vectors
        self._file.write(rows.tobytes())
        self.windows += len(rows)

    def clear(self) -> None:
        self._file.seek(0)
        self._file.truncate()
        self.windows = 0

    def blocks(self) -> Iterator[NDArray[np.void]]:
        self._file.seek(0)
        while block := self._file.read(BLOCK_ROWS * ROW.itemsize):
            yield np.frombuffer(block, ROW)

    def text_rows(self) -> Iterator[tuple[float, str]]:
        """Yield each start with its vector as comma-separated numbers."""
        for block in self.blocks():
            for start, vector in zip(block["starts"].tolist(), block["vectors"], strict=True):
                yield start, _VECTOR_TEXT % tuple(vector.tolist())
