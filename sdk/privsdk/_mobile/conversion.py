"""Writing a converted folder: graphs in ORT format, the operators that they need, and known answers."""

import hashlib
import json
import logging
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from privsdk._core.errors import PrivsdkError
from privsdk._core.files import writing
from privsdk._core.graph import Graph
from privsdk._core.graph_files import CONVERSION_FILE, Conversion, Converted, GraphFile, read_conversion
from privsdk._core.measures import Tensors
from privsdk._mobile.originals import Original

OPERATORS_FILE, ANSWERS_FILE = "required_operators.config", "known-answers.json"
TOLERANCE = 1e-3


class Written(NamedTuple):
    path: Path
    onnx_bytes: int
    ort_bytes: int


def convert(originals: Sequence[Original], output: Path) -> list[Written]:
    """Put one model in `output`, or each of several in a folder there. Only an earlier result is replaced."""
    # Through a link, the folder behind it is replaced.
    target = Path(os.path.realpath(output))
    with writing(output / CONVERSION_FILE):
        _protect_others(output)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as scratch:
            new, written = Path(scratch, "new"), []
            for original in originals:
                place = Path(original.id if originals[1:] else "")
                _write_folder(original, new / place)
                for name, file in original.graphs.items():
                    path = place / f"{name}.ort"
                    written.append(Written(output / path, len(file.content), (new / path).stat().st_size))
            if originals[1:]:
                _write_operators(new)
            _swap(new, target, Path(scratch, "old"))
    return written


def _swap(new: Path, target: Path, old: Path) -> None:
    if target.exists():
        target.rename(old)
    try:
        new.rename(target)
    except BaseException:
        if old.exists():
            old.rename(target)
        raise


def _protect_others(folder: Path) -> None:
    if folder.samefile(".") or _holds_others(folder):
        raise PrivsdkError(
            f"{folder}: holds more than an earlier conversion, or is in use; give a new folder"
        )


def _holds_others(folder: Path, *, may_nest: bool = True) -> bool:
    if conversion := read_conversion(folder):
        cards = {"model.json", "measures.json", "voice.json"}
        graphs = {Path(name).with_suffix(".ort").name for name in conversion.graphs}
        ours = {CONVERSION_FILE, OPERATORS_FILE, ANSWERS_FILE, *cards, *graphs}
        return any(path.name not in ours or not path.is_file() for path in folder.iterdir())
    inside = [path for path in folder.iterdir() if path.name != OPERATORS_FILE]
    return not may_nest or any(not path.is_dir() or _holds_others(path, may_nest=False) for path in inside)


def _write_folder(original: Original, folder: Path) -> None:
    import onnxruntime

    folder.mkdir(parents=True)
    shutil.copyfile(original.card, folder / original.card.name)
    graphs, answers = {}, {}
    for name, file in original.graphs.items():
        content = _to_ort(file, folder / f"{name}.ort")
        graphs[file.path.name] = Converted(
            source_sha256=file.sha256, sha256=hashlib.sha256(content).hexdigest()
        )
        answers[name] = _known_answer(file, content, original.questions[name])
    conversion = Conversion(
        format_version=1, id=original.id, onnxruntime=onnxruntime.__version__, graphs=graphs
    )
    (folder / CONVERSION_FILE).write_text(conversion.model_dump_json(indent=1) + "\n", "utf-8")
    known = {"format_version": 1, "tolerance": TOLERANCE, "graphs": answers}
    (folder / ANSWERS_FILE).write_text(
        json.dumps(known, separators=(",", ":"), allow_nan=False) + "\n", "utf-8"
    )
    _write_operators(folder)


def _to_ort(file: GraphFile, path: Path) -> bytes:
    """Do what ONNX Runtime's `convert_onnx_models_to_ort` does for ARM, without its need of onnx."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # The level above this one lays tensors out for the processor that converts.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    options.add_session_config_entry("session.save_model_format", "ORT")
    options.add_session_config_entry("session.qdqisint8allowed", "1")
    try:
        onnxruntime.InferenceSession(
            file.content, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:  # ONNX Runtime's exceptions have no common base below this.
        cause = " ".join(str(error).split())
        raise PrivsdkError(f"{file.path}: cannot be converted ({cause}); export the model again") from error
    return path.read_bytes()


def _known_answer(file: GraphFile, converted: bytes, pool: Tensors) -> dict[str, object]:
    """Return what the original gives, having checked that the converted graph gives it too."""
    original = Graph(file.content, str(file.path))
    inputs = {name: pool[name] for name in original.inputs}
    expected = original.run(original.outputs, **inputs)
    found = Graph(converted, f"{file.path}, converted").run(original.outputs, **inputs)
    for name, ours, theirs in zip(original.outputs, found, expected, strict=True):
        if ours.shape != theirs.shape or not np.allclose(ours, theirs, TOLERANCE, TOLERANCE, equal_nan=True):
            raise PrivsdkError(f"{file.path}: gives another {name} once converted; try another onnxruntime")
    return {
        "inputs": {name: _as_json(values) for name, values in inputs.items()},
        "outputs": {name: _as_json(values) for name, values in zip(original.outputs, expected, strict=True)},
    }


def _as_json(tensor: NDArray) -> dict[str, object]:
    """The text of a float32 is the shortest that gives it back."""
    values = [None if np.isnan(value) else float(str(value)) for value in tensor.ravel()]
    return {"shape": tensor.shape, "values": values}


def _write_operators(folder: Path) -> None:
    from onnxruntime.tools.ort_format_model import create_config_from_models

    logging.getLogger("ort_format_model.utils").setLevel(logging.WARNING)
    create_config_from_models(sorted(folder.rglob("*.ort")), path := folder / OPERATORS_FILE, True)
    # Its comments hold the paths of the machine that converted.
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(line for line in lines if not line.startswith(b"#")))
