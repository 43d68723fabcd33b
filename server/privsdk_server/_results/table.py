"""An export's columns and rows, and its data dictionary in the form that REDCap imports."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

import numpy as np
import sqlalchemy as sa

from privsdk._tables import Copied
from privsdk_server._results.person import Person
from privsdk_server._store.secrets import digest
from privsdk_server._studies.days import DAY_SECONDS, date_of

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
# Stata takes no longer name for a variable.
_LONGEST_NAME = 32


@dataclass(frozen=True)
class Column:
    name: str
    label: str
    kind: Literal["text", "integer", "number", "date", "yesno"] = "text"
    unit: str = ""
    identifies: bool = False


class Source:
    """The people and the records to export."""

    def __init__(self, people: list[Person], read: Callable[[Person], Iterable[sa.Row]]) -> None:
        self.people, self._read = sorted(people, key=lambda person: person.row.pseudonym), read
        self._covariates = sorted({name for person in people for name in person.covariates})
        self.has_groups = bool(self._covariates) or any(one.row.arm or one.row.site for one in people)

    def records(self) -> Iterator[tuple[Person, sa.Row]]:
        return ((person, row) for person in self.people for row in self._read(person))

    def group_columns(self) -> list[Column]:
        return [
            Column("arm", "The participant's arm"),
            Column("site", "The participant's site"),
            *(Column(_shortened(f"cov_{name}"), f"The covariate {name}") for name in self._covariates),
        ]

    def group_cells(self, person: Person) -> list[Copied]:
        values = person.row.arm, person.row.site, *map(person.covariates.get, self._covariates)
        return [Copied(value or "") for value in values]


# REDCap takes the first column for the record's id.
IDS = [Column("record_id", "The record's random id"), Column("pseudonym", "The participant")]
WEEK = Column(
    "week",
    "The week from the person's own start, from 1, as on the page Arms. Empty if the date lies outside their "
    "time in the study",
    "integer",
)
REASONS = (
    "no speech (sound, but nobody spoke), too little speech (not enough to measure), too short (the "
    "recording ended too soon), no signal (the microphone gave only zeros, as a muted one does), microphone "
    "busy (a call or another app had it), no permission (the app may not use it), paused (by the person), "
    "wrong task (it did not sound like this task) or too noisy (the background was nearly as loud)"
)


def with_leaving(
    columns: list[Column], rows: Iterable[list[object]], source: Source
) -> tuple[list[Column], Iterator[list[object]]]:
    """Add the day on which each row's person left. It comes last, so that it moves no other column."""
    label = (
        "The day, in UTC, on which the participant left the study and let it keep their data. "
        "Empty if they have not, even if they send nothing"
    )
    stops = ((person.row.pseudonym, person.row.stopped_at) for person in source.people)
    left, who = {name: date_of(at // DAY_SECONDS) for name, at in stops if at}, columns.index(IDS[1])
    return [*columns, Column("left_on", label, "date")], ([*row, left.get(row[who])] for row in rows)


def dictionary_rows(columns: list[Column]) -> Iterator[list[str]]:
    yield _DICTIONARY_HEADER
    for column in columns:
        kind, note = ("yesno", "1 is yes, 0 is no") if column.kind == "yesno" else ("text", column.unit)
        cells = [column.name, "voice", "", kind, column.label, "", note, _VALIDATION.get(column.kind, "")]
        cells += ["", "", "y" if column.identifies else ""]
        yield cells + [""] * (len(_DICTIONARY_HEADER) - len(cells))


def _shortened(name: str) -> str:
    """The hash keeps names apart that begin alike, whatever other columns there are."""
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 7]}_{digest(name)[:6]}"


def timestamp(seconds: int) -> Copied:
    return Copied(f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}")


def number(value: float | None) -> Copied | None:
    """With all its digits, and without an exponent, which REDCap's older versions refuse."""
    if value is None:
        return None
    return Copied(np.format_float_positional(value, trim="-") if "e" in (text := repr(value)) else text)
