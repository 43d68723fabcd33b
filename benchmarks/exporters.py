"""Compare torch's two ONNX exporters on the bundled recipes' networks: size, loading and speed.

The newer one needs onnxscript: pip install onnxscript
"""

import io
import time
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

from privsdk._core import WINDOW_SAMPLES, Graph
from privsdk_export.nets.extractor import Extractor
from privsdk_export.nets.front_ends import FRONT_ENDS
from privsdk_export.settings.recipe import read_recipe
from privsdk_export.training.onnx_export import stripped, to_onnx

RECIPES = Path(__file__).parents[1] / "export" / "recipes"


def with_dynamo(network: nn.Module, example: torch.Tensor, optimize: bool) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            (example,),
            input_names=["samples"],
            output_names=["vectors"],
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            optimize=optimize,
            verbose=False,
        )
    assert program is not None
    onnx.save(program.model_proto, file)
    return stripped(file.getvalue())


def microseconds(graph: Graph, windows: np.ndarray) -> float:
    began = time.process_time()
    for _ in range(100):
        graph.run(["vectors"], samples=windows)
    return (time.process_time() - began) * 1e4


def main() -> None:
    print("| recipe | exporter | kB | ms to load | µs a window |\n|---|---|---|---|---|")
    example = torch.randn(2, WINDOW_SAMPLES)
    for name in ("paper", "sealed"):
        architecture = read_recipe(RECIPES / f"{name}.toml").extractor
        network = nn.Sequential(FRONT_ENDS[architecture.front_end](), Extractor(architecture)).eval()
        exported = {
            "TorchScript": to_onnx(network, example, "samples", {"vectors": True}),
            "dynamo": with_dynamo(network, example, optimize=True),
            "dynamo, not optimised": with_dynamo(network, example, optimize=False),
        }
        Graph(exported["TorchScript"], "the first load, which imports ONNX Runtime")
        for exporter, content in exported.items():
            began = time.process_time()
            graph = Graph(content, exporter)
            loading = 1000 * (time.process_time() - began)
            speed = min(microseconds(graph, example[:1].numpy()) for _ in range(15))
            print(f"| {name} | {exporter} | {len(content) / 1000:.0f} | {loading:.0f} | {speed:.0f} |")


if __name__ == "__main__":
    main()
