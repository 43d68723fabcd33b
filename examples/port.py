"""privsdk's results from onnxruntime and numpy alone: a model for a port. See docs/reference/porting.md."""

import json

import numpy as np
from onnxruntime import InferenceSession


def run(path, pool):
    graph = InferenceSession(path)  # A real port loads each graph once.
    inputs = {each.name: np.asarray(pool[each.name], np.float32) for each in graph.get_inputs()}
    return dict(zip([each.name for each in graph.get_outputs()], graph.run(None, inputs), strict=True))


def vectors(samples, folder):
    """Yield the start and vector of each window of speech. `samples` are mono, at 16 kHz, in -1..1."""
    threshold = json.loads((folder / "model.json").read_bytes())["detector"]["learned_threshold"]
    for start in range(0, len(samples) - 3199, 3040):
        outputs = run(folder / "extractor.onnx", {"samples": [samples[start : start + 3200]]})
        if float(outputs["speech"][0]) >= threshold:
            yield start / 16000, outputs["vectors"][0]


def measures(samples, folder, kind):
    """Return each measure by name, with NaN where it is absent, and why the whole session is, or ""."""
    card = json.loads((folder / "measures.json").read_bytes())
    task, block = next(each for each in card["tasks"] if each["kind"] == kind), card["block_samples"]
    clipped = max(np.mean(abs(samples) >= 0.999), np.mean(np.isin(samples, [samples.min(), samples.max()])))
    pool = {"statistics": np.zeros(card["statistics"]), "prompted": [1], "clipped": [clipped]}
    pool |= task["inputs"]
    cuts = range(block, len(samples) - block + 1, block)  # The last block takes the rest too.
    for part in np.split(samples, cuts) if len(samples) >= card["min_samples"] else []:
        for graph in task["graphs"]:
            pool |= run(folder / f"{graph}.onnx", pool | {"samples": part})
            pool["statistics"] = pool.pop("updated", pool["statistics"])
    summary, names = run(folder / "summary.onnx", pool), [each["name"] for each in card["measures"]]
    return dict(zip(names, summary["values"], strict=True)), card["causes"][int(summary["cause"][0])]
