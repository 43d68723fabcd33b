"""What leaves the device: a NumPy archive of `meta` and `embeddings`, written and read in flat memory."""

import json
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Literal
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy
from pydantic import BaseModel, ConfigDict

from privsdk._core import PrivsdkError, atomic_write, reading, refuse_newer, writing

_TYPE = np.dtype("<f2")
_BLOCK_FRAMES = 1024
_MAX_META_BYTES = 2**16
MAX_FRAMES = 24 * 3600 * 50


class Meta(BaseModel):
    model_config = ConfigDict(frozen=True, protected_namespaces=())

    format: Literal["dacs"] = "dacs"
    format_version: Literal[1] = 1
    model_id: str
    model_hash: str
    p: int | None
    int8: bool
    sampled: bool


def write(path: Path, meta: Meta, width: int, blocks: Iterable[np.ndarray], *, force: bool = False) -> int:
    """Return the number of frames. They wait on disk, since the array's header starts with their count."""
    is_taken = _is_taken(path)
    with atomic_write(path) as temporary, TemporaryFile(dir=path.parent) as spool:
        frames = 0
        for block in blocks:
            spool.write(block.astype(_TYPE).tobytes())
            frames += len(block)
            _refuse_too_long(frames, path)
        spool.seek(0)
        with ZipFile(temporary, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            with archive.open("meta.npy", "w") as member:
                npy.write_array(member, np.array(meta.model_dump_json()))
            with archive.open("embeddings.npy", "w", force_zip64=True) as member:
                header = {"descr": _TYPE.str, "fortran_order": False, "shape": (frames, width)}
                npy.write_array_header_1_0(member, header)
                shutil.copyfileobj(spool, member)
        # The file is sent away, so it does not name its recording. Equal embeddings show it is the same.
        if is_taken and not force and _checksum(path) != _checksum(temporary):
            raise PrivsdkError(
                f"{path}: holds other embeddings; choose another -o, or add --force to lose them"
            )
    return frames


def _is_taken(path: Path) -> bool:
    """Whether there are embeddings at `path`. Raise if there is anything else."""
    with writing(path):
        if not (path.exists() and path.stat().st_size):
            return False
    try:
        read_meta(path)
    except PrivsdkError:
        raise PrivsdkError(f"{path}: exists and holds something else; choose another output") from None
    return True


def _checksum(path: Path) -> tuple[int, int]:
    with _opened(path) as archive:
        entry = archive.getinfo("embeddings.npy")
        return entry.file_size, entry.CRC


def read_meta(path: Path) -> Meta:
    with _opened(path) as archive, archive.open("meta.npy") as member:
        npy.read_magic(member)
        npy.read_array_header_1_0(member)
        fields = json.loads(member.read(_MAX_META_BYTES).decode("utf-32-le"))
        if fields["format"] == "dacs":
            refuse_newer(fields, 1, path)
        return Meta.model_validate(fields)


def read_blocks(path: Path, width: int) -> Iterator[np.ndarray]:
    """Yield float32 `[frames, width]` blocks."""
    with _opened(path) as archive, archive.open("embeddings.npy") as member:
        npy.read_magic(member)
        (frames, *found), by_column, kind = npy.read_array_header_1_0(member)
        if (found, by_column, kind) != ([width], False, _TYPE):
            raise ValueError("not the model's frames")
        _refuse_too_long(frames, path)
        for first in range(0, frames, _BLOCK_FRAMES):
            count = min(_BLOCK_FRAMES, frames - first)
            block = np.frombuffer(member.read(count * width * _TYPE.itemsize), _TYPE).reshape(count, width)
            if not np.isfinite(block).all():
                raise ValueError("not finite")
            yield block.astype(np.float32)


def _refuse_too_long(frames: int, path: Path) -> None:
    if frames > MAX_FRAMES:
        raise PrivsdkError(f"{path}: more than {MAX_FRAMES:,} frames, a day of speech; split the recording")


@contextmanager
def _opened(path: Path) -> Iterator[ZipFile]:
    try:
        with reading(path) as file, ZipFile(file) as archive:
            yield archive
    except (BadZipFile, EOFError, KeyError, RuntimeError, TypeError, ValueError, zlib.error):
        raise PrivsdkError(
            f"{path}: is damaged or holds no DACS embeddings; give a file that `privsdk dacs encode` wrote"
        ) from None
