"""Run the aarch64 runtime under qemu-user: check it against this machine's, and count instructions a window.

A count is a proxy. It is neither a time nor an energy. ROOT is a folder that arm_root.sh filled.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import _tools
import numpy as np

_HERE = Path(__file__).parent
_TOLERANCE = 1e-4


def guest(folder: Path, tools: list[str]) -> None:
    """Runs on either processor. The plugin prints its count at each `getppid`."""
    for number, tool in enumerate(tools):
        step, windows = _tools.load(tool), range(len(_tools.example_windows()))
        step()
        os.getppid()
        results = [step() for _ in windows]
        os.getppid()
        np.save(folder / f"{number}.npy", np.concatenate(results))


def _build_plugin(folder: Path) -> Path:
    banner = subprocess.check_output(["qemu-aarch64", "--version"], text=True)
    version = 1 if int(re.findall(r"version (\d+)", banner)[0]) < 9 else 2
    options = ["-O2", "-shared", "-fPIC", f"-DPLUGIN_VERSION={version}"]
    subprocess.run(["cc", *options, _HERE / "count_instructions.c", "-o", folder / "count.so"], check=True)
    return folder / "count.so"


def _emulate(root: Path, folder: Path, tools: list[str]) -> np.ndarray:
    """Return each tool's instructions for one window."""
    qemu = ["qemu-aarch64", "-cpu", "cortex-a76", "-L", str(root), "-plugin", str(_build_plugin(folder))]
    code = f"import arm, pathlib; arm.guest(pathlib.Path({str(folder)!r}), {tools!r})"
    environment = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": os.pathsep.join(map(str, [_HERE, _HERE.parent / "sdk", root / "packages"])),
        "PYTHONPYCACHEPREFIX": str(root / "bytecode"),
        "OPENBLAS_NUM_THREADS": "1",
    }
    command = [*qemu, str(root / "usr/bin/python3.11"), "-c", code]
    result = subprocess.run(command, env=environment, stderr=subprocess.PIPE, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    counts = np.array(re.findall(r"^instructions (\d+)$", result.stderr, re.M), int).reshape(len(tools), 2)
    return np.diff(counts)[:, 0] / len(_tools.example_windows())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, metavar="ROOT")
    root = parser.parse_args().root.resolve()
    if not (root / "packages").is_dir():
        sys.exit(f"{root}: holds no aarch64 Python; run benchmarks/arm_root.sh {root}")
    from _unpruned import write_unpruned

    with tempfile.TemporaryDirectory() as name:
        write_unpruned(folder := Path(name))
        models = {"unpruned": name, "paper": "paper", "default": "default"}
        tools = models | {smile: smile for smile in _tools.SMILE_SETS}
        counts = dict(zip(tools, _emulate(root, folder, list(tools.values())), strict=True))
        emulated = [np.load(folder / f"{number}.npy") for number in range(len(models))]
        guest(folder, list(models.values()))
        native = [np.load(folder / f"{number}.npy") for number in range(len(models))]
    differences = {
        model: np.abs(theirs - ours).max() if theirs.shape == ours.shape else np.inf
        for model, theirs, ours in zip(models, emulated, native, strict=True)
    }
    print("| | instructions a window | against eGeMAPSv02 | largest difference from this machine |")
    print("|---|---|---|---|")
    for tool, count in counts.items():
        difference = f"{differences[tool]:.0e}" if tool in differences else ""
        print(f"| {tool} | {count / 1e6:.2f} M | {counts['eGeMAPSv02'] / count:.1f}x fewer | {difference} |")
    if max(differences.values()) > _TOLERANCE:
        sys.exit(f"aarch64 differs by more than {_TOLERANCE}")


if __name__ == "__main__":
    main()
