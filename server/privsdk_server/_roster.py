"""A table of participants, with each one's arm, site and covariates."""

import json
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from privsdk._core import PrivsdkError, read_table
from privsdk_server._pseudonyms import parse_pseudonyms
from privsdk_server._schema import participants
from privsdk_server._text import clean_label

MAX_ROWS = 10_000
MAX_COVARIATES = 30
_GROUPS = "arm", "site"
_IDENTIFYING = re.compile(
    r"((first|last|full|family|given|patient|participant)_?)?name|surname|e_?mail(_address)?|address"
    r"|(tele)?phone(_number)?|mobile|dob|date_of_birth|birth_?(date|day)|mrn"
)
_DECIMAL_COMMA = re.compile(r"-?\d+,(\d{1,2}|\d{4,})")


@dataclass(frozen=True)
class Roster:
    columns: set[str]
    """Those that hold a value. The others are left as they are."""
    people: dict[str, dict[str, str]]


def read_roster(path: Path) -> Roster:
    names: dict[str, str] = {}
    typed: list[str] = []
    rows: list[dict[str, str]] = []
    for line, cells in read_table(path, ["pseudonym"]):
        where = f"{path}, line {line}"
        if "pseudonym" not in cells:
            raise PrivsdkError(f"{where}: has no pseudonym; give one, or remove the row")
        if len(rows) == MAX_ROWS:
            raise PrivsdkError(f"{path}: has more than {MAX_ROWS} rows; split it")
        typed.append(cells.pop("pseudonym"))
        for header in cells.keys() - names.keys():
            names[header] = _column_name(header, path, set(names.values()))
        rows.append({names[header]: _value(cell, f"{where}, {header}") for header, cell in cells.items()})
    try:
        pseudonyms = parse_pseudonyms(typed)
    except PrivsdkError as error:
        raise PrivsdkError(f"{path}: {error}") from error
    if not rows or len(pseudonyms) != len(rows):
        raise PrivsdkError(f"{path}: lacks pseudonyms; give one row for each person, below the header")
    return Roster(set(names.values()), dict(zip(pseudonyms, rows, strict=True)))


def assign(connection: sa.Connection, study: str, roster: Roster) -> None:
    """Everyone in `roster` is enrolled. `Control` joins an arm named `control`."""
    rows = connection.execute(sa.select(participants).filter_by(study_id=study, withdrawn_at=None)).all()
    kept = [row for row in rows if row.pseudonym not in roster.people]
    spellings = {
        group: {name.casefold(): name for row in kept if (name := getattr(row, group))} for group in _GROUPS
    }
    by_pseudonym = {row.pseudonym: row for row in rows}
    for pseudonym, cells in roster.people.items():
        row = by_pseudonym[pseudonym]
        before = json.loads(row.covariates or "{}") | {group: getattr(row, group) for group in _GROUPS}
        values = {name: value for name, value in before.items() if name not in roster.columns} | cells
        groups = {group: values.pop(group, None) for group in _GROUPS}
        groups = {
            group: name and spellings[group].setdefault(name.casefold(), name)
            for group, name in groups.items()
        }
        connection.execute(
            participants.update()
            .filter_by(id=row.id, withdrawn_at=None)
            .values(**groups, covariates=json.dumps(values))
        )


def _column_name(header: str, path: Path, taken: set[str]) -> str:
    """Return a name that R and REDCap accept."""
    letters = "".join(
        char for char in unicodedata.normalize("NFKD", header.casefold()) if not unicodedata.combining(char)
    )
    name = "_".join(re.findall("[a-z0-9]+", letters))[:40]
    if _IDENTIFYING.fullmatch(name):
        raise PrivsdkError(f"{path}: the column {header!r} would identify people; remove it")
    if not name or name in taken:
        raise PrivsdkError(f"{path}: the column {header!r} needs a name of its own in the letters a to z")
    if name not in _GROUPS and len(taken - set(_GROUPS)) == MAX_COVARIATES:
        raise PrivsdkError(f"{path}: has more than {MAX_COVARIATES} covariates; remove some")
    return name


def _value(cell: str, where: str) -> str:
    return cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else clean_label(cell, where)
