"""Read a CSV file as people and spreadsheets save it."""

import csv
import io
import unicodedata
from collections.abc import Collection, Iterator
from pathlib import Path

from privsdk._core.errors import PrivsdkError
from privsdk._core.text import read_text

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 20

Row = dict[str, str]


def read_table(path: Path, required: Collection[str]) -> Iterator[tuple[int, Row]]:
    """Yield each row's line number and its non-empty cells, keyed by lower-case column name."""
    lines = io.StringIO(read_text(path), newline=None).readlines()
    header_index, separator, names = _find_header(lines, required)
    if missing := [name for name in required if name not in names]:
        raise PrivsdkError(f"{path}: there is no column named {' or '.join(missing)}; add it to the header")
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise PrivsdkError(f"{path}: two columns are named {repeated[0]}; rename or remove one")
    reader = csv.reader(lines[header_index + 1 :], delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for raw_cells in reader:
            line = header_index + 1 + reader.line_num
            cells = [cell.strip() for cell in raw_cells]
            if any(cells[len(names) :]):
                raise PrivsdkError(
                    f"{path}, line {line}: more cells than columns; quote any cell that holds {separator!r}"
                )
            row = {name: _tidy(name, cell) for name, cell in zip(names, cells, strict=False) if name and cell}
            if row and any(name != cell.lower() for name, cell in row.items()):
                yield line, row
    except csv.Error as error:
        line = header_index + 1 + reader.line_num
        raise PrivsdkError(f"{path}, line {line}: {error}; check the quotation marks") from None


def _tidy(name: str, cell: str) -> str:
    """Make cells that look alike equal, so that one speaker cannot become two. A path must stay exact."""
    return cell if name == "path" else " ".join(unicodedata.normalize("NFKC", cell).split())


def _find_header(lines: list[str], required: Collection[str]) -> tuple[int, str, list[str]]:
    """Return the first line and separator that give the most required names: a title may stand above."""
    candidates = [
        (index, separator, [name.strip().lower() for name in cells])
        for index, line in enumerate(lines[:_HEADER_WITHIN_LINES])
        for separator in _SEPARATORS
        for cells in csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True)
    ]
    return max(candidates, key=lambda found: len(set(required) & set(found[2])), default=(0, ",", []))
