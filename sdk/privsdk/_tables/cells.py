"""A table's column, and its numbers. It is read as a whole, since one cell can be ambiguous."""

import math
import re
from dataclasses import dataclass

from privsdk._core.errors import PrivsdkError
from privsdk._tables.reading import Table, is_missing

_MAX_NUMBER = 1e12
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_DOTTED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
# With a space, an apostrophe or both marks in it, a number says which is the decimal one.
_GROUPED = re.compile(
    r"[-+]?\d{1,3}(?:(?P<mark>[ '\u2019])\d{3})+(?:[.,]\d+)?"
    r"|[-+]?\d{1,3}(?:(?P<sign>[.,])\d{3})+(?!(?P=sign))[.,]\d+"
)


@dataclass(frozen=True)
class Column:
    table: Table
    name: str
    cells: list[tuple[int, str]]
    """Each row's number, and its clean text."""

    def refusal(self, number: int, cell: str, advice: str) -> PrivsdkError:
        if not cell:
            advice += ", or remove the row if it is a total or a note"
        elif number == self.cells[0][0] and not any(map(str.isdigit, cell)):
            advice += ", or remove the row if it is a second header"
        return PrivsdkError(
            f"{self.table.where(number)}: {self.table.titles[self.name]} is {cell[:80]!r}: {advice}"
        )


def read_numbers(column: Column) -> list[float | None]:
    """Return None for cells without a value."""
    cells = [(row, cell.replace("\N{MINUS SIGN}", "-")) for row, cell in column.cells]
    commas = [(row, cell) for row, cell in cells if "," in cell]
    points = [(row, cell) for row, cell in cells if "." in cell and not is_missing(cell)]
    may_group = column.table.separator == "," or points
    if commas and may_group and all(_THOUSANDS.fullmatch(cell) for _, cell in commas):
        raise column.refusal(*commas[0], "its comma may mark thousands or decimals; write it without")
    if commas and points and all(_DOTTED_THOUSANDS.fullmatch(cell) for _, cell in points):
        raise column.refusal(*points[0], "its point may mark thousands or decimals; write it without")
    numbers: list[float | None] = []
    for row, cell in cells:
        if grouped := _GROUPED.fullmatch(cell):
            cell = cell.replace(grouped["mark"] or grouped["sign"], "")
        try:
            number = None if is_missing(cell) else float(cell.replace(",", "."))
        except ValueError:
            number = math.inf
        if number is not None and not abs(number) <= _MAX_NUMBER:
            raise column.refusal(row, cell, f"give a number within {_MAX_NUMBER:.0e} of 0, or nothing")
        numbers.append(number)
    return numbers
