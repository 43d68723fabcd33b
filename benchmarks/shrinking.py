"""Show what removing nodes buys, and what int8 would: parameters, operations, size and time of each graph."""

import argparse
import json
import logging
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


def as_int8(graph: Path, path: Path) -> Path:
    from onnxruntime.quantization import quantize_dynamic

    logging.disable(logging.WARNING)
    quantize_dynamic(graph, path, op_types_to_quantize=["MatMul"], reduce_range=True)
    return path


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    windows = np.stack(example_windows())
    with tempfile.TemporaryDirectory() as name:
        write_unpruned(folder := Path(name))
        files = {"unpruned": folder / "extractor.onnx"}
        files |= {model: load_model(model).folder / "extractor.onnx" for model in ("paper-2", "default")}
        counts = {
            model: f"{parameters(file):,} | {multiply_adds(file, windows[:1], folder):,}"
            for model, file in files.items()
        }
        files |= {f"{model}, int8": as_int8(files[model], folder / model) for model in ("paper-2", "default")}
        contents = {model: file.read_bytes() for model, file in files.items()}
    runs = {model: partial(Graph(content, model).run, ["vectors"]) for model, content in contents.items()}
    # In turns, so that load falls on all alike.
    turns = [
        [
            timeit.timeit(partial(run, samples=windows[:1]), timer=time.process_time, number=50) / 50
            for run in runs.values()
        ]
        for _ in range(40)
    ]
    print(f"{describe_machine()}\n")
    print("| graph | parameters | multiply-adds | size | time |\n|---|---|---|---|---|")
    for (model, content), seconds in zip(contents.items(), np.median(turns, axis=0), strict=True):
        print(
            f"| {model} | {counts.get(model, ' | ')} | {len(content) / 1e3:.0f} kB | {1e6 * seconds:.0f} µs |"
        )


if __name__ == "__main__":
    main()
