"""A table's numbers and dates. A column is read as a whole, since one cell can be ambiguous."""

import math
import re
from datetime import datetime, timedelta

from privsdk._core.errors import PrivsdkError
from privsdk._core.names import clean_name
from privsdk._core.tables import Table, is_missing

_MAX_NUMBER = 1e12
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
# With a space, an apostrophe or both marks in it, a number says which is the decimal one.
_GROUPED = re.compile(
    r"[-+]?\d{1,3}(?:(?P<mark>[ '])\d{3})+(?:[.,]\d+)?"
    r"|[-+]?\d{1,3}(?:(?P<sign>[.,])\d{3})+(?!(?P=sign))[.,]\d+"
)
_DAY_NUMBER = re.compile(r"-?\d{1,6}([.,]\d+)?")
_YEAR_FIRST = re.compile(r"\d{4}")
_DOTTED = re.compile(r"\d{1,2}\. ?\d{1,2}\.")
_MAX_DATE_CHARACTERS = 64

# Where a column of day numbers starts. No real date is near it.
_DAY_ZERO = datetime(6000, 1, 1)


def read_numbers(table: Table, name: str) -> list[float | None]:
    """Return a column, with None for cells without a value."""
    cells = [(line, clean_name(row.get(name, "")).replace("\N{MINUS SIGN}", "-")) for line, row in table.rows]
    commas = [(line, cell) for line, cell in cells if "," in cell]
    may_group = table.separator == "," or any("." in cell for _, cell in cells)
    if commas and may_group and all(_THOUSANDS.fullmatch(cell) for _, cell in commas):
        raise _refusal(table, name, *commas[0], "its comma may mark thousands or decimals; write it without")
    numbers: list[float | None] = []
    for line, cell in cells:
        if grouped := _GROUPED.fullmatch(cell):
            cell = cell.replace(grouped["mark"] or grouped["sign"], "")
        try:
            number = None if is_missing(cell) else float(cell.replace(",", "."))
        except ValueError:
            number = math.inf
        if number is not None and not abs(number) <= _MAX_NUMBER:
            raise _refusal(
                table, name, line, cell, f"give a number within {_MAX_NUMBER:.0e} of 0, or nothing"
            )
        numbers.append(number)
    return numbers


def read_dates(table: Table, name: str) -> list[datetime]:
    """Return a column as local times. Plain numbers are days, since any start."""
    cells = [(line, clean_name(row.get(name, ""))) for line, row in table.rows]
    if all(_DAY_NUMBER.fullmatch(cell) for _, cell in cells):
        return [_DAY_ZERO + timedelta(days=float(cell.replace(",", "."))) for _, cell in cells]
    readings = {cell: _readings(cell) for cell in {cell for _, cell in cells}}
    fitting = {True, False}
    for line, cell in cells:
        if not readings[cell]:
            raise _refusal(table, name, line, cell, "write a date as 2026-03-31")
        if not (fitting := fitting & readings[cell].keys()):
            raise _refusal(
                table, name, line, cell, "other rows put day and month the other way; write 2026-03-31"
            )
    for line, cell in cells:
        if len({readings[cell][day_first] for day_first in fitting}) > 1:
            raise _refusal(table, name, line, cell, "the day or the month may come first; write 2026-03-31")
    day_first = fitting.pop()
    return [readings[cell][day_first] for _, cell in cells]


def describe_date(time: datetime) -> str:
    """Return a date of `read_dates` as ISO 8601, or as the day's number."""
    return f"day {(time - _DAY_ZERO).days}" if time.year > 3000 else time.date().isoformat()


def _readings(cell: str) -> dict[bool, datetime]:
    """Return what `cell` means if the day comes first, and if the month does, where it can."""
    from dateutil import parser

    def parse(day_first: bool, default: datetime) -> datetime:
        return parser.parse(
            cell, default=default, dayfirst=day_first and not _YEAR_FIRST.match(cell), ignoretz=True
        )

    if len(cell) > _MAX_DATE_CHARACTERS:
        return {}
    try:
        readings = {day_first: parse(day_first, datetime(2000, 1, 1)) for day_first in (True, False)}
        if parse(True, datetime(2004, 3, 3)) != readings[True]:
            return {}  # The year, the month or the day is missing.
    except (ValueError, OverflowError):
        return {}
    if _DOTTED.match(cell):
        return {True: readings[True]}
    # Where only one order is possible, dateutil takes it silently.
    if (numbers := re.match(r"(\d{1,2})[-/ ](\d{1,2})[-/ ]", cell)) and max(map(int, numbers.groups())) > 12:
        return {int(numbers[1]) > 12: readings[True]}
    return readings


def _refusal(table: Table, name: str, line: int, cell: str, advice: str) -> PrivsdkError:
    return PrivsdkError(f"{table.path}, line {line}: {table.titles[name]} is {cell[:80]!r}: {advice}")
