import json
import os
import subprocess
import sys
from importlib.metadata import EntryPoint, version

import pytest

from privsdk._commands import main as _cli

from ..sounds import HELLO_FILE

PLUGINS = {
    "greet": "def command(name: str, loud: bool = False): print('hello', name, loud)",
    "fail": "import privsdk\ndef command(): raise privsdk.PrivsdkError('a.toml: is wrong')",
    "early": "import absent_package",
    "late": "def command(): import absent_package.part",
    "baseline": "def command(): raise ModuleNotFoundError(name='opensmile')",
}


@pytest.fixture
def plugins(tmp_path, monkeypatch):
    for name, source in PLUGINS.items():
        (tmp_path / f"plugin_{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    found = [EntryPoint(name, f"plugin_{name}:command", "privsdk.commands") for name in PLUGINS]
    monkeypatch.setattr(
        _cli, "entry_points", lambda group: [entry for entry in found if entry.group == group]
    )


def test_a_subcommand_is_listed_without_loading_and_run_when_called(privsdk, plugins):
    listing = privsdk("--help")
    assert (listing.status, "early" in listing.out) == (0, True)
    assert privsdk("greet", "you", "--loud").out == "hello you True\n"
    assert privsdk("unknown").status == 2


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("fail", "a.toml: is wrong"),
        ("early", 'needs absent_package; in the checkout, run: pip install ".[train]"'),
        ("late", 'needs absent_package; in the checkout, run: pip install ".[train]"'),
        ("baseline", 'pip install ".[baselines]"'),
    ],
)
def test_a_subcommand_fails_in_one_line(privsdk, plugins, name, line):
    assert privsdk(name).refused(line)


def test_version(privsdk):
    assert privsdk("--version").out == f"privsdk {version('privsdk')}\n"


WATCH_IMPORTS = """
import contextlib, json, os, sys
seen = {}
sys.addaudithook(
    lambda event, args: event == "import" and seen.setdefault(args[0], os.getenv("ORT_DISABLE_TELEMETRY"))
)
from privsdk._commands.main import main
for call in json.loads(sys.argv[1]):
    with contextlib.suppress(SystemExit):
        main(call)
print(json.dumps(seen))
"""


def imports_of(*calls):
    """Map each module that the calls import to the telemetry switch at that moment."""
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    command = [sys.executable, "-c", WATCH_IMPORTS, json.dumps(calls, default=str)]
    return json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])


def test_imports_are_lean_and_telemetry_is_off_before_onnx_runtime_loads(extract, tiny):
    extracting = imports_of(["extract", HELLO_FILE, "--model", tiny])
    others = imports_of(["--help"], ["info", tiny], ["assess", "hello.npz", "--model", tiny])
    assert extracting["onnxruntime"] == others["onnxruntime"] == "1"
    assert "av" in extracting.keys() - others.keys()
    assert not {"torch", "privsdk_export", "scipy"} & (extracting.keys() | others.keys())
