"""Show what removing nodes buys: parameters, operations, size and time of each graph."""

import argparse
import json
import math
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from _common import describe_machine
from _tools import example_windows
from _unpruned import write_unpruned

from privsdk._core.graph import Graph
from privsdk._core.model import load_model


def parameters(graph: Path) -> int:
    import onnx

    return sum(math.prod(weight.dims) for weight in onnx.load(graph).graph.initializer)


def multiply_adds(graph: Path, window: np.ndarray, folder: Path) -> int:
    """Count them in the convolutions and matrix products that run for one window, the front end's too."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
    session = onnxruntime.InferenceSession(graph, options)
    session.run(None, {"samples": window})
    total = 0
    for event in json.loads(Path(session.end_profiling()).read_text()):
        if (kind := event.get("args", {}).get("op_name")) in ("Conv", "Gemm", "MatMul"):
            inputs, (output,) = (
                [shape for typed in event["args"][f"{side}_type_shape"] for shape in typed.values()]
                for side in ("input", "output")
            )
            total += math.prod(output) * (math.prod(inputs[1][1:]) if kind == "Conv" else inputs[0][-1])
    return total


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    windows, files = np.stack(example_windows()), {}
    with tempfile.TemporaryDirectory() as scratch:
        for model in ("paper", "default"):
            (folder := Path(scratch, model)).mkdir()
            write_unpruned(folder, model)
            files[f"{model}, unpruned"] = folder / "extractor.onnx"
            files[model] = load_model(model).folder / "extractor.onnx"
        counts = {
            name: f"{parameters(file):,} | {multiply_adds(file, windows[:1], Path(scratch)):,}"
            for name, file in files.items()
        }
        contents = {name: file.read_bytes() for name, file in files.items()}
    graphs = [Graph(content, name) for name, content in contents.items()]

    def microseconds(graph: Graph, count: int) -> float:
        run = partial(graph.run, graph.outputs, samples=windows[:count])
        return 1e6 * timeit.timeit(run, timer=time.process_time, number=50) / 50 / count

    # In turns, so that load falls on all alike.
    turns = [[[microseconds(graph, count) for count in (1, 16)] for graph in graphs] for _ in range(40)]
    print(f"{describe_machine()}\n")
    print(
        "| graph | parameters | multiply-adds | size | alone | in batches of 16 |\n|---|---|---|---|---|---|"
    )
    for (name, content), (alone, batched) in zip(contents.items(), np.median(turns, axis=0), strict=True):
        print(
            f"| {name} | {counts[name]} | {len(content) / 1e3:.0f} kB | {alone:.0f} µs | {batched:.1f} µs |"
        )


if __name__ == "__main__":
    main()
