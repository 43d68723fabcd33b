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
_MEASURES_TOLERANCE = 1e-3
_TOOLS = ("unpruned", "paper", "default", *_tools.MEASURES, *_tools.SMILE_SETS)


def guest(folder: Path, tools: list[str]) -> None:
    """Runs on either processor. The plugin prints its count at each `getppid`."""
    for number, tool in enumerate(tools):
        step, windows = _tools.load(tool), range(_tools.cycle_hops(tool))
        # The measures open their graphs at the end of their first session.
        for _ in windows if tool in _tools.MEASURES else range(1):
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
    return np.diff(counts)[:, 0] / [_tools.cycle_hops(tool) for tool in tools]


def _difference(tool: str, emulated: np.ndarray, native: np.ndarray) -> float:
    """The measures have units, so one above 1 is judged by its share."""
    if emulated.shape != native.shape:
        return np.inf
    scale = np.maximum(1, np.abs(native)) if tool in _tools.MEASURES else 1
    return float((np.abs(emulated - native) / scale).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, metavar="ROOT")
    parser.add_argument("--only", nargs="+", choices=_TOOLS, default=_TOOLS, help="count these, and not all")
    arguments = parser.parse_args()
    root = arguments.root.resolve()
    if not (root / "packages").is_dir():
        sys.exit(f"{root}: holds no aarch64 Python; run benchmarks/arm_root.sh {root}")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tools = {tool: name if tool == "unpruned" else tool for tool in _TOOLS if tool in arguments.only}
        if "unpruned" in tools:
            from _unpruned import write_unpruned

            write_unpruned(folder)
        ours = [tool for tool in tools if tool not in _tools.SMILE_SETS]
        counts = dict(zip(tools, _emulate(root, folder, list(tools.values())), strict=True))
        emulated = [np.load(folder / f"{number}.npy") for number in range(len(ours))]
        guest(folder, [tools[tool] for tool in ours])
        native = [np.load(folder / f"{number}.npy") for number in range(len(ours))]
    differences = {
        tool: _difference(tool, theirs, own) for tool, theirs, own in zip(ours, emulated, native, strict=True)
    }
    print("| | instructions a window | against eGeMAPSv02 | largest difference from this machine |")
    print("|---|---|---|---|")
    for tool, count in counts.items():
        ratio = f"{counts['eGeMAPSv02'] / count:.1f}x fewer" if "eGeMAPSv02" in counts else ""
        difference = f"{differences[tool]:.0e}" if tool in differences else ""
        print(f"| {tool} | {count / 1e6:.2f} M | {ratio} | {difference} |")
    for tool, size in differences.items():
        if size > (limit := _MEASURES_TOLERANCE if tool in _tools.MEASURES else _TOLERANCE):
            sys.exit(f"{tool}: aarch64 differs by more than {limit}")


if __name__ == "__main__":
    main()
