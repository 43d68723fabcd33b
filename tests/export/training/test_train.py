"""`privsdk train` from end to end, on synthetic speech."""

import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch
from scipy.stats import spearmanr

from privsdk import Extractor
from privsdk._commands.main import main
from privsdk._core.errors import PrivsdkError
from privsdk._core.model import load_model
from privsdk._tables import read_manifest
from privsdk_export.data.split import FOLDS, read_split
from privsdk_export.data.training_speakers import read_training_speakers
from privsdk_export.nets.harmonicity import Harmonicity
from privsdk_export.settings.recipe import (
    Architecture,
    Health,
    Pretraining,
    Pruning,
    Rating,
    Sealing,
    read_recipe,
)
from privsdk_export.settings.sealing import ThroughLevels
from privsdk_export.training.backbone.folder import load_backbone, load_speech_check
from privsdk_export.training.pipeline import train


def ignore(*_):
    pass


@pytest.fixture(scope="module")
def small(recipes, small_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    command = ["train", recipes / "small.toml", "--data", small_data, "-o", folder]
    result = subprocess.run([sys.executable, "-m", "privsdk", *command], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "final, pruning" in result.stderr
    assert "speaker EER" in result.stdout
    return folder


@pytest.fixture(scope="module")
def brief(recipes, small_data):
    """A recipe that goes through every stage and learns next to nothing."""
    return read_recipe(recipes / "small.toml", small_data).model_copy(
        update={
            "extractor": Architecture(
                front_end="harmonicity", stem=16, blocks=[16], strides=[1], expansions=[2]
            ),
            "pretraining": Pretraining(max_epochs=3, steps_per_epoch=2, batch_windows=16),
            "pruning": Pruning(nodes_per_round=140, adaptation_steps=2, integration_steps=2),
        }
    )


@pytest.fixture(scope="module")
def sealed(brief, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sealed")
    settings = Sealing(rank=2, levels=3, erase=["sex", "words"])
    train(brief.model_copy(update={"sealing": settings}), folder, None, ignore)
    return folder


@pytest.fixture(scope="module")
def rated(brief, tmp_path_factory):
    """The method of the default model, without transcripts."""
    clinic, readers = brief.corpora
    rating = Rating(column="breath", lowest=0, highest=100, positive_from=25, power=0.5, ordinary=6)
    changes = {
        "corpora": [clinic, readers.model_copy(update={"tasks": ["ordinary", "speaker"], "weight": 0.2})],
        "health": Health(condition="breathiness", rating=rating),
        "pretraining": brief.pretraining.model_copy(update={"windows_per_label": 4, "anneal": True}),
        "pruning": brief.pruning.model_copy(update={"words_weight": 0}),
        "sealing": Sealing(through_levels=ThroughLevels(steps=150, learning_rate=0.02, ratings=(5, 80))),
        "min_snr_db": 15,
    }
    train(brief.model_copy(update=changes), folder := tmp_path_factory.mktemp("rated"), None, ignore)
    return folder


def test_a_model_of_ratings_estimates_new_speakers_on_their_scale(rated, small_data):
    extractor, patients = Extractor(rated), held_out_patients(rated, small_data)
    results = [extractor.assess(extractor.extract(one.path)) for one in patients]
    ratings, estimates = [one.ratings[0] for one in patients], [one.estimate for one in results]
    assert spearmanr(ratings, [one.score for one in results])[0] > 0.7
    assert np.abs(np.subtract(ratings, estimates)).mean() < min(10, 3 * results[0].usual_error)
    assert results[0].scale == "breath, from 0 to 100"
    assert load_model(rated).card.sealing.directions == ["breath"]


def test_a_kept_backbone_is_the_models_own_extractor_and_speech_check(brief, tmp_path):
    card, _ = train(
        brief.model_copy(update={"keep_backbone": "kept", "speech_kept": 0.9}), tmp_path, None, ignore
    )
    samples = np.random.default_rng(0).normal(0, 0.1, 3200).astype(np.float32)
    kept = load_backbone(tmp_path / "kept")(Harmonicity()(torch.from_numpy(samples)[None])).detach()
    np.testing.assert_allclose(
        kept, Extractor(tmp_path, vad="off").extract(samples, 16_000).vectors, atol=1e-4
    )
    assert float(load_speech_check(tmp_path / "kept").threshold) == card.detector.learned_threshold


def test_a_model_at_chance_says_so_and_flags_nobody(recipes, small_data, tmp_path, capsys):
    shutil.copytree(small_data, tmp_path / "data")
    manifest = tmp_path / "data/clinic/manifest.csv"
    header, *rows = (line.split(",") for line in manifest.read_text().splitlines())
    for number, row in enumerate(rows):
        row[3] = ("healthy", "pathological")[number // 4 % 2] if number else "NA"
    manifest.write_text("\n".join(map(",".join, [header, *rows])))
    quick = "[pretraining]\nmax_epochs = 1\nsteps_per_epoch = 2\n[pruning]\nshare = 0\n"
    (tmp_path / "recipe.toml").write_text(f"extends = '{recipes / 'small.toml'}'\n{quick}")
    with pytest.raises(SystemExit, match="0"):
        main(
            [
                "train",
                str(tmp_path / "recipe.toml"),
                "--data",
                str(tmp_path / "data"),
                "-o",
                str(tmp_path / "m"),
            ]
        )
    assert "not shown to be better than chance" in capsys.readouterr().out.splitlines()[-1]
    assert "not shown to be better than chance" in load_model(tmp_path / "m").card.method
    extractor = Extractor(tmp_path / "m")
    result = extractor.assess(extractor.extract(manifest.parent / rows[2][0]))
    assert (result.flagged, result.reason) == (None, "the model was not shown to be better than chance")


def held_out_patients(folder, small_data):
    split = read_split(folder / "split.csv")
    patients = read_manifest(small_data / "clinic/manifest.csv", rated=["breath"])
    return [one for one in patients if split[one.speaker] == "test"]


def test_all_three_heads_learn_before_pruning(small):
    figures = load_model(small).card.training.figures["pretrained"]["test"]
    assert figures["health_auc"] > 0.9
    assert figures["speaker_eer"] < 0.25
    assert figures["token_error_rate"] < 0.5 * figures["token_error_rate_shuffled"]


def test_three_tenths_of_the_nodes_are_really_gone(small, small_data):
    figures = load_model(small).card.training.figures
    before, after = figures["pretrained"], figures["pruned"]
    assert sum(after["widths"]) == pytest.approx(0.7 * sum(before["widths"]), abs=1)
    assert after["parameters"] < 0.8 * before["parameters"]
    assert (small / "extractor.onnx").stat().st_size < 4 * before["parameters"]
    vectors = Extractor(small).extract(held_out_patients(small, small_data)[0].path).vectors
    assert vectors.shape[1] == 896
    assert vectors.any(axis=0).sum() == after["widths"][-1] < 896


@pytest.mark.parametrize("model", ["small", "sealed"])
def test_the_runtime_tells_new_patients_from_controls(model, small_data, request):
    folder = request.getfixturevalue(model)
    extractor, scores = Extractor(folder), {"healthy": [], "pathological": []}
    for recording in held_out_patients(folder, small_data):
        scores[recording.label].append(load_model(folder).score(extractor.extract(recording.path).vectors))
    assert np.greater.outer(scores["pathological"], scores["healthy"]).mean() > 0.85


@pytest.mark.parametrize("model", ["small", "sealed"])
def test_the_folder_holds_portable_files_and_nothing_else(model, request):
    folder = request.getfixturevalue(model)
    assert {path.name for path in folder.iterdir()} == {
        "extractor.onnx",
        "head.onnx",
        "model.json",
        "split.csv",
        "training-speakers.json",
    }
    for name in ("extractor.onnx", "head.onnx"):
        assert onnx.load(folder / name).ir_version <= 9
        assert b"privsdk_export" not in (folder / name).read_bytes()


@pytest.mark.parametrize("model", ["small", "sealed"])
def test_what_goes_to_phones_names_nobody(model, request):
    folder = request.getfixturevalue(model)
    card, split = load_model(folder).card, read_split(folder / "split.csv")
    shipped = b"".join((folder / name).read_bytes() for name in ("model.json", "extractor.onnx", "head.onnx"))
    assert [speaker for speaker in split if speaker.encode() in shipped] == []
    trained_on = {speaker for speaker, part in split.items() if part == "train"}
    assert read_training_speakers(card, folder) == trained_on
    assert card.training.speaker_count == len(trained_on) > 0


def test_a_sealed_models_vectors_are_its_quantised_code_on_an_orthonormal_basis(sealed, small_data):
    extractor, sealing = Extractor(sealed, vad="off"), load_model(sealed).card.sealing
    vectors = np.concatenate(
        [extractor.extract(one.path).vectors for one in held_out_patients(sealed, small_data)]
    )
    basis = np.array(sealing.basis)
    np.testing.assert_allclose(basis @ basis.T, np.eye(2), atol=1e-6)
    steps = np.round(vectors @ basis.T / sealing.step)
    assert set(steps.ravel()) == {-1, 0, 1}
    np.testing.assert_allclose(steps * sealing.step @ basis, vectors, atol=1e-7)


def test_a_sealed_models_card_has_its_own_auc(sealed):
    assert load_model(sealed).card.training.figures["sealed"]["test"]["health_auc"] > 0.8


def test_a_recipe_prunes_the_backbone_and_inherits_its_speakers(recipes, small_data, brief, tmp_path):
    text = (
        (recipes / "small.toml")
        .read_text()
        .replace("[health]", 'backbone = "backbone-1"\n[health]\nlinear_penalty = 1')
    )
    (tmp_path / "recipe.toml").write_text(text)
    quick = {
        "pretraining": brief.pretraining,
        "pruning": brief.pruning.model_copy(update={"nodes_per_round": 900}),
    }
    card, _ = train(
        read_recipe(tmp_path / "recipe.toml", small_data).model_copy(update=quick), tmp_path, None, ignore
    )
    assert card.training.figures["with its linear head"]["test"]["health_auc"] > 0.9
    assert any(speaker.startswith("svd-") for speaker in read_training_speakers(card, tmp_path))


def test_a_sealed_model_drops_noise_that_the_detector_alone_keeps(sealed, small):
    seconds = np.arange(160_000) / 16_000
    bursts = 0.1 * np.random.default_rng(0).normal(size=len(seconds)) * np.exp(-8 * (seconds % 0.45))
    kept = [len(Extractor(model).extract(bursts, sample_rate=16_000).vectors) for model in (small, sealed)]
    assert kept[0] > 20
    assert kept[1] < 0.1 * kept[0]


@pytest.fixture(scope="module")
def unbroken(brief, tmp_path_factory):
    return train(brief, tmp_path_factory.mktemp("unbroken"), None, ignore)[0]


@pytest.mark.parametrize("stage", ["final, pretraining", "final, pruning"])
def test_an_interrupted_run_resumes_to_the_same_model(brief, unbroken, tmp_path, stage):
    def interrupt(name, *_):
        if name == stage:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(brief, tmp_path, None, interrupt)
    assert not (tmp_path / "model.json").exists()
    reports = []
    assert train(brief, tmp_path, None, lambda *report: reports.append(report))[0] == unbroken
    assert reports[0][0] == stage
    assert reports[0][1] > 1


def test_shared_checkpoints_serve_only_the_stages_that_did_not_change(brief, unbroken, tmp_path):
    train(brief, tmp_path / "first", tmp_path / "kept", ignore)
    stages = set()
    lighter = brief.model_copy(update={"pruning": brief.pruning.model_copy(update={"share": 0.1})})
    card, _ = train(lighter, tmp_path / "second", tmp_path / "kept", lambda name, *_: stages.add(name))
    assert stages == {"final, pruning"}
    assert card.hash != unbroken.hash


def test_each_fold_model_trained_on_all_patients_but_its_own(brief, tmp_path):
    train(brief.model_copy(update={"fold_seeds": [3]}), tmp_path, None, ignore)
    split = read_split(tmp_path / "split.csv")
    for fold in FOLDS:
        model = load_model(tmp_path / "folds" / f"seed3-{fold}")
        speakers = read_training_speakers(model.card, model.folder)
        assert {split[speaker] for speaker in speakers} == {"train", *FOLDS} - {fold}


def test_the_waveform_front_end_trains_prunes_and_exports(brief, small_data, tmp_path):
    narrow = Architecture(front_end="waveform", stem=4, blocks=[4] * 5, strides=[2] * 5, expansions=[1] * 5)
    pruning = brief.pruning.model_copy(update={"criterion": "random"})
    card, _ = train(
        brief.model_copy(update={"extractor": narrow, "pruning": pruning}), tmp_path, None, ignore
    )
    assert "random choice" in card.method
    vectors = Extractor(tmp_path).extract(held_out_patients(tmp_path, small_data)[0].path).vectors
    assert 600 < vectors.any(axis=0).sum() < 660


def test_a_model_that_needs_noise_suppression_is_not_exported(brief, tmp_path):
    corpora = [corpus.model_copy(update={"suppress_noise": True}) for corpus in brief.corpora]
    with pytest.raises(PrivsdkError, match="cannot be exported"):
        train(brief.model_copy(update={"corpora": corpora}), tmp_path, None, ignore)


def test_a_finished_model_is_never_overwritten(brief, small):
    with pytest.raises(PrivsdkError, match="already holds a model"):
        train(brief, small, None, ignore)


def test_a_damaged_recording_is_named(recipes, small_data, tmp_path):
    shutil.copytree(small_data, tmp_path / "data")
    (tmp_path / "data/clinic/audio/clinic-0-0.flac").write_text("not audio")
    with pytest.raises(PrivsdkError, match=r"clinic-0-0\.flac"):
        train(read_recipe(recipes / "small.toml", tmp_path / "data"), tmp_path / "model", None, ignore)
