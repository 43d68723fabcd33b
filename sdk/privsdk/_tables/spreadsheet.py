"""The one CSV writer. It puts an apostrophe before text that a spreadsheet would run or change."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from privsdk._core.files import atomic_write

_CHUNK_CHARACTERS = 2**16

_FORMULA = r"\s*[-+=@\uff0d\uff0b\uff1d\uff20].+"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_SIGN, _DIGIT_OR_SIGN = r"[-+ .,:/%()$€£]", r"[-+ .,:/%()$€£\d]"
# What a spreadsheet takes for a truth value, a number, a time or a date.
_NOT_TEXT = (
    rf"true|false|[\d.,]+e[+-]?\d+|{_SIGN}*\d{_DIGIT_OR_SIGN}*(?:[ap]m?)?"
    rf"|{_MONTH}{_SIGN}*\d{_DIGIT_OR_SIGN}*|\d+{_SIGN}*{_MONTH}{_DIGIT_OR_SIGN}*"
)
_AT_RISK = re.compile(f"{_FORMULA}|{_NOT_TEXT}", re.IGNORECASE | re.DOTALL)
_SURVIVES = re.compile(
    r"0|-?[1-9]\d{0,10}|-?(?:0|[1-9]\d{0,4})\.\d{0,5}[1-9]|\d{4}-\d\d-\d\d(?: \d\d:\d\d(?::\d\d)?)?"
    # No date has a part of three digits, or a year that starts with a zero.
    r"|\d+-(?:\d{3}|0\d{3}|\d{5,})|(?:\d{3}|0\d{3}|\d{5,})-\d+"
)
_COPY_AT_RISK = re.compile(rf"(?![-+][\d.,]+(?:[eE][-+]?\d+)?$){_FORMULA}|0\d+|\d{{16,}}", re.DOTALL)
# Most copied cells are such numbers, or empty, and need no further search.
_PLAIN_NUMBER = re.compile(r"(?:-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:e[-+]\d+)?)?", re.ASCII)
_ESCAPED = re.compile(f"'+(?:{_AT_RISK.pattern})", _AT_RISK.flags)
# Where the separator is another, a spreadsheet starts a new cell within ours, quoted or not.
_WITHIN = r"""(?<=[;\t\r\n]){}(?='*[ "]*[-+=@])"""
_FORMULA_WITHIN, _ESCAPED_WITHIN = re.compile(_WITHIN.format("")), re.compile(_WITHIN.format("'"))


class Copied(str):
    """A cell from a user's own column, where `1.50` is meant as a number and `3/4/26` as a date."""

    __slots__ = ()


def escape(text: str) -> str:
    """Return `text` as a cell. `1001` and `2026-03-31` stay; `007`, `3-4` and `=1+1` get an apostrophe."""
    if isinstance(text, Copied):
        at_risk = bool(_COPY_AT_RISK.fullmatch(text))
    else:
        at_risk = bool(_AT_RISK.fullmatch(text)) and not _SURVIVES.fullmatch(text)
    return ("'" if at_risk or _ESCAPED.fullmatch(text) else "") + _FORMULA_WITHIN.sub("'", text)


def unescape(cell: str) -> str:
    """Undo `escape`. An apostrophe that is part of a word, as in `'t Hart`, stays."""
    if "'" not in cell:
        return cell
    cell = _ESCAPED_WITHIN.sub("", cell)
    return cell[1:] if _ESCAPED.fullmatch(cell) else cell


def csv_chunks(rows: Iterable[Iterable[object]], *, digits: int = 15, bom: bool = False) -> Iterator[bytes]:
    """Yield UTF-8, which Excel reads as such only after a `bom`. A float has `digits`, and None is empty."""
    buffer, spec = io.StringIO(), f".{digits}g"
    buffer.write("\ufeff" * bom)
    writer = csv.writer(buffer, lineterminator="\n")
    for row in rows:
        writer.writerow(
            [format(value, spec) if type(value) is float else _cell(value, spec) for value in row]
        )
        if buffer.tell() >= _CHUNK_CHARACTERS:
            yield buffer.getvalue().encode(errors="backslashreplace")
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue().encode(errors="backslashreplace")


def write_table(
    path: Path, header: Sequence[str], rows: Iterable[Iterable[object]], *, digits: int = 6
) -> None:
    with atomic_write(path) as temporary, temporary.open("wb") as file:
        file.writelines(csv_chunks(chain([header], rows), digits=digits))


def _cell(value: object, spec: str) -> str:
    match value:
        case None:
            return ""
        case Copied() if _PLAIN_NUMBER.fullmatch(value):
            return value
        case bool():
            return str(value).lower()
        case float():
            return format(value, spec)
        case str():
            # `csv` does not quote a carriage return that is no part of its line's end.
            return escape(value).replace("\r\n", "\n").replace("\r", "\n")
    return escape(Copied(value))
