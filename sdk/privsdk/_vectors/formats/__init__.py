"""Feature files. Each format is a module with the same names."""

import json
import os
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from csv import Error as CsvError
from pathlib import Path
from tokenize import TokenError
from types import ModuleType
from typing import BinaryIO
from zipfile import BadZipFile

import numpy as np

from privsdk._core.errors import PrivsdkError, refuse_newer
from privsdk._core.features import FORMAT_VERSION, Features, Format, Meta, format_of
from privsdk._core.files import FileKind, as_path, atomic_write, reading, writing
from privsdk._core.windows import DIMENSIONS
from privsdk._vectors.formats import csv, jsonl, npz
from privsdk._vectors.formats.limits import LimitError
from privsdk._vectors.formats.spool import Spool


class DamagedError(PrivsdkError):
    """The file is not a whole feature file."""


_MODULES = {Format.npz: npz, Format.csv: csv, Format.jsonl: jsonl}
_PARSE_ERRORS = (
    *(ValueError, LookupError, TypeError, EOFError, RuntimeError, CsvError),
    *(BadZipFile, zlib.error, SyntaxError, TokenError),  # An array's header is Python source.
)


def write_features(
    path: Path,
    parts: Iterable[Features],
    input_sha256: str | None = None,
    approve: Callable[[Spool], None] | None = None,
) -> Meta:
    """Write the consecutive results of one stream in flat memory, and return what was recorded about them.

    `approve` sees them all first, and may raise to leave `path` as it is.
    """
    with spool_beside(path) as spool:
        for part in parts:
            spool.append(part)
        if approve:
            approve(spool)
        meta = part.meta.model_copy(update={"input_sha256": input_sha256})
        write_spool(path, spool, meta)
    return meta


@contextmanager
def spool_beside(path: Path) -> Iterator[Spool]:
    with writing(path), tempfile.TemporaryFile(dir=path.parent) as scratch:
        yield Spool(scratch)


def write_spool(path: Path, spool: Spool, meta: Meta) -> None:
    # Should the process be killed, a search for feature files must not find the remains.
    with atomic_write(path, suffix=".tmp") as temporary, temporary.open("wb") as file:
        _module(path).write(file, meta.model_dump_json(), spool)


def read_features(path: str | os.PathLike[str]) -> Features:
    """Read an `.npz`, `.csv` or `.jsonl` file that `privsdk extract` wrote."""
    path = as_path(path)
    meta = read_meta(path)
    with _parsing(path) as file:
        vectors, starts = _module(path).read_arrays(file)
        if vectors.shape != (meta.windows, DIMENSIONS) or starts.shape != (meta.windows,):
            raise ValueError("the arrays do not match the record")
        return Features(vectors.astype(np.float32, copy=False), starts.astype(np.float64, copy=False), meta)


def read_blocks(path: Path) -> Iterator[Features]:
    """Read a feature file in flat memory. Even one without windows gives a block."""
    meta, windows = read_meta(path), 0
    with _parsing(path) as file:
        for vectors, starts in _module(path).read_blocks(file):
            if vectors.shape != (len(starts), DIMENSIONS) or starts.ndim != 1:
                raise ValueError("the arrays do not match")
            windows += len(starts)
            yield Features(vectors.astype(np.float32), starts.astype(np.float64), meta)
        if windows != meta.windows:
            raise ValueError("the arrays do not match the record")
    if not windows:
        yield Features(np.empty((0, DIMENSIONS), np.float32), np.empty(0), meta)


def read_label(path: Path) -> Meta:
    """Read what a feature file says of itself, though the rest of it may be missing."""
    module = _module(path)
    with _parsing(path) as file:
        fields = json.loads(module.read_meta(file))
        refuse_newer(fields, FORMAT_VERSION, path)
        return Meta.model_validate(fields)


def read_meta(path: Path) -> Meta:
    """Read what made a feature file and check that it was not cut short, in flat memory."""
    meta = read_label(path)
    with _parsing(path) as file:
        if not _module(path).is_whole(file, meta.windows):
            raise EOFError
    return meta


def kind_of(path: Path) -> FileKind:
    """Feature files in the format that the suffix of `path` names, byte for byte as they are written."""
    return FileKind("a feature file", _module(path).START)


def is_replaceable(path: Path) -> bool:
    """Whether a file is empty or starts like a feature file, even one that another program saved again."""
    with reading(path) as file:
        start = file.read(64)
    return not start or _module(path).SIGNATURE in start


def _module(path: Path) -> ModuleType:
    if (file_format := format_of(path)) is None:
        raise PrivsdkError(f"{path}: is not a feature file; give the output of `privsdk extract`")
    return _MODULES[file_format]


@contextmanager
def _parsing(path: Path) -> Iterator[BinaryIO]:
    with reading(path) as file:
        try:
            yield file
        except LimitError as error:
            raise DamagedError(f"{path}: {error}; extract it again") from error
        except MemoryError as error:
            raise PrivsdkError(f"{path}: does not fit in memory; extract the recording in parts") from error
        except _PARSE_ERRORS as error:
            raise DamagedError(f"{path}: is damaged or not a feature file; extract it again") from error
