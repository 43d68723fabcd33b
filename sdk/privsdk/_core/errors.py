"""The one exception that users are meant to see, and wording that several readers share."""

from pathlib import Path

from pydantic import ValidationError


class PrivsdkError(Exception):
    """A bad input. The message is one line that names the file, the cause and the way out."""


def refuse_newer(fields: object, supported_version: int, path: Path) -> None:
    """Raise if the parsed JSON in `fields` has a `format_version` that this release cannot read."""
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > supported_version:
        raise PrivsdkError(
            f"{path}: has format version {version}, and this release reads up to {supported_version}; "
            "upgrade privsdk"
        )


def describe_invalid(error: ValidationError) -> str:
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc'])) or 'content'} is invalid ({first['msg']})"
