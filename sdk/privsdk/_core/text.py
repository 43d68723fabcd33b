"""Read text files: those whose format fixes the codec, and those that people's programs save as they like."""

from pathlib import Path

from privsdk._core.errors import PrivsdkError
from privsdk._core.files import reading

_MAX_BYTES = 256 * 2**20


def read_text(path: Path) -> str:
    """Return a table or a note. Valid UTF-8 is always read as such; Excel's other codecs are read too."""
    from bs4 import UnicodeDammit

    content = _read_bytes(path)
    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def read_utf8(path: Path) -> str:
    """Return a file that is UTF-8 by its format's specification, such as TOML or CHAT."""
    try:
        return _read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise PrivsdkError(f"{path}, line {line}: is not UTF-8; save the file as UTF-8") from None


def _read_bytes(path: Path) -> bytes:
    with reading(path) as file:
        if path.stat().st_size > _MAX_BYTES:
            raise PrivsdkError(f"{path}: larger than {_MAX_BYTES >> 20} MiB; split it into several files")
        return file.read()
