"""`privsdk adapt` on synthetic vowels, of which the patients' are breathy."""

import csv
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from privsdk import Extractor, PrivsdkError
from privsdk._commands.main import main
from privsdk._core import load_model
from privsdk._tables import Recording
from privsdk_export.data.split import read_split
from privsdk_export.data.training_speakers import read_training_speakers
from privsdk_export.evaluation.budget import QUICK
from privsdk_export.evaluation.dataset import Data
from privsdk_export.evaluation.features import Features, refuse_trained_speakers
from privsdk_export.evaluation.plan import plan_for
from privsdk_export.evaluation.sources import ModelSource
from privsdk_export.settings.backbone_card import NEWEST, find_backbone, read_backbone_card
from privsdk_export.training import adaptation
from privsdk_export.training.balance import overlap_weights
from privsdk_export.training.own_recordings import with_labels, with_ratings

_KNOWN = 32


def ignore(*_):
    pass


@pytest.fixture(autouse=True, scope="module")
def without_augmented_copies():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(adaptation, "_MOST_COPIES", 0)
        yield


@pytest.fixture(scope="module")
def rows(small_data):
    with (small_data / "clinic/manifest.csv").open() as file:
        return [row | {"path": small_data / "clinic" / row["path"]} for row in csv.DictReader(file)]


def write(rows, folder):
    with (folder / "own.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return folder / "own.csv"


def adapt(rows, positive, folder):
    return adaptation.adapt(with_labels(write(rows, folder), positive), folder / "m", ignore, sealed=False)


@pytest.fixture(scope="module")
def adapted(rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapted")
    return adapt(rows[:_KNOWN], "Pathological", folder), folder / "m"


def auc_on_new_speakers(folder, rows):
    extractor = Extractor(folder)
    scores = [extractor.assess(extractor.extract(row["path"])).score for row in rows[_KNOWN:]]
    return roc_auc_score([row["label"] == "pathological" for row in rows[_KNOWN:]], scores)


def test_the_model_finds_the_condition_in_new_speakers(adapted, rows):
    result, folder = adapted
    assert result.agreements["model"].value > 0.9
    assert result.agreements["sex"].value == 0.5
    assert auc_on_new_speakers(folder, rows) > 0.9
    assert "gives no age" in result.card.method


def test_each_fold_model_left_its_speakers_out(adapted):
    split, model = read_split(adapted[1] / "split.csv"), load_model(adapted[1] / "folds/seed0-fold2")
    trained_on = read_training_speakers(model.card, model.folder)
    assert set(split) - trained_on == {speaker for speaker, part in split.items() if part == "fold2"} != set()


def test_a_recording_unlike_the_training_gets_no_flag(adapted, rows):
    extractor = Extractor(adapted[1])
    sentence = extractor.assess(extractor.extract(Path(__file__).parents[3] / "examples/hello.wav"))
    assert (sentence.flagged, sentence.reason) == (
        None,
        "unlike the recordings that the model was trained on",
    )
    alike = [extractor.assess(extractor.extract(row["path"])).flagged for row in rows[_KNOWN:]]
    assert alike.count(None) <= 3


def test_the_command_seals_unasked_and_warns_of_unmatched_groups(rows, tmp_path, capsys):
    aged = [row | {"age": 40 + at + 12 * (row["label"] != "healthy")} for at, row in enumerate(rows[:_KNOWN])]
    with pytest.raises(SystemExit, match="0"):
        main(
            [
                "adapt",
                str(write(aged, tmp_path)),
                "--positive",
                "pathological",
                "-o",
                str(tmp_path / "m"),
            ]
        )
    printed, card = capsys.readouterr(), load_model(tmp_path / "m").card
    assert all(f"{baseline} alone" in printed.out for baseline in ("duration", "age", "sex"))
    assert all("not matched for" in text and "age" in text for text in (printed.err, card.method))
    assert len(np.unique(Extractor(tmp_path / "m").extract(rows[0]["path"]).vectors, axis=0)) <= 4
    assert auc_on_new_speakers(tmp_path / "m", rows) > 0.85


def renamed(rows, names):
    return [row | {"speaker": name} for row, name in zip(rows[:_KNOWN], names, strict=False)]


def test_speakers_whose_ratings_taught_the_backbone_get_a_warning(rows, tmp_path):
    rated = read_backbone_card(find_backbone(NEWEST)).labelled_speakers
    assert "flatters the figure" in adapt(renamed(rows, rated), "pathological", tmp_path).warnings[-1]


def test_speakers_whom_the_backbone_heard_can_be_audited_out_of_fold_with_a_caveat(rows, tmp_path):
    card = read_backbone_card(find_backbone(NEWEST))
    result = adapt(
        renamed(rows, sorted({*card.speakers} - {*card.labelled_speakers})), "pathological", tmp_path
    )
    manifest = tmp_path / "own.csv"
    assert "backbone has heard" in result.warnings[-1]
    (source := ModelSource(tmp_path / "m")).add_folds()
    plan = plan_for(manifest, "healthy", detect_speech=True).model_copy(
        update={"split": tmp_path / "m" / "split.csv"}
    )
    refuse_trained_speakers(source, data := Data(plan, "test", QUICK, source.trained_on))
    assert "without their labels" in Features(source, data).provenance(data.clips)


def test_labels_that_mean_nothing_are_not_learned_by_heart(rows, tmp_path):
    arbitrary = [row | {"label": "ab"[at // 4 % 2]} for at, row in enumerate(rows[:_KNOWN])]
    result = adapt(arbitrary, "a", tmp_path)
    assert "no health signal is established" in result.card.method
    extractor = Extractor(tmp_path / "m")
    assert extractor.assess(extractor.extract(rows[0]["path"])).flagged is None


@pytest.mark.parametrize("label", ["NA", "Unknown", "n/a", ""])
def test_rows_without_a_label_are_not_controls(rows, tmp_path, label):
    own = with_labels(
        write([row | {"label": label} for row in rows[:4]] + rows[4:], tmp_path), "pathological"
    )
    assert (len(own.recordings), "4 with" in own.left_out) == (len(rows) - 4, True)
    only_patients = [row | {"label": label} if row["label"] == "healthy" else row for row in rows]
    with pytest.raises(PrivsdkError, match=r"and 0 others.*have no label: 30 with"):
        with_labels(write(only_patients, tmp_path), "pathological")


@pytest.mark.parametrize("flag", ["--seal", "--no-seal"])
def test_a_graded_column_gives_estimates_on_its_scale(rows, tmp_path, capsys, flag):
    typed = [row | {"breath": row["breath"].replace(".", ",") if at else "NA"} for at, row in enumerate(rows)]
    with pytest.raises(SystemExit, match="0"):
        main(
            [
                "adapt",
                str(write(typed[:_KNOWN], tmp_path)),
                "--target",
                "Breath",
                flag,
                "-o",
                str(tmp_path / "m"),
            ]
        )
    printed, extractor = capsys.readouterr().out, Extractor(tmp_path / "m")
    assert "they have no Breath: 1" in printed and "Rank correlation on 31 speakers" in printed
    assert (load_model(tmp_path / "m").card.sealing is None) == (flag == "--no-seal")
    pairs = [
        (float(row["breath"]), extractor.assess(extractor.extract(row["path"]))) for row in rows[_KNOWN:]
    ]
    assert spearmanr([(rating, result.score) for rating, result in pairs])[0] > 0.7
    assert np.mean([abs(result.estimate - rating) for rating, result in pairs if not result.reason]) < 12


@pytest.mark.parametrize(
    ("cell", "flag_from", "cause"),
    [("7", None, "fewer than two"), ("mild", None, "row 2: breath is 'mild'"), (None, 200, "--flag-from")],
)
def test_a_column_that_cannot_teach_is_refused(rows, tmp_path, cell, flag_from, cause):
    with pytest.raises(PrivsdkError, match=cause):
        with_ratings(
            write([row | {"breath": cell or row["breath"]} for row in rows], tmp_path), "breath", flag_from
        )


@pytest.mark.parametrize(
    ("count", "label", "cause"),
    [(20, "ill", "give one of: healthy, pathological"), (8, "pathological", "at least 5 of each")],
)
def test_a_manifest_that_cannot_teach_is_refused(rows, tmp_path, count, label, cause):
    with pytest.raises(PrivsdkError, match=cause):
        adapt(rows[:count], label, tmp_path)
    assert not (tmp_path / "m").exists()


def test_the_weights_balance_age_and_sex(rng):
    ages, women = rng.uniform(20, 80, 600), rng.random(600) < 0.5
    ill = rng.random(600) < (ages - 20) / 90 + 0.25 * women
    people = [
        Recording(path="a", speaker=str(at), age=age, sex="mf"[int(woman)])
        for at, (age, woman) in enumerate(zip(ages, women, strict=True))
    ]
    weights = overlap_weights(people, ill)
    for trait in (ages, women):
        assert roc_auc_score(ill, trait) > 0.57
        assert roc_auc_score(ill, trait, sample_weight=weights) == pytest.approx(0.5, abs=0.01)
