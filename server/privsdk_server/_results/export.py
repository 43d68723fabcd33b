"""A study's records as files, in flat memory."""

import io
import json
import time
from collections.abc import Iterator
from itertools import chain
from typing import Literal

import numpy as np

from privsdk._core import DIMENSIONS, FileKind
from privsdk._tables import csv_chunks
from privsdk_server._results.clinical.stored import with_scores
from privsdk_server._results.interface import Results, Vectors
from privsdk_server._results.table import Source, dictionary_rows, with_leaving

Export = Literal["records.csv", "dictionary.csv", "vectors.csv", "vectors.parquet"]
_BOM, _IDS = rb"(\xef\xbb\xbf)?", rb"(pseudonym,record_id|record_id,pseudonym),"
KINDS: dict[Export, FileKind] = {
    "records.csv": FileKind("a study's table", _BOM + _IDS + rb"(date|period_start),"),
    "dictionary.csv": FileKind("a data dictionary", _BOM + rb"Variable / Field Name,Form Name,"),
    "vectors.csv": FileKind("a table of vectors", _BOM + _IDS + rb"epsilon,skipped_windows,v0,"),
    "vectors.parquet": FileKind("a Parquet file", rb"PAR1"),
}
_VALUES_IN_A_GROUP = 2**20
_Named = tuple[str, str, Vectors]
"""A record's vectors, after its pseudonym and its id."""


def export(results: Results, what: Export) -> Iterator[bytes]:
    results.catch_up()
    with results.database.read() as connection:
        source = Source(results.people(connection, int(time.time())), results.records_of)
    if what in ("records.csv", "dictionary.csv"):
        columns, rows = with_scores(*results.export_table(source), source, results)
        columns, rows = with_leaving(columns, rows, source)
        if what == "dictionary.csv":
            return csv_chunks(dictionary_rows(columns), bom=True)
        return csv_chunks(chain([[column.name for column in columns]], rows), bom=True)
    records = (
        (person.row.pseudonym, row.id, vectors)
        for person, row in source.records()
        if (vectors := results.vectors(row))
    )
    if what == "vectors.csv":
        return csv_chunks(_whole_vectors(records, results.basis()), digits=9, bom=True)
    return _parquet_chunks(records, results.basis())


def _whole_vectors(records: Iterator[_Named], basis: list[list[float]] | None) -> Iterator[list[object]]:
    yield ["pseudonym", "record_id", "epsilon", "skipped_windows", *(f"v{i}" for i in range(DIMENSIONS))]
    matrix = None if basis is None else np.asarray(basis, np.float32)
    for pseudonym, record_id, (epsilon, skipped_windows, coefficients) in records:
        vectors = coefficients if matrix is None else coefficients @ matrix
        for skipped, vector in zip(skipped_windows, vectors, strict=True):
            yield [pseudonym, record_id, epsilon, skipped, *vector.tolist()]


def _parquet_chunks(records: Iterator[_Named], basis: list[list[float]] | None) -> Iterator[bytes]:
    """A vector is its `coefficients` times the `basis` in the file's metadata, if there is one."""
    import pyarrow as pa
    import pyarrow.parquet as pq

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
        for group in _groups(records):
            pseudonyms, ids, vectors = zip(*group, strict=True)
            epsilons, skipped, coefficients = zip(*vectors, strict=True)
            owners = np.repeat(np.arange(len(group)), list(map(len, coefficients)))
            arrays = [
                pa.array(values, kind).take(owners)
                for values, kind in zip((pseudonyms, ids, epsilons), types.values(), strict=False)
            ]
            arrays.append(pa.array(list(chain(*skipped)), pa.int32()))
            arrays.append(pa.FixedSizeListArray.from_arrays(np.concatenate(coefficients).ravel(), width))
            writer.write_table(pa.Table.from_arrays(arrays, schema=schema))
            yield sink.getvalue()
            sink.seek(0)
            sink.truncate()
    yield sink.getvalue()


def _groups(records: Iterator[_Named]) -> Iterator[list[_Named]]:
    group, size = [], 0
    for record in records:
        group.append(record)
        size += record[-1].coefficients.size
        if size >= _VALUES_IN_A_GROUP:
            yield group
            group, size = [], 0
    if group:
        yield group
