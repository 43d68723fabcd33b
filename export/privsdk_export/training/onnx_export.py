"""Turn a network into one small ONNX file that is known to compute the same."""

import io
import warnings

import onnx
import torch
from torch import Tensor, nn

from privsdk._core import Graph, PrivsdkError
from privsdk_export.nets.own import OwnExtractor

TOLERANCE = 1e-4
_OPSET = 17
_IR_VERSION = 8
_FEWEST_HALVES = 64


def to_onnx(network: nn.Module, example: Tensor, input_name: str, outputs: dict[str, bool]) -> bytes:
    """Return the graph. `outputs` says for each name whether it has a row for each row of the input."""
    batched = [input_name, *(name for name, has_rows in outputs.items() if has_rows)]
    file = io.BytesIO()
    axes = {name: {0: "batch"} for name in batched}
    # Folding would store the front end's matrices, and not their formulas.
    trace(network, {input_name: example}, list(outputs), axes, file, fold_constants=False)
    return stripped(with_halves(file.getvalue()))


def round_to_half(network: nn.Module) -> None:
    """Round the layers' weights to 16 bits, at which `to_onnx` stores them. They still compute in 32.

    A user's own network is spared, since its values may not fit.
    """
    if isinstance(network, OwnExtractor):
        return
    for child in network.children():
        round_to_half(child)
    statistics = [values for name, values in network.named_buffers(recurse=False) if "running_" in name]
    for weights in [*network.parameters(recurse=False), *statistics]:
        weights.data = weights.data.half().float()


def with_halves(content: bytes) -> bytes:
    """Store as 16 bits what loses nothing by it. A runtime widens it once, when it loads the graph."""
    model = onnx.load_model_from_string(content)
    for weight in model.graph.initializer:
        values = onnx.numpy_helper.to_array(weight)
        small = values.dtype == "float32" and values.size >= _FEWEST_HALVES and abs(values).max() < 6e4
        if small and (values.astype("float16") == values).all():
            name, stored = weight.name, f"{weight.name}.half"
            weight.CopyFrom(onnx.numpy_helper.from_array(values.astype("float16"), stored))
            model.graph.node.insert(
                0, onnx.helper.make_node("Cast", [stored], [name], to=onnx.TensorProto.FLOAT)
            )
    return model.SerializeToString()


def trace(
    network: nn.Module,
    inputs: dict[str, Tensor],
    outputs: list[str],
    axes: dict[str, dict[int, str]],
    file: str | io.BytesIO,
    *,
    fold_constants: bool,
) -> None:
    """Use TorchScript. The graphs of torch's newer exporter are larger or slower."""
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=_OPSET,
            do_constant_folding=fold_constants,
            dynamo=False,
        )


def stripped(content: bytes) -> bytes:
    """Return a graph without the exporter's names, notes and paths, in a version that old runtimes load."""
    model = onnx.load_model_from_string(content)
    del model.graph.value_info[:], model.graph.metadata_props[:]
    model.ir_version, model.producer_name, model.producer_version = _IR_VERSION, "privsdk", ""
    _merge_repeats(model.graph)
    _shorten_names(model.graph)
    onnx.checker.check_model(model)
    return model.SerializeToString()


def require_parity(
    graph: bytes,
    example: Tensor,
    input_name: str,
    expected: Tensor,
    spared: float = 0,
    *,
    relative: bool = False,
) -> float:
    """Return how far the graph's first output is from torch's, and refuse more than `TOLERANCE`.

    The worst rows, up to the share `spared`, do not count. A `relative` tolerance grows with values above 1.
    """
    output = onnx.load_model_from_string(graph).graph.output[0].name
    (exported,) = Graph(graph, "the exported graph").run([output], **{input_name: example.numpy()})
    by_row = (expected - torch.from_numpy(exported)).abs().reshape(len(expected), -1).amax(dim=1)
    difference = float(by_row.quantile(1 - spared, interpolation="higher"))
    if not difference <= TOLERANCE * (max(1, float(expected.abs().max())) if relative else 1):
        raise PrivsdkError(
            f"the exported {output} and torch's differ by {difference:.2g}; no model was written"
        )
    return difference


def _merge_repeats(graph: onnx.GraphProto) -> None:
    """Keep one of the nodes that compute the same. The exporter writes a constant anew for each use."""
    outputs, first, renamed, kept = {value.name for value in graph.output}, {}, {}, []  # type: ignore[var-annotated]
    for node in graph.node:
        node.input[:] = [renamed.get(name, name) for name in node.input]
        key = (
            node.op_type,
            len(node.output),
            *node.input,
            *(one.SerializeToString() for one in node.attribute),
        )
        if first.setdefault(key, node) is node or outputs.intersection(node.output):
            kept.append(node)
        else:
            renamed |= zip(node.output, first[key].output, strict=True)
    graph.ClearField("node")
    graph.node.extend(kept)


def _shorten_names(graph: onnx.GraphProto) -> None:
    names = {value.name: value.name for value in [*graph.input, *graph.output]} | {"": ""}

    def short(name: str) -> str:
        return names.setdefault(name, f"{len(names):x}")

    for weight in graph.initializer:
        weight.name = short(weight.name)
    for node in graph.node:
        node.name = node.doc_string = ""
        del node.metadata_props[:]
        node.input[:] = map(short, list(node.input))
        node.output[:] = map(short, list(node.output))
