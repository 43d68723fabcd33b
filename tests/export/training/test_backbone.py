"""The backbone's recipe on synthetic speech, with a small untrained teacher."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import signal
from transformers import Wav2Vec2Config, Wav2Vec2Model

from privsdk._core import BUNDLED, Graph, PrivsdkError
from privsdk_export.data.augment import change_voice
from privsdk_export.nets.front_ends import FRONT_ENDS
from privsdk_export.settings.backbone import BackboneRecipe
from privsdk_export.settings.backbone_card import NEWEST, find_backbone, read_backbone_card
from privsdk_export.training.backbone.folder import load_backbone
from privsdk_export.training.backbone.pipeline import train_backbone


def small_teacher():
    sizes = {"hidden_size": 16, "num_attention_heads": 1, "num_conv_pos_embeddings": 4, "conv_dim": [4] * 7}
    return Wav2Vec2Model(Wav2Vec2Config(num_hidden_layers=0, **sizes))


@pytest.fixture(scope="module")
def trained(small_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("backbone")
    small_teacher().save_pretrained(folder / "teacher")
    parts = {0: "train", 1: "train", 2: "fold1", 3: "fold1", 4: "validation", 6: "validation", 8: "test"}
    rows = [
        f"{small_data}/readers/audio/readers-{speaker}-{sentence}.flac,s{speaker},{int(speaker == 3)}"
        for speaker in parts
        for sentence in range(4)
    ]
    (folder / "manifest.csv").write_text("\n".join(["path,speaker,matched", *rows]))
    (folder / "split.csv").write_text("group,part\n" + "".join(f"s{n},{part}\n" for n, part in parts.items()))
    schedule = {"steps": 30, "learning_rate": 0.01, "batch_segments": 4}
    recipe = BackboneRecipe(
        id="tiny",
        split=folder / "split.csv",
        corpora=[{"name": "readers", "manifest": folder / "manifest.csv", "copies": 2}],
        teacher={"name": str(folder / "teacher")},
        extractor={"stem": 8, "blocks": [16], "strides": [2], "expansions": [2], "pooling": "mean"},
        distillation=schedule,
        speaker_model=schedule | {"id": "voice", "dimensions": 8},
    )
    train_backbone(recipe, folder, folder / "checkpoints", lambda *_: None)
    return folder


def test_it_hears_nobody_who_is_scored(trained):
    assert read_backbone_card(trained / "tiny").speakers == ["s0", "s1", "s2"]
    assert load_backbone(trained / "tiny")(torch.randn(2, 40, 1, 19)).isfinite().all()


def test_the_speaker_model_is_as_its_card_says(trained):
    for folder in (trained / "voice", BUNDLED / "voice-1"):
        card, graph = json.loads((folder / "voice.json").read_text()), (folder / "voice.onnx").read_bytes()
        (embedding,) = Graph(graph, "it").run(["embedding"], samples=np.zeros((3, 3200), np.float32))
        assert embedding.shape == (3, card["dimensions"])
        assert np.isfinite(embedding).all()
        assert hashlib.sha256(graph).hexdigest() == card["hash"]
        assert len(graph) <= 500_000


def test_changed_weights_are_refused(tmp_path):
    shutil.copytree(find_backbone(NEWEST), tmp_path / "copy")
    with (tmp_path / "copy/weights.safetensors").open("ab") as file:
        file.write(b"0")
    with pytest.raises(PrivsdkError, match="do not match the hash"):
        load_backbone(tmp_path / "copy")


@pytest.mark.parametrize(("size", "pitch"), [(1, 1.5), (1.2, 1), (1, 0.8)])
def test_pitch_changes_apart_from_the_formants(size, pitch, rng):
    pulses = (np.arange(32_000) % 160 == 0) + 1e-3 * rng.normal(size=32_000)
    changed = change_voice(signal.lfilter(*signal.iirpeak(2000, 4, 16_000), pulses), size, pitch)
    power = np.abs(np.fft.rfft(changed)) ** 4
    harmonics, _ = signal.find_peaks(power, height=power.max() / 100, distance=50)
    assert np.median(np.diff(harmonics)) * 16_000 / len(changed) == pytest.approx(
        100 * size * pitch, rel=0.02
    )
    formant = np.average(np.fft.rfftfreq(len(changed), 1 / 16_000), weights=power)
    assert formant == pytest.approx(2000 * size, rel=0.1)


@pytest.mark.parametrize("name", ["backbone-1", "backbone-2", "backbone-3"])
def test_every_released_backbone_loads(name):
    extractor = load_backbone(find_backbone(Path(name)))
    front_end = FRONT_ENDS[extractor.architecture.front_end]()
    assert extractor(front_end(torch.randn(2, 3200))).shape == (2, 896)
