"""The one reader of recipes and plans."""

from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from privsdk._core import PrivsdkError
from privsdk._core import read_toml as read_one_toml

_MAX_EXTENDS = 32
_Settings = TypeVar("_Settings", bound=BaseModel)


def read_toml(path: Path, extended_by: tuple[Path, ...] = ()) -> dict[str, Any]:
    """Return the file's tables, over those of the file that it `extends`."""
    if path.resolve() in extended_by:
        raise PrivsdkError(f"{path}: extends itself; remove one `extends`")
    if len(extended_by) > _MAX_EXTENDS:
        raise PrivsdkError(f"{extended_by[0]}: extends over {_MAX_EXTENDS} files in a row; merge some")
    tables = read_one_toml(path)
    if extended_by and isinstance(tables.get("split"), str):
        tables["split"] = path.absolute().parent / tables["split"]
    if "extends" not in tables:
        return tables
    base = read_toml(path.parent / str(tables.pop("extends")), (*extended_by, path.resolve()))
    return _merged(base, tables)


def _merged(base: Any, changes: Any) -> Any:
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
    return changes


def read_settings(path: Path, kind: type[_Settings], page: str) -> _Settings:
    """`page` of the docs explains the settings."""
    try:
        return kind.model_validate(read_toml(path))
    except ValidationError as error:
        # A misspelt key also leaves the right one missing, and the misspelling is the cause.
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    key = ".".join(map(str, problem["loc"])) or "settings"
    cause = f"{key}: {problem['msg'].removeprefix('Value error, ').lower()}"
    if problem["type"] == "extra_forbidden":
        cause = f"{key} is not a setting"
    page = "comparison" if key.startswith("comparison.") else page
    raise PrivsdkError(f"{path}: {cause}; docs/reference/{page}.md explains the settings")
