"""What the runtime offers the lab and the server. import-linter holds the layers inside each package."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import privsdk
from privsdk import _core

ROOT = Path(__file__).parents[1]


def names_taken(path):
    return {
        alias.name
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ImportFrom) and (node.module or "").partition(".")[0] == "privsdk"
        for alias in node.names
    }


@pytest.mark.parametrize("package", ["export", "server"])
def test_only_offered_names_are_taken(package):
    taken = {(name, path.name) for path in (ROOT / package).rglob("*.py") for name in names_taken(path)}
    assert taken
    offered = {*privsdk.__all__, *_core.__all__}
    assert {(name, file) for name, file in taken if name not in offered} == set()


def test_each_offered_name_exists_and_is_known_to_type_checkers():
    assert {name for name in names_taken(Path(_core.__file__)) if hasattr(_core, name)} == set(_core.__all__)


def test_taking_a_light_name_loads_nothing_slow():
    code = "import sys; from privsdk._core import PrivsdkError, read_table; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"av", "chardet", "httpx", "onnxruntime", "scipy", "torch"} & set(loaded.split())
