"""Cards, recipes and lists of tasks: JSON and TOML files, within limits that keep their parsers quick."""

import json
from pathlib import Path
from typing import Any

from privsdk._core.errors import PrivsdkError
from privsdk._core.files import read_limited

MAX_JSON_BYTES = 16 * 2**20
MAX_TOML_BYTES = 256 * 2**10
MAX_DEPTH = 32
# The time to parse a dotted TOML key grows with the square of its number of parts.
_MAX_DOTS_IN_LINE = 500


def read_json(path: Path, way_out: str) -> Any:
    try:
        return _shallow(json.loads(read_limited(path, MAX_JSON_BYTES)))
    except RecursionError:
        raise PrivsdkError(f"{path}: is nested over {MAX_DEPTH} deep; {way_out}") from None
    except ValueError:
        raise PrivsdkError(f"{path}: is not JSON; {way_out}") from None


def read_toml(path: Path) -> dict[str, Any]:
    import tomllib

    content = read_limited(path, MAX_TOML_BYTES)
    for number, line in enumerate(content.split(b"\n"), 1):
        if line.count(b".") > _MAX_DOTS_IN_LINE:
            raise PrivsdkError(f"{path}, line {number}: has over {_MAX_DOTS_IN_LINE} dots; split the line")
    try:
        return _shallow(tomllib.loads(content.decode("utf-8-sig")))
    except RecursionError:
        raise PrivsdkError(f"{path}: is nested over {MAX_DEPTH} deep; check its brackets") from None
    except UnicodeDecodeError as error:
        number = error.object.count(b"\n", 0, error.start) + 1
        raise PrivsdkError(f"{path}, line {number}: is not UTF-8; save the file as UTF-8") from None
    except ValueError as error:
        raise PrivsdkError(f"{path}: is not TOML ({error}); correct that line") from None


def _shallow(document: Any) -> Any:
    """Return `document`, or raise as a parser does. Whatever checks or prints it later would recurse."""
    level = [document]
    for _ in range(MAX_DEPTH + 1):
        level = [each for each in level if isinstance(each, dict | list)]
        if not level:
            return document
        level = [item for each in level for item in (each.values() if isinstance(each, dict) else each)]
    raise RecursionError
