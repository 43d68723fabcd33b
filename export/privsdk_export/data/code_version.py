"""A hash of the code behind a result, so that no cached one outlives a change to it."""

import ast
import hashlib
import re
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import privsdk

_LAB = Path(__file__).parents[1]
_RUNTIME = Path(privsdk.__file__).parent


@cache
def code_version(module: str) -> str:
    """Cover `module` of the lab, all that it imports from the lab, the runtime and the libraries."""
    digest = hashlib.sha256(repr(_library_versions()).encode())
    for path in sorted(_imported_from(module)) + sorted(_RUNTIME.rglob("*.py")):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def _imported_from(module: str) -> set[Path]:
    found: set[Path] = set()
    pending = [module]
    while pending:
        package, *inside = pending.pop().split(".")
        path = _LAB.joinpath(*inside).with_suffix(".py")
        if package == _LAB.name and path not in found and path.is_file():
            found.add(path)
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.ImportFrom) and node.module:
                    pending += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
                elif isinstance(node, ast.Import):
                    pending += [alias.name for alias in node.names]
    if not found:
        raise ValueError(f"{module} is not a module of the lab")
    return found


def _library_versions() -> dict[str, str]:
    versions = {}
    for requirement in metadata.requires("privsdk") or []:
        if not re.search(r"extra == .(dev|mic|server)", requirement):
            name = re.split(r"[^\w.-]", requirement)[0]
            with suppress(metadata.PackageNotFoundError):
                versions[name] = metadata.version(name)
    return versions
