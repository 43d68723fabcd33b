"""A model folder of a few kilobytes, whose outputs a test can predict."""

from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from privsdk._core.card import Card, Detector
from privsdk._core.model import content_hash


def graph(nodes, given, outputs, **constants) -> bytes:
    def declare(shapes):
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, shapes[name]) for name in shapes]

    steps = [helper.make_node(op, inputs, [output], **options) for op, inputs, output, options in nodes]
    tensors = [numpy_helper.from_array(np.array(value), name) for name, value in constants.items()]
    body = helper.make_graph(steps, "tiny", declare(given), declare(outputs), tensors)
    return helper.make_model(
        body, opset_imports=[helper.make_opsetid("", 17)], ir_version=8
    ).SerializeToString()


def extractor_graph(gain=1.0, dimensions=896) -> bytes:
    """`vectors` is the start of each window times `gain`, and `speech` is the window's highest sample."""
    nodes = [
        ("Slice", ["samples", "first", "last", "axis"], "start", {}),
        ("Mul", ["start", "gain"], "vectors", {}),
        ("ReduceMax", ["samples"], "speech", {"axes": [1], "keepdims": 0}),
    ]
    outputs = {"vectors": ["batch", dimensions], "speech": ["batch"]}
    constants = {"first": [0], "last": [dimensions], "axis": [1], "gain": np.float32(gain)}
    return graph(nodes, {"samples": ["batch", 3200]}, outputs, **constants)


def head_graph() -> bytes:
    """`score` is the sigmoid of the mean of all values."""
    nodes = [
        ("ReduceMean", ["vectors"], "mean", {}),
        ("Reshape", ["mean", "shape"], "logit", {}),
        ("Sigmoid", ["logit"], "score", {}),
    ]
    return graph(nodes, {"vectors": ["n", 896]}, {"score": [1]}, shape=[1])


def write_model(folder: Path, extractor=None, head=None, learned_threshold=None, **fields) -> Path:
    extractor, head = extractor or extractor_graph(), head or head_graph()
    detector = Detector(learned_threshold=learned_threshold)
    defaults = {
        "id": "tiny-1",
        "hash": content_hash(extractor, head, detector),
        "detector": detector,
        "method": "Copies the start of each window.",
        "privacy": "Its vectors are raw audio.",
        "licence": "Apache-2.0",
        "training": {"corpora": [{"name": "none", "credit": "nobody"}], "speakers": [], "seed": 0},
        "health": {"condition": "loudness", "min_windows": 5, "threshold": 0.6},
    }
    folder.mkdir(parents=True)
    (folder / "extractor.onnx").write_bytes(extractor)
    (folder / "head.onnx").write_bytes(head)
    (folder / "model.json").write_text(Card(**defaults | fields).model_dump_json(indent=2) + "\n")
    return folder
