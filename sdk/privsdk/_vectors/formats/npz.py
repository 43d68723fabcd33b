"""NumPy's archive, without pickle: `meta`, `vectors` and `starts`."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from privsdk._core.windows import DIMENSIONS
from privsdk._vectors.formats.limits import MAX_LINE_BYTES, MAX_UNPACKED_BYTES, LimitError
from privsdk._vectors.formats.spool import BLOCK_ROWS, ROW, Spool

SIGNATURE = b"meta.npy"
START = rb"PK.{28}meta\.npy.{0,256}" + re.escape('{"format_version":1,"model_id":'.encode("utf-32-le"))


def write(file: BinaryIO, meta: str, spool: Spool) -> None:
    with ZipFile(file, "w") as archive:
        with archive.open("meta.npy", "w") as member:
            npy.write_array(member, np.array(meta))
        for name in ("vectors", "starts"):
            shape = (spool.windows, *ROW[name].shape)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                header = {"descr": ROW[name].base.str, "fortran_order": False, "shape": shape}
                npy.write_array_header_1_0(member, header)
                for block in spool.blocks():
                    member.write(block[name].tobytes())


def read_meta(file: BinaryIO) -> str:
    return _read(file, "meta").item()


def is_whole(file: BinaryIO, windows: int) -> bool:
    with _member(file, "vectors") as (_, (shape, _, dtype)):
        return shape == (windows, DIMENSIONS) and dtype.itemsize >= ROW["vectors"].base.itemsize


def read_arrays(file: BinaryIO) -> tuple[NDArray, NDArray]:
    return _read(file, "vectors"), _read(file, "starts")


def read_blocks(file: BinaryIO) -> Iterator[tuple[NDArray, NDArray]]:
    starts = _read(file, "starts")
    with _member(file, "vectors") as (member, ((windows, width), by_column, dtype)):
        if by_column or windows != len(starts):
            raise ValueError("the arrays are not as they were written")
        for first in range(0, windows, BLOCK_ROWS):
            block = member.read(BLOCK_ROWS * width * dtype.itemsize)
            yield np.frombuffer(block, dtype).reshape(-1, width), starts[first : first + BLOCK_ROWS]


def _read(file: BinaryIO, name: str) -> NDArray:
    with _member(file, name) as (member, _):
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)


@contextmanager
def _member(file: BinaryIO, name: str) -> Iterator[tuple[IO[bytes], tuple[Any, ...]]]:
    """Open an array behind its header, which is also given, once the sizes that they state are safe."""
    # As written, nothing is compressed, so a recording of any length is within this.
    limit = MAX_LINE_BYTES if name == "meta" else max(MAX_UNPACKED_BYTES, file.seek(0, os.SEEK_END))
    with ZipFile(file) as archive:
        entry = archive.getinfo(f"{name}.npy")
        if entry.file_size > limit:
            raise LimitError(f"{name} unpacks to more than the limit of {limit >> 20} MiB")
        # Python unpacks the other methods without a bound.
        if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise ValueError("not compressed as NumPy does it")
        with archive.open(entry) as member:
            npy.read_magic(member)
            shape, _, dtype = header = npy.read_array_header_1_0(member)
            if math.prod(shape) * dtype.itemsize > entry.file_size:
                raise ValueError("the header states more than there is")
            yield member, header
