import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from privsdk import Extractor, PrivsdkError, read_features
from privsdk._core.measures import load_measures
from privsdk._core.model import BUNDLED, load_model
from privsdk._voice.embedding import load_speaker_model

from ..sounds import HELLO_FILE, encode, hello_at
from .test_stream import assert_same, in_chunks

STORED = Path(__file__).parents[1] / "fixtures/version-1/hello-sealed-1.npz"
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


def test_an_id_keeps_its_meaning():
    """Stored vectors name their model. A retrained one takes a new id, and the old one stays."""
    folders = [card.parent for card in BUNDLED.glob("*/model.json")]
    assert {folder.name: load_model(folder).card.hash[:16] for folder in folders} == {
        "paper-1": "3b0f269c8d8c2a96",
        "paper-2": "063d25143f68d352",
        "paper-3": "00a7d7ac87afea2f",
        "sealed-1": "e6b42bd80f65bbcb",
        "sealed-2": "ae98598f1d6bfbe5",
        "sealed-3": "eba2b06d2fb8b983",
        "sealed-4": "f5ba4a4672bd10eb",
        "sealed-5": "009826eb3c552cf4",
    }


def test_the_measures_and_the_speaker_model_keep_their_meaning():
    """Baselines, studies and voices are pinned to them, as stored vectors are to a model."""
    assert load_speaker_model("voice-1").card.hash[:16] == "20fcd7ba6c01aff6"
    assert load_measures("measures-1").card.hash[:16] == "4069a9521eef2e59"


def test_vectors_of_a_former_default_keep_their_score(privsdk):
    assert " score 0.36, not flagged" in privsdk("assess", STORED).out
    result = Extractor().assess(read_features(STORED))
    assert (result.model_id, result.score) == ("sealed-1", pytest.approx(0.35806, abs=1e-4))
    with pytest.raises(PrivsdkError, match="made by the model sealed-1"):
        Extractor("sealed-2").assess(read_features(STORED))


def test_a_folder_that_a_former_default_began_is_finished_by_it(privsdk, tmp_path):
    for folder in ("audio", "out"):
        (tmp_path / folder).mkdir()
    for name in ("a.wav", "b.wav"):
        shutil.copy(HELLO_FILE, tmp_path / "audio" / name)
    shutil.copy(STORED, "out/b.npz")
    assert privsdk("extract", "audio", "-o", "out", "--model", "sealed-2").refused("made by sealed-1")
    assert "1 already done, 0 failed, model sealed-1" in privsdk("extract", "audio", "-o", "out").out
    np.testing.assert_allclose(read_features("out/a.npz").vectors, read_features(STORED).vectors, atol=1e-6)


def in_noise(snr_db):
    samples = np.pad(hello_at(16_000), 8000)
    return samples + np.random.default_rng(0).normal(0, samples.std() * 10 ** (-snr_db / 20), len(samples))


@pytest.mark.parametrize("name", ["default", "paper"])
@pytest.mark.parametrize(("snr_db", "is_judged"), [(30, True), (3, False)])
def test_a_noisy_recording_gets_no_score_and_the_reason(name, snr_db, is_judged):
    extractor = Extractor(name)
    result = extractor.assess(extractor.extract(in_noise(snr_db), 16_000))
    assert (result.score is not None, result.reason != "too noisy to judge") == (is_judged, is_judged)


def test_the_command_gives_the_estimate_with_its_error_or_says_why_not(privsdk):
    encode(Path("in/clean.wav"), in_noise(40))
    encode(Path("in/noisy.wav"), in_noise(3))
    privsdk("extract", "in", "-o", "out")
    assert re.search(
        r"CAPE-V, from 0 to 100: \d+, usually off by \d+", privsdk("assess", "out/clean.npz").out
    )
    assert "no score: too noisy to judge" in privsdk("assess", "out/noisy.npz").out
    assert "1 scored, 0 with too little speech, 1 too noisy to judge" in privsdk("assess", "out").out


def test_breath_in_the_voice_raises_the_score_and_the_estimate():
    extractor, samples = Extractor(), np.tile(np.pad(hello_at(16_000), 4000), 2)
    envelope = np.sqrt(np.convolve(samples**2, np.ones(320) / 320, "same"))
    breath = envelope * np.random.default_rng(0).normal(size=len(samples))
    results = [extractor.assess(extractor.extract(samples + share * breath, 16_000)) for share in (0, 0.5)]
    assert results[0].score < results[1].score
    assert results[0].estimate + 5 < results[1].estimate


@pytest.mark.parametrize("name", ["default", "paper"])
def test_onnx_runtime_alone_keeps_the_same_windows_and_gives_the_same_score(name):
    import onnxruntime

    model, samples = load_model(name), in_noise(35).astype(np.float32)
    graph, head = map(onnxruntime.InferenceSession, model.graph_files)
    windows = np.lib.stride_tricks.sliding_window_view(samples, 3200)[::3040]
    vectors, speech = graph.run(["vectors", "speech"], {"samples": windows.copy()})
    kept, features = speech >= model.card.detector.learned_threshold, Extractor(name).extract(samples, 16_000)
    assert 10 < kept.sum() < len(kept)
    np.testing.assert_allclose(0.19 * np.flatnonzero(kept), features.starts)
    (score,) = head.run(["score"], {"vectors": vectors[kept]})
    assert score.item() == pytest.approx(model.score(features.vectors), abs=1e-4)
