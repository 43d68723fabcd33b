"""What the runtime offers the lab and the server. import-linter holds the layers inside each package."""

import ast
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
OFFERING = [
    path.parent.name for path in ROOT.glob("sdk/privsdk/*/__init__.py") if b"offer(" in path.read_bytes()
]


@pytest.mark.parametrize("package", ["export", "server"])
def test_only_offered_names_are_taken(package):
    taken = {
        (node.module, alias.name, path.name)
        for path in (ROOT / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ImportFrom) and (node.module or "").partition(".")[0] == "privsdk"
        for alias in node.names
    }
    assert taken
    assert [each for each in taken if each[1] not in getattr(import_module(each[0]), "__all__", ())] == []


@pytest.mark.parametrize("folder", OFFERING)
def test_each_offered_name_exists_and_no_module_hides_it(folder):
    package = import_module(f"privsdk.{folder}")
    assert package.__all__
    assert [name for name in package.__all__ if type(getattr(package, name)) is type(package)] == []


def test_taking_a_light_name_loads_nothing_slow():
    code = "import sys; from privsdk._tables import Recording, read_table; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"av", "chardet", "httpx", "onnxruntime", "scipy", "torch"} & set(loaded.split())
