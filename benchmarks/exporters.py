"""Compare torch's two ONNX exporters on the bundled recipes' networks: size, speed and time to export.

The newer one needs onnxscript: pip install onnxscript
"""

import io
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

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


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    began = time.process_time()
    return work(), time.process_time() - began


def load_and_run(content: bytes, window: np.ndarray) -> tuple[float, float]:
    graph, loading = timed(partial(Graph, content, "the graph"))
    _, running = timed(lambda: [graph.run(["vectors"], samples=window) for _ in range(100)])
    return loading, running / 100


def main() -> None:
    print("| recipe | exporter | kB | s to export | ms to load | µs a window |\n|---|---|---|---|---|---|")
    example = torch.randn(2, WINDOW_SAMPLES)
    for name in ("paper", "sealed"):
        architecture = read_recipe(RECIPES / f"{name}.toml").extractor
        network = nn.Sequential(FRONT_ENDS[architecture.front_end](), Extractor(architecture)).eval()
        exporters = {
            "TorchScript": partial(to_onnx, network, example, "samples", {"vectors": True}),
            "dynamo": partial(with_dynamo, network, example, optimize=True),
            "dynamo, not optimised": partial(with_dynamo, network, example, optimize=False),
        }
        exported = {exporter: timed(export) for exporter, export in exporters.items()}
        # In turns, so that a change in the machine's load meets them all.
        rounds = [
            [load_and_run(content, example[:1].numpy()) for content, _ in exported.values()]
            for _ in range(20)
        ]
        for (exporter, (content, seconds)), (loading, running) in zip(
            exported.items(), np.min(rounds, axis=0), strict=True
        ):
            figures = len(content) / 1e3, seconds, 1e3 * loading, 1e6 * running
            print("| {} | {} | {:.0f} | {:.1f} | {:.0f} | {:.0f} |".format(name, exporter, *figures))


if __name__ == "__main__":
    main()
