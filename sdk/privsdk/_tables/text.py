"""Read text files: those whose format fixes the codec, and those that people's programs save as they like."""

import io
import re
from pathlib import Path
from typing import TextIO

from privsdk._core.errors import PrivsdkError
from privsdk._core.files import read_limited

_MAX_BYTES = 256 * 2**20
# What spreadsheets save. Each rarer codec would win more short Western names than it would read its own.
_CODECS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "mac-roman"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "cp949", "gb18030"),
)
_ASCII_LINES = re.compile(rb"\A[\t-~]*[\r\n](?!\0)")


def open_text(path: Path) -> TextIO:
    """Return a table or a note, whose bytes are in memory and are decoded as they are read."""
    import chardet

    content = read_limited(path, _MAX_BYTES)
    # chardet weighs the start of what it is given, and a table's first accent may be far down.
    sample = _ASCII_LINES.sub(b"", content, count=1) or b"\n"
    found = chardet.detect(sample, max_bytes=len(sample), include_encodings=_CODECS, no_match_encoding=None)
    if found["encoding"] is None:
        raise PrivsdkError(f"{path}: is not plain text; if it is a workbook, save its sheet as CSV UTF-8")
    return io.TextIOWrapper(io.BytesIO(content), found["encoding"], errors="replace")


def read_text(path: Path) -> str:
    return open_text(path).read()


def read_utf8(path: Path) -> str:
    """Return a file that is UTF-8 by its format's specification, such as TOML or CHAT."""
    try:
        return read_limited(path, _MAX_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise PrivsdkError(f"{path}, line {line}: is not UTF-8; save the file as UTF-8") from None
