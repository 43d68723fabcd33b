"""Read a CSV file as people and spreadsheets save it."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from privsdk._core.errors import PrivsdkError
from privsdk._tables.names import clean_name
from privsdk._tables.spreadsheet import unescape
from privsdk._tables.text import open_text

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_ROWS = 20
_MAX_LINE_CHARACTERS = 2**22
_UNIT = re.compile(r"(?<=\w)\s*[(\[][^()\[\]]*[)\]]$")
_MISSING = frozenset(
    {"", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "?", "na", "n/a", "n.a.", "n.a", "<na>", "\\n"}
    | {"nan", "-nan", "nat", "null", "none", "nil", "unknown", "unk", "missing", "undefined", "--undefined--"}
    | {"not known", "not available", "not applicable", "#n/a", "#na", "#div/0!", "#value!", "#num!", "#null!"}
)

Row = dict[str, str]


class Table:
    """A file's header. Its rows are parsed each time that they are asked for, so a large one stays small.

    A column's name is its title in lower case. But a title such as `Speech Rate (1/s)` takes the name
    `speech_rate`, if that is `required` or `known` and no other column has it.
    """

    def __init__(self, path: Path, required: Collection[str], known: Collection[str] = ()) -> None:
        self.path, self._text = path, open_text(path)
        self._header_row, self.separator, titles = self._find_header(required or known)
        self._names = _name_columns(titles, [*required, *known])
        self.titles = {name: title for name, title in zip(self._names, titles, strict=True) if name}
        if missing := [name for name in required if name not in self.titles]:
            raise PrivsdkError(
                f"{path}: there is no column named {' or '.join(missing)}; add it to the header"
            )
        if repeated := [name for name, times in Counter(self._names).items() if name and times > 1]:
            raise PrivsdkError(f"{path}: two columns are named {repeated[0]}; rename or remove one")

    def rows(self) -> Iterator[tuple[int, Row]]:
        """Yield each row's number in a spreadsheet, and its non-empty cells as they were typed."""
        records = self._records()
        first = list(islice(records, 2))
        # Qualtrics puts a row of questions and a row of ids below the header.
        ids = [at for at, (_, cells) in enumerate(first, 1) if '{"ImportId"' in "".join(cells)]
        for number, cells in chain(first[max(ids, default=0) :], records):
            if any(cells[len(self._names) :]):
                raise PrivsdkError(
                    f"{self.where(number)}: more cells than columns; "
                    f"quote any cell that holds {self.separator!r}"
                )
            row = {name: cell for name, cell in zip(self._names, cells, strict=False) if name and cell}
            if any(self.titles[name].lower() != cell.lower() for name, cell in row.items()):
                yield number, row

    def where(self, number: int) -> str:
        return f"{self.path}, row {number}"

    def rename(self, names: Mapping[str, str]) -> None:
        """Give columns other names. They keep their titles."""
        self._names = [names.get(name, name) for name in self._names]
        self.titles = {names.get(name, name): title for name, title in self.titles.items()}

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        lines, number = self._lines(), self._header_row
        list(islice(csv.reader(lines, delimiter=self.separator, skipinitialspace=True), number))
        try:
            for cells in csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True):
                number += 1
                yield number, [unescape(cell.strip()) for cell in cells]
        except csv.Error as error:
            raise PrivsdkError(f"{self.where(number + 1)}: {error}; check the quotation marks") from None

    def _lines(self) -> Iterator[str]:
        self._text.seek(0)
        for index, line in enumerate(iter(lambda: self._text.readline(_MAX_LINE_CHARACTERS), "")):
            if len(line) == _MAX_LINE_CHARACTERS:
                raise PrivsdkError(
                    f"{self.path}: a row has over {_MAX_LINE_CHARACTERS:,} characters; remove some columns"
                )
            # Excel takes a first line `sep=;` as an instruction, and gives it no number.
            if index or not line.startswith("sep="):
                yield line

    def _find_header(self, required: Collection[str]) -> tuple[int, str, list[str]]:
        """Return the first row and separator that give the most required names: a title may stand above."""
        wanted = {*map(loose_name, required)}
        best: tuple[int, int, str, list[str]] = (0, 0, ",", [])
        for separator in _SEPARATORS:
            reader = csv.reader(self._lines(), delimiter=separator, skipinitialspace=True)
            # With the wrong separator, a wide row is one cell, which is longer than `csv` allows.
            with suppress(csv.Error):
                for number, cells in enumerate(islice(reader, _HEADER_WITHIN_ROWS), 1):
                    found = len(wanted & {*map(loose_name, cells)})
                    if (found, -number) > (best[0], -best[1]):
                        best = found, number, separator, cells
        return best[1], best[2], [clean_name(unescape(title)) for title in best[3]]


def read_table(path: Path, required: Collection[str]) -> Iterator[tuple[int, Row]]:
    """Yield each row's number in a spreadsheet and its non-empty cells, keyed by lower-case column name."""
    for number, row in Table(path, required).rows():
        yield number, {name: _tidy(name, cell) for name, cell in row.items()}


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, or holds what people and programs write in place of a value."""
    return clean_name(cell).casefold() in _MISSING


def loose_name(title: str) -> str:
    """Return what `Speech Rate (1/s)`, `speech.rate` and `speech_rate` share."""
    return re.sub(r"[\s_.\-:*]", "", _UNIT.sub("", clean_name(title).casefold()))


def _name_columns(titles: list[str], expected: Collection[str]) -> list[str]:
    names = [title.lower() for title in titles]
    absent = {loose_name(name): name for name in expected if name not in names}
    return [name if name in expected else absent.get(loose_name(name), name) for name in names]


def _tidy(name: str, cell: str) -> str:
    """Make cells that look alike equal, so that one speaker cannot become two. A path must stay exact."""
    return cell if name == "path" else " ".join(unicodedata.normalize("NFKC", cell).split())
