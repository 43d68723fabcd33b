import numpy as np
import pytest

from privsdk import Extractor, Features
from privsdk._core.graph import Graph
from privsdk._core.model import load_model

from ..sounds import HELLO, noise
from ..tiny_model import graph, write_model


def quantiser(drift_before=0.0, drift_after=0.0):
    """Quantises a window's first sample. Like rounding, the drifts grow with the size of the batch."""
    nodes = [
        ("Shape", ["samples"], "shape", {"end": 1}),
        ("Cast", ["shape"], "size", {"to": 1}),
        ("Mul", ["size", "drift_before"], "before", {}),
        ("Mul", ["size", "drift_after"], "after", {}),
        ("Gather", ["samples", "first"], "sample", {"axis": 1}),
        ("Mul", ["sample", "steps"], "exact", {}),
        ("Add", ["exact", "before"], "position", {}),
        ("Floor", ["position"], "code", {}),
        ("Add", ["code", "after"], "drifted", {}),
        ("MatMul", ["drifted", "basis"], "vectors", {}),
        ("Round", ["position"], "edge", {}),
        ("Sub", ["position", "edge"], "offset", {}),
        ("ReduceL1", ["offset"], "margin", {"axes": [1], "keepdims": 0}),
        ("Gather", ["samples", "second"], "other", {"axis": 1}),
        ("Add", ["other", "before"], "speech", {}),
    ]
    numbers = {
        "drift_before": drift_before,
        "drift_after": drift_after,
        "steps": 4,
        "basis": np.ones((1, 896)),
    }
    return graph(
        nodes,
        {"samples": ["batch", 3200]},
        {"vectors": ["batch", 896], "margin": ["batch"], "speech": ["batch"]},
        first=[0],
        second=1,
        **{name: np.float32(value) for name, value in numbers.items()},
    )


@pytest.fixture
def windows():
    """The first ten lie just below an edge of the code, and the next ten just below the speech threshold."""
    windows = np.random.default_rng(0).uniform(0, 1, (50, 3200)).astype(np.float32)
    windows[:10, 0] = 0.25 - 1e-4
    windows[10:20, 1] = 0.5 - 4e-4
    return windows


@pytest.mark.parametrize("drifts", [(1e-4, 0), (0, 1e-4)], ids=["before quantising", "after quantising"])
def test_a_batch_gives_what_each_window_gives_alone(tmp_path, windows, drifts):
    extractor = quantiser(*drifts)
    model = load_model(write_model(tmp_path / "model", extractor, learned_threshold=0.5))
    vectors, is_speech, _ = map(np.concatenate, zip(*(model.embed([row]) for row in windows), strict=True))
    (unguarded,) = Graph(extractor, "test").run(["vectors"], samples=windows[:16])
    assert not np.array_equal(unguarded, vectors[:16])

    together = model.embed(windows)
    np.testing.assert_array_equal(together[0], vectors)
    np.testing.assert_array_equal(together[1], is_speech)


def test_only_windows_near_an_edge_run_again(tmp_path, windows, monkeypatch):
    model = load_model(write_model(tmp_path / "model", quantiser(1e-4), learned_threshold=0.5))
    model.embed(windows)
    sizes, run = [], Graph.run
    monkeypatch.setattr(
        Graph, "run", lambda *a, samples: sizes.append(len(samples)) or run(*a, samples=samples)
    )
    model.embed(windows[10:])
    assert sizes == [16, 16, 8] + [1] * 10


@pytest.mark.parametrize("model", ["default", "paper"])
def test_bundled_models_do_not_depend_on_the_chunk_size(model):
    samples = np.tile(HELLO + noise(10, 0.003)[: len(HELLO)], 4)
    extractor = Extractor(model)
    stream = extractor.stream(16_000)
    live = Features.join([stream.push(chunk) for chunk in np.array_split(samples, 150)])
    whole = extractor.extract(samples, 16_000)
    assert len(whole.vectors) > 16
    np.testing.assert_array_equal(live.vectors, whole.vectors)
    np.testing.assert_array_equal(live.starts, whole.starts)
