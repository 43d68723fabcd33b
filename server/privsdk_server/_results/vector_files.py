"""A study's vectors: whole in CSV, or in Parquet as the few coefficients that give them."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from privsdk._core import DIMENSIONS
from privsdk._protocol import NoisyChangeRecord, coefficients, parse_change_record, parse_record
from privsdk_server._results.source import Source
from privsdk_server._studies.models import Pinned, PinnedMeasures

_VALUES_IN_A_GROUP = 2**20


@dataclass(frozen=True)
class _Rows:
    """One record's."""

    pseudonym: str
    record_id: str
    epsilon: float | None
    skipped_windows: list[int | None]
    coefficients: NDArray[np.float32]


def csv_rows(source: Source, model: Pinned) -> Iterator[list[object]]:
    yield ["pseudonym", "record_id", "epsilon", "skipped_windows", *(f"v{i}" for i in range(DIMENSIONS))]
    basis = None if (rows := _basis(model)) is None else np.asarray(rows, np.float32)
    for record in _read(source, model):
        start = record.pseudonym, record.record_id, record.epsilon
        vectors = record.coefficients if basis is None else record.coefficients @ basis
        for skipped, vector in zip(record.skipped_windows, vectors, strict=True):
            yield [*start, skipped, *vector.tolist()]


def parquet_chunks(source: Source, model: Pinned) -> Iterator[bytes]:
    """A vector is its `coefficients` times the `basis` in the file's metadata. Without one, it is they."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    basis = _basis(model)
    width = len(basis) if basis else DIMENSIONS
    types = {
        "pseudonym": pa.string(),
        "record_id": pa.string(),
        "epsilon": pa.float64(),
        "skipped_windows": pa.int32(),
        "coefficients": pa.list_(pa.float32(), width),
    }
    schema = pa.schema(types.items(), {"format_version": "1", "basis": json.dumps(basis)})
    sink = io.BytesIO()
    with pq.ParquetWriter(sink, schema, compression="zstd") as writer:
        for group in _groups(_read(source, model)):
            owners = np.repeat(np.arange(len(group)), [len(record.coefficients) for record in group])
            values = np.concatenate([record.coefficients for record in group]).ravel()
            arrays = [
                pa.array([getattr(record, name) for record in group], types[name]).take(owners)
                for name in islice(types, 3)
            ]
            arrays.append(pa.array([n for record in group for n in record.skipped_windows], pa.int32()))
            arrays.append(pa.FixedSizeListArray.from_arrays(pa.array(values), width))
            writer.write_table(pa.Table.from_arrays(arrays, schema=schema))
            yield sink.getvalue()
            sink.seek(0)
            sink.truncate()
    yield sink.getvalue()


def _basis(model: Pinned) -> list[list[float]] | None:
    if isinstance(model, PinnedMeasures):
        # The measures' graph has the same cosines.
        angles = np.outer(np.arange(1, len(model.measures) + 1), np.arange(DIMENSIONS) + 0.5) / DIMENSIONS
        return (np.cos(np.pi * angles) * np.sqrt(2 / DIMENSIONS)).tolist()
    return model.card.sealing.basis if model.card.sealing else None


def _read(source: Source, model: Pinned) -> Iterator[_Rows]:
    for person, row in source.records():
        if isinstance(model, PinnedMeasures):
            if (change := parse_change_record(row.content)).change:
                values = np.nan_to_num(np.array([change.change], np.float32))
                epsilon = change.noise.epsilon if isinstance(change, NoisyChangeRecord) else None
                yield _Rows(person.row.pseudonym, row.id, epsilon, [None], values)
        elif (record := parse_record(row.content)).vectors:
            values, skipped = coefficients(record, model.card).astype(np.float32), record.skipped_windows()
            gaps = [None] * len(values) if skipped is None else np.asarray(skipped).tolist()
            yield _Rows(
                person.row.pseudonym, row.id, record.noise.epsilon if record.noise else None, gaps, values
            )


def _groups(records: Iterator[_Rows]) -> Iterator[list[_Rows]]:
    group, size = [], 0
    for record in records:
        group.append(record)
        size += record.coefficients.size
        if size >= _VALUES_IN_A_GROUP:
            yield group
            group, size = [], 0
    if group:
        yield group
