"""What a folder of the runtime offers the lab and the server, beside the public names.

A folder's `__init__.py` imports those names under `if TYPE_CHECKING`, and that is the one list of them.
Each is loaded when it is first asked for, so that no command pays at start-up for a library it does not use.
"""

import ast
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path


def offer(package: str) -> Callable[[str], object]:
    """Return the package's `__getattr__`, which gives its `__all__` and each name in that."""

    def get(name: str) -> object:
        if name == "__all__":
            return list(_offered(package))
        # The runtime imports only modules, so it never reads the list, and runs in an app without sources.
        if name.startswith("_") or find_spec(f"{package}.{name}") or name not in _offered(package):
            raise AttributeError(f"{package} does not offer {name}")
        return getattr(import_module(_offered(package)[name]), name)

    return get


@cache
def _offered(package: str) -> dict[str, str]:
    """Return the module of each name."""
    statements = ast.parse(Path(str(sys.modules[package].__file__)).read_bytes()).body
    (block,) = (statement.body for statement in statements if isinstance(statement, ast.If))
    imports = [statement for statement in block if isinstance(statement, ast.ImportFrom)]
    return {alias.name: str(statement.module) for statement in imports for alias in statement.names}
