"""CSV that a spreadsheet, R and REDCap read alike."""

import csv
import io
import re
from collections.abc import Iterable, Iterator

_CHUNK_CHARACTERS = 2**16
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,13})(\.[0-9]+)?")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
# What a spreadsheet would read as a formula, a number, a date, a time or a truth value.
_NOT_TEXT = re.compile(
    rf"[\W_].*|true|false|[\d.,]+e[+-]?\d+|[\d\W]+(?:t[\d\W]+z?|[ap]m?)?|[\d\W]*{_MONTH}[\W]*\d[\d\W]*|\d[\d\W]*{_MONTH}",
    re.IGNORECASE | re.DOTALL,
)
# Where the list separator is a semicolon, a spreadsheet starts a new cell after one, quoted or not.
_AFTER_SEMICOLON = re.compile(r""";(?=\s*[-=+@'"])""")


def as_text(text: str | None) -> str | None:
    """Add apostrophes that keep `text` text. Removing one at the start and after each `;` gives it back."""
    if not text:
        return text
    return ("'" if _NOT_TEXT.fullmatch(text) else "") + _AFTER_SEMICOLON.sub(";'", text)


def as_number_or_text(text: str | None) -> str | None:
    """For a researcher's own columns, in which 67 is a number and 007 is not."""
    return text if text and _PLAIN_NUMBER.fullmatch(text) else as_text(text)


def csv_chunks(rows: Iterable[Iterable[object]]) -> Iterator[bytes]:
    # Excel reads UTF-8 only after a byte-order mark.
    buffer = io.StringIO()
    buffer.write("\ufeff")
    writer = csv.writer(buffer)
    for row in rows:
        writer.writerow(row)
        if buffer.tell() >= _CHUNK_CHARACTERS:
            yield buffer.getvalue().encode()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue().encode()
