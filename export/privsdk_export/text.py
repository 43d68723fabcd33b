"""Read a text file as people's editors and spreadsheets save it."""

from pathlib import Path

from charset_normalizer import from_bytes

from privsdk._errors import PrivsdkError

_MAX_BYTES = 256 * 2**20
_CODECS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise PrivsdkError(f"{path}: larger than {_MAX_BYTES >> 20} MiB; split it into several files")
        text = from_bytes(path.read_bytes(), cp_isolation=_CODECS, threshold=0.9).best()
    except OSError as error:
        raise PrivsdkError(f"{path}: {error.strerror}; check the path") from None
    if text is None:
        raise PrivsdkError(f"{path}: not a text file; save it as UTF-8")
    return str(text)
