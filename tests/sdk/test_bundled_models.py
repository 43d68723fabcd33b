import numpy as np
import onnx
import pytest

from privsdk import Extractor
from privsdk._model import BUNDLED, load_model

from .sounds import HELLO_FILE, hello_at
from .test_stream import assert_same, in_chunks

each_model = pytest.mark.parametrize(
    "model_id", sorted(card.parent.name for card in BUNDLED.glob("*/model.json"))
)


@pytest.mark.parametrize("name", ["default", "paper"])
def test_the_example_goes_from_audio_to_a_score(privsdk, name):
    assert privsdk("extract", HELLO_FILE, "--model", name).status == 0
    with np.load("hello.npz") as archive:
        assert len(archive["vectors"]) >= 15
        assert archive["vectors"].std(axis=0).max() > 0
    assert " score 0." in privsdk("assess", "hello.npz", "--model", name).out


@each_model
@pytest.mark.parametrize("chunk", [441, 20_000])
def test_the_chunk_size_changes_no_bit(model_id, chunk):
    extractor, samples = Extractor(model_id), np.tile(hello_at(44_100), 3)
    chunked = in_chunks(extractor, samples, 44_100, range(0, len(samples), chunk))
    assert_same(chunked, extractor.extract(samples, 44_100))


@each_model
@pytest.mark.parametrize("name", ["extractor.onnx", "head.onnx"])
def test_a_graph_is_portable_and_holds_no_paths(model_id, name):
    model = load_model(model_id)
    content = (model.folder / name).read_bytes()
    graph = onnx.load_from_string(content)
    assert model.card.id == model_id
    assert graph.ir_version <= 9
    assert not any(tensor.external_data for tensor in graph.graph.initializer)
    assert b"stack_trace" not in content
    assert b'.py", line' not in content
