"""NumPy's archive, without pickle: `meta`, `vectors` and `starts`."""

from collections.abc import Iterator
from typing import BinaryIO
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from privsdk._extract.formats.spool import BLOCK_ROWS, ROW, Spool

SIGNATURE = b"meta.npy"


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
    with ZipFile(file) as archive:
        return archive.getinfo("vectors.npy").file_size > windows * ROW["vectors"].itemsize


def read_arrays(file: BinaryIO) -> tuple[NDArray, NDArray]:
    return _read(file, "vectors"), _read(file, "starts")


def read_blocks(file: BinaryIO) -> Iterator[tuple[NDArray, NDArray]]:
    starts = _read(file, "starts")
    with ZipFile(file) as archive, archive.open("vectors.npy") as member:
        npy.read_magic(member)
        (windows, width), by_column, dtype = npy.read_array_header_1_0(member)
        if by_column or windows != len(starts):
            raise ValueError("the arrays are not as they were written")
        for first in range(0, windows, BLOCK_ROWS):
            block = member.read(BLOCK_ROWS * width * dtype.itemsize)
            yield np.frombuffer(block, dtype).reshape(-1, width), starts[first : first + BLOCK_ROWS]


def _read(file: BinaryIO, name: str) -> NDArray:
    with ZipFile(file) as archive, archive.open(f"{name}.npy") as member:
        return npy.read_array(member, allow_pickle=False)
