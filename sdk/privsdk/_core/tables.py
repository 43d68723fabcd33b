"""Read a CSV file as people and spreadsheets save it, and write one that they can open safely."""

import csv
import io
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from privsdk._core.errors import PrivsdkError
from privsdk._core.names import clean_name
from privsdk._core.spreadsheet import unescape
from privsdk._core.text import read_text

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 20

_MISSING = frozenset(
    "|na|n/a|n.a.|n.a|#n/a|#na|<na>|nan|-nan|nat|null|none|nil|unknown|unk|missing|not known|not available"
    "|not applicable|undefined|--undefined--|#div/0!|#value!|#num!|#null!|\\n|-|--|---|\u2013|\u2014|.|?".split(
        "|"
    )
)

Row = dict[str, str]


@dataclass(frozen=True)
class Table:
    path: Path
    separator: str
    titles: dict[str, str]
    """Each column's name in lower case, and as the file has it."""
    rows: list[tuple[int, Row]]
    """Each row's line number, and its non-empty cells as they were typed."""

    def refuse_columns(self, added: Iterable[str]) -> None:
        """Raise if a column that a command is about to add is there already."""
        if taken := [self.titles[name.lower()] for name in added if name.lower() in self.titles]:
            raise PrivsdkError(
                f"{self.path}: the result has a column {taken[0]} too; rename or remove this one"
            )

    def cells(self, row: Row) -> list[str]:
        return [row.get(name, "") for name in self.titles]


def read_table(path: Path, required: Collection[str]) -> Iterator[tuple[int, Row]]:
    """Yield each row's line number and its non-empty cells, keyed by lower-case column name."""
    for line, row in load_table(path, required).rows:
        yield line, {name: _tidy(name, cell) for name, cell in row.items()}


def load_table(path: Path, required: Collection[str]) -> Table:
    lines = io.StringIO(read_text(path), newline=None).readlines()
    header_index, separator, titles = _find_header(lines, required)
    names = [title.lower() for title in titles]
    table = Table(path, separator, {title.lower(): title for title in titles if title}, [])
    if missing := [name for name in required if name not in names]:
        raise PrivsdkError(f"{path}: there is no column named {' or '.join(missing)}; add it to the header")
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise PrivsdkError(f"{path}: two columns are named {repeated[0]}; rename or remove one")
    reader = csv.reader(lines[header_index + 1 :], delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for raw_cells in reader:
            line = header_index + 1 + reader.line_num
            cells = [unescape(cell.strip()) for cell in raw_cells]
            if any(cells[len(names) :]):
                raise PrivsdkError(
                    f"{path}, line {line}: more cells than columns; quote any cell that holds {separator!r}"
                )
            row = {name: cell for name, cell in zip(names, cells, strict=False) if name and cell}
            if row and any(name != cell.lower() for name, cell in row.items()):
                table.rows.append((line, row))
    except csv.Error as error:
        line = header_index + 1 + reader.line_num
        raise PrivsdkError(f"{path}, line {line}: {error}; check the quotation marks") from None
    return table


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, or holds what people and programs write in place of a value."""
    return clean_name(cell).casefold() in _MISSING


def _tidy(name: str, cell: str) -> str:
    """Make cells that look alike equal, so that one speaker cannot become two. A path must stay exact."""
    return cell if name == "path" else " ".join(unicodedata.normalize("NFKC", cell).split())


def _find_header(lines: list[str], required: Collection[str]) -> tuple[int, str, list[str]]:
    """Return the first line and separator that give the most required names: a title may stand above."""
    candidates = [
        (index, separator, [clean_name(title) for title in cells])
        for index, line in enumerate(lines[:_HEADER_WITHIN_LINES])
        for separator in _SEPARATORS
        for cells in csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True)
    ]
    return max(
        candidates, key=lambda found: len({*required} & {*map(str.lower, found[2])}), default=(0, ",", [])
    )
