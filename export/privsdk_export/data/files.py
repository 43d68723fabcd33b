"""Writing the lab's outputs, and naming its inputs by their content."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from privsdk._core import atomic_write, reading


def write_file(path: Path, content: str | bytes) -> None:
    with atomic_write(path) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)


def write_files(folder: Path, contents: Mapping[str, str | bytes]) -> None:
    for name, content in contents.items():
        write_file(folder / name, content)


def file_hash(path: Path) -> str:
    with reading(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
