"""A table of participants, with each one's arm, site and covariates."""

import re
import unicodedata
from collections.abc import Collection, Container, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from privsdk._core import PrivsdkError
from privsdk._tables import is_missing, read_table
from privsdk_server._studies.identifiers import why_identifying
from privsdk_server._studies.pseudonyms import is_total, parse_placed
from privsdk_server._studies.text import clean_label, names_an_arm

MAX_ROWS = 10_000
MAX_COVARIATES = 30
GROUPS = "arm", "site"
_DECIMAL_COMMA = re.compile(r"-?\d+,(\d{1,2}|\d{4,})")

Rows = Iterable[tuple[int, dict[str, str]]]
"""Each row's number in the spreadsheet, and its cells by header."""


@dataclass(frozen=True)
class EnrolmentTable:
    columns: list[str]
    """Those that hold a value. The others are left as they are."""
    people: dict[str, dict[str, str]]
    refused: dict[str, str]
    """Why each further column cannot be taken, by its header. `people` has none of its values."""

    @property
    def covariates(self) -> list[str]:
        return [name for name in self.columns if name not in GROUPS]

    def taking(self, confirmed: Collection[str]) -> "EnrolmentTable":
        """Keep the arm, the site and these covariates. Nothing else is ever stored."""
        names = [column_name(header) for header in confirmed]
        refused = {column_name(header): why for header, why in self.refused.items()}
        for header, name in zip(confirmed, names, strict=True):
            if name not in self.columns:
                why = refused.get(name, "the table has no value under that header")
                raise PrivsdkError(f"the column {header!r} cannot be taken, as {why}; leave it out")
        columns = [name for name in self.columns if name in (*GROUPS, *names)]
        if len(set(columns) - set(GROUPS)) > MAX_COVARIATES:
            raise PrivsdkError(f"that is more than {MAX_COVARIATES} covariates; choose fewer")
        people = {
            pseudonym: {name: value for name, value in cells.items() if name in columns}
            for pseudonym, cells in self.people.items()
        }
        return replace(self, columns=columns, people=people)


def read_enrolment_table(path: Path, enrolled: Container[str]) -> EnrolmentTable:
    return parse_enrolment_table(read_table(path, ["pseudonym"]), str(path), enrolled)


def parse_enrolment_table(rows: Rows, source: str, enrolled: Container[str]) -> EnrolmentTable:
    placed: dict[str, dict[str, str]] = {}
    for number, cells in rows:
        if "pseudonym" not in cells and not any(map(is_total, cells.values())):
            raise PrivsdkError(f"{source}, row {number}: has no pseudonym; give one, or remove the row")
        if len(placed) == MAX_ROWS:
            raise PrivsdkError(f"{source}: has more than {MAX_ROWS} rows; split it")
        if "pseudonym" in cells and not is_total(cells["pseudonym"]):
            placed[f"{source}, row {number}"] = dict(cells)
    if not placed:
        raise PrivsdkError(f"{source}: lacks pseudonyms; give one row for each person, below the header")
    pseudonyms = parse_placed({where: cells.pop("pseudonym") for where, cells in placed.items()}, enrolled)
    columns: dict[str, dict[str, str]] = {}
    refused = {}
    for header in dict.fromkeys(header for cells in placed.values() for header in cells):
        name, cells = (
            column_name(header),
            {where: row[header] for where, row in placed.items() if header in row},
        )
        try:
            if not name or name in (*columns, "pseudonym"):
                raise PrivsdkError("it needs a name of its own in the letters a to z")
            columns[name] = _values(name, cells)
        except PrivsdkError as error:
            if name in GROUPS:
                raise PrivsdkError(f"{source}: the column {header!r} cannot be taken, as {error}") from error
            refused[header] = str(error)
    people = {
        pseudonym: {name: values[where] for name, values in columns.items() if where in values}
        for pseudonym, where in zip(pseudonyms, placed, strict=True)
    }
    return EnrolmentTable([name for name in columns if columns[name]], people, refused)


def column_name(header: str) -> str:
    """Return a name that R and REDCap accept."""
    letters = "".join(
        char for char in unicodedata.normalize("NFKD", header.casefold()) if not unicodedata.combining(char)
    )
    return "_".join(re.findall("[a-z0-9]+", letters))[:40]


def _values(name: str, cells: dict[str, str]) -> dict[str, str]:
    """`cells` are one column's. Their keys say where each stands, for error messages."""
    values = {
        where: cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else clean_label(cell, where)
        for where, cell in cells.items()
        if name != "arm" or names_an_arm(cell)
    }
    known = [value for value in values.values() if not is_missing(value)]
    if why := why_identifying(name, known, is_group=name in GROUPS):
        raise PrivsdkError(f"{why}, and would identify people")
    return values
