"""Print the tables of docs/reference/small-apps.md: what graphs and installs weigh, and what may accelerate.

It reads the installed packages, so run it where all extras are installed.
"""

import argparse
import tempfile
import tomllib
import zlib
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

from _common import REPOSITORY, put_in_page
from onnxruntime.tools.mobile_helpers import usability_checker as checker
from onnxruntime.tools.onnx_model_utils import ModelProtoWithShapeInfo, optimize_model
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from privsdk._commands.info import find_folder
from privsdk._core.terminal import count
from privsdk._mobile.conversion import convert
from privsdk._mobile.originals import read_original

# The checker has no list for XNNPACK. These are the floating-point operators on that provider's page.
_XNNPACK = {"AveragePool", "Conv", "ConvTranspose", "Gemm", "MatMul", "MaxPool", "Resize", "Softmax"}
_PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text("utf-8"))["project"]
_EXTRAS = ("mic", "server", "train", "baselines")


def verdicts(path: Path, scratch: Path) -> list[str]:
    """Ask as `check_onnx_model_mobile_usability` does, for its kinder answer: with fixed input shapes."""
    optimize_model(path, scratch / "basic.onnx", use_external_initializers=True)
    model = ModelProtoWithShapeInfo(scratch / "basic.onnx").model_with_shape_info
    found = [
        checker.check_nnapi_partitions(model, False),
        checker.check_coreml_partitions(model, False, "coreml_supported_mlprogram_ops.md"),
    ]
    nodes = model.graph.node
    cells = []
    for each in found:
        share, parts = each.num_supported_nodes / each.num_nodes, count(each.num_partitions, "part")
        cells.append(f"{each.suitability().name.lower()}: {share:.0%} in {parts}")
    return [*cells, f"{sum(node.op_type in _XNNPACK for node in nodes)} of {len(nodes)}"]


def graph_table(models: list[str]) -> Iterator[str]:
    yield "| graph | ONNX | ORT | ORT, compressed | NNAPI | CoreML | XNNPACK |\n" + "|---" * 7 + "|"
    for model in models:
        original = read_original(find_folder(model))
        with tempfile.TemporaryDirectory() as scratch:
            for path, onnx_bytes, ort_bytes in convert([original], Path(scratch, "converted")):
                sizes = [
                    f"{size / 1e3:.0f} kB"
                    for size in (onnx_bytes, ort_bytes, len(zlib.compress(path.read_bytes())))
                ]
                cells = [
                    f"`{original.id}` {path.stem}",
                    *sizes,
                    *verdicts(original.graphs[path.stem].path, Path(scratch)),
                ]
                yield f"| {' | '.join(cells)} |"


def needs(name: str, extras: Iterable[str]) -> list[Requirement]:
    required = map(Requirement, metadata.requires(name) or [])
    return [
        each
        for each in required
        if not each.marker or any(each.marker.evaluate({"extra": x}) for x in ("", *extras))
    ]


def closure(requirements: Iterable[Requirement]) -> set[str]:
    seen, waiting = set(), list(requirements)
    while waiting:
        each = waiting.pop()
        if (key := (canonicalize_name(each.name), frozenset(each.extras))) not in seen:
            seen.add(key)
            waiting += needs(each.name, each.extras)
    return {name for name, _ in seen}


def megabytes(names: Iterable[str]) -> float:
    """On disk, without bytecode."""
    return sum(file.size or 0 for name in names for file in metadata.files(name) or []) / 1e6


def licence(name: str) -> str:
    fields = metadata.metadata(name)
    classified = [
        line.rpartition(":: ")[2] for line in fields.get_all("Classifier", []) if line.startswith("License")
    ]
    stated = (fields["License"] or "").strip()
    return (
        fields["License-Expression"]
        or (stated if 0 < len(stated) < 50 else ", ".join(classified))
        or "not stated"
    )


def install_table(every_package: bool) -> Iterator[str]:
    base = closure(map(Requirement, _PROJECT["dependencies"]))
    installs = {"`.`": base}
    for extra in _EXTRAS:
        installs[f"`[{extra}]` adds"] = (
            closure(map(Requirement, _PROJECT["optional-dependencies"][extra])) - base
        )
    yield "| install | packages | size | the largest |\n|---|---|---|---|"
    for title, names in installs.items():
        largest = sorted(names, key=lambda name: -megabytes([name]))[:3]
        listed = ", ".join(f"{name} {megabytes([name]):.0f} MB" for name in largest)
        yield f"| {title} | {len(names)} | {megabytes(names):.0f} MB | {listed} |"
    if every_package:
        yield "\n| install | package | size | licence |\n|---|---|---|---|"
        for title, names in installs.items():
            for name in sorted(names):
                yield f"| {title} | {name} | {megabytes([name]):.1f} MB | {licence(name)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["default", "paper", "measures", "voice"])
    parser.add_argument("--every-package", action="store_true", help="list each, with its size and licence")
    parser.add_argument("--write", action="store_true", help="put the tables in small-apps.md")
    arguments = parser.parse_args()
    for name, lines in {
        "graphs": graph_table(arguments.models),
        "installs": install_table(arguments.every_package),
    }.items():
        print(text := "\n".join(lines), end="\n\n")
        if arguments.write:
            put_in_page("reference/small-apps.md", name, text)


if __name__ == "__main__":
    main()
