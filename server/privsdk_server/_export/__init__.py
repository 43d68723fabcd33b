"""A study's records as files, in flat memory."""

from collections.abc import Iterator
from itertools import chain
from typing import Literal

from privsdk_server._database import Database
from privsdk_server._export import change, scores, vectors
from privsdk_server._export.columns import dictionary_rows
from privsdk_server._export.source import Source
from privsdk_server._models import Pinned, PinnedMeasures
from privsdk_server._spreadsheet import csv_chunks
from privsdk_server._studies import Study

Export = Literal["records.csv", "dictionary.csv", "vectors.csv", "vectors.parquet"]


def export(database: Database, study: Study, model: Pinned, what: Export) -> Iterator[bytes]:
    source = Source(database, study)
    if what == "vectors.parquet":
        return vectors.parquet_chunks(source, model)
    if what == "vectors.csv":
        return csv_chunks(vectors.csv_rows(source, model))
    if isinstance(model, PinnedMeasures):
        columns, rows = change.columns(source, model), change.rows(source, model)
    else:
        columns, rows = scores.columns(source, model.card), scores.rows(source, model.card)
    if what == "dictionary.csv":
        return csv_chunks(dictionary_rows(columns))
    return csv_chunks(chain([[column.name for column in columns]], rows))
