"""The lab end to end, on random encoders. One file, so that transformers is imported once."""

import json
import runpy
import shutil
import subprocess
import sys
import tracemalloc
from itertools import permutations
from pathlib import Path

import jiwer
import numpy as np
import pytest
import soundfile
import torch

from privsdk import PrivsdkError
from privsdk._commands.main import main
from privsdk_export.dacs import graphs, nets, pipeline
from privsdk_export.dacs.card import open_graph
from privsdk_export.dacs.dataset import read_dataset
from privsdk_export.dacs.device import Device
from privsdk_export.dacs.encoder import Encoder
from privsdk_export.dacs.recipe import Encoder as EncoderSettings
from privsdk_export.dacs.recipe import Protection, read_recipe
from privsdk_export.dacs.results import Results
from privsdk_export.dacs.server import Server
from privsdk_export.dacs.stages import Trainer

FIXTURES = Path(__file__).parent / "fixtures" / "version-1"
HELLO = Path(__file__).parents[3] / "examples" / "hello.wav"
WITHOUT_THE_LAB = """
import sys
lab = "torch transformers onnx sklearn scipy jiwer safetensors soundfile charset_normalizer jinja2"
for name in lab.split():
    sys.modules[name] = None
from privsdk._commands.main import main
main()
"""


def quiet(*_):
    pass


def privsdk(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


@pytest.fixture(scope="module")
def lab(recipes, tiny_encoder, tmp_path_factory):
    """The paper's recipe for ADReSS, shrunk: imported, compared and exported."""
    folder = tmp_path_factory.mktemp("adress")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(recipes)
        maker = runpy.run_path(str(recipes / "make_small_talkbank.py"))
    maker["write_adress"](folder, 12, np.random.default_rng(0))
    shutil.copytree(tiny_encoder, folder / "tiny-encoder")
    for part in ("train", "test"):
        assert privsdk("import", "adress", folder / part, "-o", folder / f"adress-{part}.csv") == 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("privsdk_export.evaluation.attackers.kernels._TREES", 2)
        for command in ("compare", "train"):
            options = ("--data", folder, "--cache", folder / "cache", "-o", folder / command)
            assert privsdk("dacs", command, recipes / "dacs" / "small.toml", *options) == 0
    return folder


@pytest.fixture(scope="module")
def trainer(lab, recipes):
    recipe = read_recipe(recipes / "dacs" / "small.toml", lab)
    return Trainer(recipe, Encoder(recipe.encoder), read_dataset(recipe, "test")[0], lab / "cache", quiet)


def test_the_comparison_has_every_row_of_the_paper(lab):
    results = Results.model_validate_json((lab / "compare/results.json").read_text())
    rows = {row.title: row for row in results.rows}
    assert len(rows) == 1 + 7 + 8 + 2
    assert (results.patients, results.controls) == (2, 2)
    errors = rows["unprotected"].word_errors["adress-test"]
    assert errors.rate.value > 0.5
    assert set(errors.by_group) == {"healthy", "pathological"}
    shares = [row.nodes_on for row in results.rows if row.name == "dacs"]
    assert shares == sorted(set(shares), reverse=True)
    assert rows["align-then-mask"].nodes_on == 0.5
    assert len({row.nodes_on for row in results.rows if row.name.startswith("dacs") and not row.p}) == 4
    assert "mask_auc" in rows["dacs"].figures
    assert "The sweep of P" in (lab / "compare/report.html").read_text()


def test_the_card_names_no_speaker_and_no_path(lab):
    text = (lab / "train/dacs.json").read_text()
    speakers = json.loads((lab / "train/training-speakers.json").read_text())["speakers"]
    assert len(speakers) == json.loads(text)["training"]["speaker_count"] > 0
    assert "adress-S" not in text
    assert max(speakers) <= "adress-S008"
    assert str(lab) not in text
    assert all(str(lab.parent).encode() not in path.read_bytes() for path in (lab / "train").glob("*.onnx"))


def test_a_second_run_trains_nothing(trainer, lab):
    steps = []
    again = Trainer(
        trainer.recipe, trainer.encoder, trainer.utterances, lab / "cache", lambda *a: steps.append(a)
    )
    for name, settings in trainer.recipe.protections.items():
        again.protect(name, settings)
    assert steps == []


@pytest.mark.parametrize("p", [-40, 0, 60])
def test_the_device_sends_what_the_lab_measured(trainer, lab, p):
    protected = trainer.protect("dacs", trainer.recipe.protections["dacs"])
    utterance = trainer.utterances[-1]
    measured = protected.shield(protected.recogniser.embeddings(utterance), torch.tensor(p))
    (sent,) = Device(lab / "train", p=p).encode([utterance.recording.read()])
    assert np.isclose(sent, measured.numpy(), atol=1e-3).mean() > 0.995


def test_encode_and_transcribe_run_without_the_labs_packages(trainer, lab, tmp_path):
    recording = trainer.utterances[0].recording
    soundfile.write(tmp_path / "turn.flac", recording.read(), 16_000)

    def run(*arguments):
        command = [sys.executable, "-c", WITHOUT_THE_LAB, "dacs", *arguments, "--model", lab / "train"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    assert run("encode", "turn.flac", "--p", "-100").startswith("turn.dacs.npz: ")
    plain = trainer.unprotected
    expected = trainer.vocabulary.transcribe(plain.decoder(plain.embeddings(trainer.utterances[0])))
    assert len(expected) > 10
    assert jiwer.cer(expected.upper(), run("transcribe", "turn.dacs.npz").strip()) < 0.1
    with np.load(tmp_path / "turn.dacs.npz") as stored:
        assert (stored["embeddings"].dtype, stored["embeddings"].shape[1]) == (np.float16, 32)
        assert json.loads(stored["meta"].item())["p"] == -100


def test_a_model_that_sends_text_alone_sends_the_same_words(lab, recipes, tmp_path):
    (tmp_path / "text.toml").write_text(f"""
        extends = '{recipes / "dacs" / "small.toml"}'
        protections.dacs = {{ sweep = [], release = "text" }}
    """)
    options = ("--data", lab, "--cache", lab / "cache", "-o", tmp_path / "text")
    assert privsdk("dacs", "train", tmp_path / "text.toml", *options) == 0
    texts = []
    for model in (lab / "train", tmp_path / "text"):
        frames, _, _ = Device(model).encode_file(HELLO, tmp_path / "sent.npz", force=True)
        texts.append(Server(model).transcribe(tmp_path / "sent.npz"))
    assert texts[0] == texts[1] != ""
    assert frames - 2 * len(texts[1]) in (1, 3)


def test_the_matching_gate_is_exported_with_its_means(trainer, tmp_path):
    shield, utterance = trainer.protect("m", Protection(method="matching")).shield, trainer.utterances[-1]
    graphs.write_graphs(trainer.encoder, shield, utterance.recording.read(), tmp_path)
    frames = trainer.unprotected.embeddings(utterance)
    inputs = {"embeddings": frames.numpy(), "p": np.array(100), "noise": np.zeros(frames.shape, np.float32)}
    (sent,) = open_graph(tmp_path / "gate.onnx").run(["protected"], **inputs)
    np.testing.assert_array_equal(sent, shield.gate.token_means[shield.decoder(frames).argmax(dim=1)])


def test_inference_is_deterministic_unless_sampling_is_asked_for(lab):
    samples = np.random.default_rng(0).normal(size=32_000).astype(np.float32)
    for sample in (False, True):
        device = Device(lab / "train", sample=sample)
        assert np.array_equal(*device.encode([samples]), *device.encode([samples])) != sample


def test_memory_does_not_grow_with_the_recording(lab, tmp_path):
    device, server, peaks = Device(lab / "train"), Server(lab / "train"), []
    for minutes in (2, 12):
        noise = np.random.default_rng(0).integers(-999, 999, minutes * 60 * 16_000, np.int16)
        soundfile.write(tmp_path / "long.wav", noise, 16_000)
        tracemalloc.start()
        frames, _, _ = device.encode_file(tmp_path / "long.wav", tmp_path / "long.npz", force=True)
        server.transcribe(tmp_path / "long.npz")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert frames == pytest.approx(len(noise) / device.card.hop_samples, abs=2)
    # The longer recording has 46 MB of samples and 2.3 MB of embeddings.
    assert peaks[1] < peaks[0] + 1_500_000


def test_bad_input_gets_one_line_and_loses_nothing(lab, tmp_path, capsys, monkeypatch):
    def refusal(*arguments, model=lab / "train"):
        capsys.readouterr()
        assert privsdk("dacs", *arguments, *(("--model", model) if model else ())) == 1
        (line,) = capsys.readouterr().err.splitlines()
        return line

    monkeypatch.chdir(tmp_path)
    assert "was encoded by dacs-fixture" in refusal("transcribe", FIXTURES / "hello.dacs.npz")
    assert "holds no dacs.json" in refusal("encode", HELLO, model="nowhere")
    Path("text.wav").write_text("words")
    assert "holds no audio" in refusal("encode", "text.wav", HELLO)
    whole = Path("hello.dacs.npz").read_bytes()
    for damaged in (whole[:-30], whole[:700] + bytes(50) + whole[750:], b""):
        Path("damaged.npz").write_bytes(damaged)
        assert "is damaged" in refusal("transcribe", "damaged.npz")
    assert privsdk("extract", HELLO) == 0
    assert "holds no DACS embeddings" in refusal("transcribe", "hello.npz")
    assert "holds something else" in refusal("encode", HELLO, "-o", "hello.npz")
    with np.load("hello.dacs.npz") as stored:
        np.savez("narrow.npz", meta=stored["meta"], embeddings=stored["embeddings"][:, :8])
        np.savez("newer.npz", meta=stored["meta"].item().replace('version":1', 'version":2'))
    assert "is damaged" in refusal("transcribe", "narrow.npz")
    assert "upgrade privsdk" in refusal("transcribe", "newer.npz")
    shutil.copytree(lab / "train", "changed")
    shutil.copy("changed/encoder-int8.onnx", "changed/encoder.onnx")
    assert "does not match the hash" in refusal("encode", HELLO, model="changed")

    small = Path(__file__).parents[3] / "export/recipes/dacs/small.toml"
    assert "already holds a model" in refusal("train", small, "--data", lab, "-o", "changed", model=None)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    Path("absent.toml").write_text(f"extends = '{small}'\nencoder.model = 'nobody/nothing'")
    line = refusal("train", "absent.toml", "--data", lab, "-o", "new", model=None)
    assert "nobody/nothing: cannot be fetched" in line


def test_a_recording_too_short_to_hear_gives_no_frames_and_no_text(lab, tmp_path):
    soundfile.write(tmp_path / "short.wav", np.zeros(100), 16_000)
    frames, _, warnings = Device(lab / "train").encode_file(tmp_path / "short.wav", tmp_path / "short.npz")
    assert (frames, len(warnings), Server(lab / "train").transcribe(tmp_path / "short.npz")) == (0, 1, "")


def test_files_of_version_1_still_open(tmp_path):
    server = Server(FIXTURES)
    Device(FIXTURES, int8=True).encode_file(HELLO, tmp_path / "new.npz")
    assert (
        server.transcribe(FIXTURES / "hello.dacs.npz") == (FIXTURES / "hello.txt").read_text().strip() != ""
    )
    assert server.transcribe(tmp_path / "new.npz")
    assert Results.model_validate_json((FIXTURES / "results.json").read_text()).rows[1].figures


@pytest.mark.parametrize(
    ("family", "changes", "cut", "release"),
    [
        ("hubert", {"do_stable_layer_norm": True, "feat_extract_norm": "layer"}, True, "tokens"),
        ("data2vec-audio", {}, True, "tokens"),
        ("wavlm", {}, False, "embeddings"),
        ("wav2vec2-bert", {}, False, "embeddings"),
    ],
)
def test_other_families_split_and_export(write_encoder, tmp_path, family, changes, cut, release):
    write_encoder(tmp_path, family, **changes)
    encoder = Encoder(EncoderSettings(model=str(tmp_path), fine_tuned_layers=1))
    samples = np.random.default_rng(0).normal(0, 0.1, 20_000).astype(np.float32)
    lower, embeddings = encoder.both_halves(samples)
    assert encoder.cut == cut
    torch.testing.assert_close(encoder.upper(lower), embeddings)
    decoder = encoder.pretrained_decoder
    shield = nets.Shield(Protection(method="none", release=release), decoder, None)
    assert graphs.write_graphs(encoder, shield, samples, tmp_path) == (
        320 if family == "wav2vec2-bert" else 640
    )
    (sent,) = open_graph(tmp_path / "gate.onnx").run(["protected"], embeddings=embeddings.detach().numpy())
    (scores,) = open_graph(tmp_path / "decoder.onnx").run(["scores"], protected=sent)
    assert scores.argmax(axis=1).tolist() == decoder(embeddings).argmax(dim=1).tolist()


def test_fewer_bits_make_a_smaller_encoder_that_computes_nearly_the_same(write_encoder, tmp_path):
    write_encoder(tmp_path, "wav2vec2", hidden_size=128, intermediate_size=256)
    samples = np.random.default_rng(0).normal(0, 0.1, 20_000).astype(np.float32)
    sizes = []
    for bits in (8, 4):
        encoder = Encoder(EncoderSettings(model=str(tmp_path), weight_bits=bits))
        shield = nets.Shield(Protection(method="none"), encoder.pretrained_decoder, None)
        graphs.write_graphs(encoder, shield, samples, tmp_path)
        files = tmp_path / "encoder.onnx", tmp_path / "encoder-int8.onnx"
        exact, small = (open_graph(file).run(["embeddings"], samples=samples)[0] for file in files)
        assert 0 < np.linalg.norm(small - exact) / np.linalg.norm(exact) < {8: 0.03, 4: 0.15}[bits]
        sizes.append(files[1].stat().st_size)
    assert sizes[1] < sizes[0] < files[0].stat().st_size / 2


def compare_invented(encoder, folder, texts, settings):
    """The first 20 nodes of the cached embeddings spell the words. Even speakers are patients."""
    rows = ["path,speaker,text,label,site"]
    for number, text in enumerate(texts):
        (folder / f"{number}.wav").write_text(str(number))
        rows.append(f"{number}.wav,s{number},{text},{('pathological', 'healthy')[number % 2]},{number % 3}")
    (folder / "m.csv").write_text("\n".join(rows))
    (folder / "recipe.toml").write_text(f"""
        id = "invented"
        corpora = [{{ name = "c", manifest = "m.csv", tasks = ["words", "condition"] }}]
        encoder.model = '{encoder}'
        recognition = {{ steps = 60, learning_rate = 0.05, batch_frames = 100 }}
        classifier = {{ width = 16, steps = 40, learning_rate = 0.003 }}
        gate = {{ width = 16, steps = 50, learning_rate = 0.005, batch_frames = 200 }}
        {settings}
    """)
    recipe = read_recipe(folder / "recipe.toml")
    _, stage = Encoder(recipe.encoder).embed([], folder / "cache", quiet)
    for utterance in read_dataset(recipe, "test")[0]:
        tokens = torch.tensor(["....|AEIOU".index(char) for char in utterance.text.replace(" ", "|")])
        frames = 0.1 * torch.randn(2 * len(tokens), 32)
        frames[:, :20] += torch.eye(10)[tokens.repeat_interleave(2)].repeat(1, 2)
        stage.put(utterance.key, frames)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("privsdk_export.evaluation.attackers.kernels._TREES", 5)
        return recipe, pipeline.compare(recipe, folder / "out", folder / "cache", "test").rows


def test_attackers_find_a_condition_in_misheard_words(tiny_encoder, tmp_path):
    """Each patient has a word of their own, made of the same letters as everyone's."""
    words = ["".join(letters) for letters in permutations("AEIOU")]
    texts = [f"AE {words[0 if number % 2 else number + 1]}" for number in range(80)]
    settings = 'protections.dacs = { method = "matching", p = 100 }'
    masked = compare_invented(tiny_encoder, tmp_path, texts, settings)[1][1]
    assert masked.nodes_on == 0
    assert masked.attackers["linear on rare words, from all speakers"] == 1
    assert masked.figures["auc"].value == masked.figures["site_auc"].value == 1


def test_the_variant_hides_a_planted_condition_and_the_published_gate_does_not(tiny_encoder, tmp_path):
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(list("AEIOU"), 4)) for _ in range(240)]
    settings = """
        condition.planted = { nodes = 4, shift = 0.5 }
        protections.dacs = {}
        protections.matching = { method = "matching", masked_share = 0.125 }
        protections.fixed = { method = "align", masked_share = 0.25, recall_loss = false }
    """
    recipe, rows = compare_invented(tiny_encoder, tmp_path, texts, settings)
    control, dacs, matching, fixed = (row.figures["auc"].value for row in rows[:4])
    assert control > 0.97
    assert max(matching, fixed) < 0.8 < dacs
    assert rows[2].word_errors["c"].increase.value == 0
    assert all(row.word_errors["c"].rate.value < 0.05 for row in (rows[0], rows[2], rows[3]))
    with pytest.raises(PrivsdkError, match="planted condition"):
        pipeline.train(recipe, tmp_path / "model", None, "test")
