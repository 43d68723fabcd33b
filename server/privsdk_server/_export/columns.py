"""An export's columns, and its data dictionary in the form that REDCap imports."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

import sqlalchemy as sa

from privsdk_server._export.source import Source
from privsdk_server._spreadsheet import as_number_or_text

_DICTIONARY_HEADER = [
    "Variable / Field Name",
    "Form Name",
    "Section Header",
    "Field Type",
    "Field Label",
    "Choices, Calculations, OR Slider Labels",
    "Field Note",
    "Text Validation Type OR Show Slider Number",
    "Text Validation Min",
    "Text Validation Max",
    "Identifier?",
    "Branching Logic (Show field only if...)",
    "Required Field?",
    "Custom Alignment",
    "Question Number (surveys only)",
    "Matrix Group Name",
    "Matrix Ranking?",
    "Field Annotation",
]
_VALIDATION = {"integer": "integer", "number": "number", "date": "date_ymd"}


@dataclass(frozen=True)
class Column:
    name: str
    label: str
    kind: Literal["text", "integer", "number", "date", "yesno"] = "text"
    unit: str = ""
    identifies: bool = False


def dictionary_rows(columns: list[Column]) -> Iterator[list[str]]:
    yield _DICTIONARY_HEADER
    # REDCap takes the first field for the record's id.
    for column in sorted(columns, key=lambda column: column.name != "record_id"):
        kind, note = ("yesno", "1 is yes, 0 is no") if column.kind == "yesno" else ("text", column.unit)
        cells = [column.name, "voice", "", kind, column.label, "", note, _VALIDATION.get(column.kind, "")]
        cells += ["", "", "y" if column.identifies else ""]
        yield cells + [""] * (len(_DICTIONARY_HEADER) - len(cells))


def group_columns(source: Source) -> list[Column]:
    return [
        Column("arm", "The participant's arm"),
        Column("site", "The participant's site"),
        *(Column(f"cov_{name}", f"The covariate {name}") for name in source.covariates),
    ]


def group_cells(source: Source, person: sa.Row) -> list[str | None]:
    covariates = json.loads(person.covariates or "{}")
    return list(map(as_number_or_text, [person.arm, person.site, *map(covariates.get, source.covariates)]))


def timestamp(seconds: int) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
