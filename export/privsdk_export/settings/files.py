"""The one reader of recipes and plans."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from privsdk._core import PrivsdkError, read_utf8

_Settings = TypeVar("_Settings", bound=BaseModel)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_utf8(path))
    except tomllib.TOMLDecodeError as error:
        raise PrivsdkError(f"{path}: is not TOML ({error}); correct that line") from None


def read_settings(
    path: Path, kind: type[_Settings], page: str, tables: dict[str, Any] | None = None
) -> _Settings:
    """Check the file, or `tables` that came from it. `page` of the docs lists the settings."""
    try:
        return kind.model_validate(read_toml(path) if tables is None else tables)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing, and the misspelling is the cause.
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    key = ".".join(map(str, problem["loc"])) or "settings"
    cause = f"{key}: {problem['msg'].removeprefix('Value error, ').lower()}"
    if problem["type"] == "extra_forbidden":
        cause = f"{key} is not a setting"
    page = "comparison" if key.startswith("comparison.") else page
    raise PrivsdkError(f"{path}: {cause}; docs/{page}.md lists the settings")
