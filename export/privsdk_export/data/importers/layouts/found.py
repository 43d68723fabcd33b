"""What an importer yields, and how it looks for files."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from privsdk._audio import is_audio, walk

HEALTHY, PATHOLOGICAL = "healthy", "pathological"
_Name = TypeVar("_Name")
_SEXES = {"f": "f", "female": "f", "w": "f", "m": "m", "male": "m"}


@dataclass(frozen=True)
class Row:
    path: Path
    speaker: str
    label: str | None = None
    text: str | None = None
    sex: str | None = None
    age: float | None = None
    session: str | None = None
    matched: int | None = None
    start: float | None = None
    end: float | None = None
    track: int | None = None
    channel: int | None = None
    note: str | None = None
    site: str | None = None
    severity: float | None = None
    breathiness: float | None = None
    roughness: float | None = None
    strain: float | None = None
    decode: Callable[[Path], tuple[np.ndarray, int]] | None = None
    """Returns samples and their rate, for a format that the runtime does not read."""


@dataclass(frozen=True)
class Skipped:
    reason: str
    where: str


Found = Iterator[Row | Skipped]


def find(folder: Path, *endings: str) -> list[Path]:
    """Return the files at any depth whose names end so, in any letter case. Hidden ones are ignored."""
    return [path for path in walk(folder) if path.name.lower().endswith(endings)]


def find_audio(folder: Path) -> list[Path]:
    """Return the files that `extract` would read."""
    return list(filter(is_audio, walk(folder)))


def by_name(paths: list[Path], name: Callable[[Path], _Name]) -> tuple[dict[_Name, Path], list[Skipped]]:
    """Key recordings by the name that a transcript knows them by. Of two with one name, the last is kept."""
    named = {name(path): path for path in paths}
    doubles = [path for path in paths if named[name(path)] != path]
    return named, [Skipped("recordings with the same name as another", str(path)) for path in doubles]


def folder_among(path: Path, root: Path, *names: str) -> str | None:
    """Return the innermost of `names` among the folders from `root` down to `path`, in lower case."""
    folders = [root.resolve().name, *path.relative_to(root).parent.parts]
    return next((name.lower() for name in reversed(folders) if name.lower() in names), None)


def read_sex(cell: str | None) -> str | None:
    return _SEXES.get((cell or "").strip().lower())


def read_number(cell: str | None) -> float | None:
    number = (cell or "").strip().replace(",", ".")
    return float(number) if number.replace(".", "", 1).isdecimal() else None
