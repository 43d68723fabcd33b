"""A study's records as files, in flat memory."""

from collections.abc import Iterator
from itertools import chain
from typing import Literal

from privsdk._core import FileKind
from privsdk._tables import csv_chunks
from privsdk_server._results import vector_files as vectors
from privsdk_server._results.change import table as change
from privsdk_server._results.change.pending import catch_up
from privsdk_server._results.source import Source
from privsdk_server._results.table import dictionary_rows
from privsdk_server._results.vectors import table as scores
from privsdk_server._store.database import Database
from privsdk_server._studies.models import Pinned, PinnedMeasures
from privsdk_server._studies.study import Study

Export = Literal["records.csv", "dictionary.csv", "vectors.csv", "vectors.parquet"]
_BOM, _IDS = rb"(\xef\xbb\xbf)?", rb"(pseudonym,record_id|record_id,pseudonym),"
KINDS: dict[Export, FileKind] = {
    "records.csv": FileKind("a study's table", _BOM + _IDS + rb"(date|period_start),"),
    "dictionary.csv": FileKind("a data dictionary", _BOM + rb"Variable / Field Name,Form Name,"),
    "vectors.csv": FileKind("a table of vectors", _BOM + _IDS + rb"epsilon,skipped_windows,v0,"),
    "vectors.parquet": FileKind("a Parquet file", rb"PAR1"),
}


def export(database: Database, study: Study, model: Pinned, what: Export) -> Iterator[bytes]:
    catch_up(database, study.id)
    source = Source(database, study)
    if what == "vectors.parquet":
        return vectors.parquet_chunks(source, model)
    if what == "vectors.csv":
        return csv_chunks(vectors.csv_rows(source, model), digits=9, bom=True)
    if isinstance(model, PinnedMeasures):
        columns, rows = change.columns(source, model), change.rows(source, model)
    else:
        columns, rows = scores.columns(source, model.card), scores.rows(source, model.card)
    if what == "dictionary.csv":
        return csv_chunks(dictionary_rows(columns), bom=True)
    return csv_chunks(chain([[column.name for column in columns]], rows), bom=True)
