"""Plans, splits and models that the audit must read, or refuse in one line."""

import json
import shutil

import pytest

from privsdk_export.data.training_speakers import write_training_speakers
from privsdk_export.evaluation.plan import read_plan

from .world import read_rows, write_plan, write_rows


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('splitt = "x"', "splitt is not a setting"),
        ("split = ", "is not TOML"),
        ("thresholds = {speaker_err_1 = 0.4}", "did you mean speaker_eer_1"),
        ("thresholds = {digits = 20}", "as a fraction"),
        ("corpora.x = {manifest = 'x.csv', roles = ['speaker']}", "corpora.x.roles.0"),
        ("corpora.x = {manifest = 'x.csv', roles = ['clinical']}", "several corpora"),
        ("corpora.x = {manifest = 'x.csv', roles = ['noise']}", "--data"),
        ("corpora.x = {manifest = 'crowd/manifest.csv', roles = ['digits']}", "text"),
        (
            "corpora.x = {manifest = 'vowels/manifest.csv', roles = ['second_clinical'], healthy_label='n'}",
            "healthy_label",
        ),
    ],
)
def test_a_bad_plan_gets_one_line(audit, plan, leaky, tmp_path, capfd, text, words):
    bad = write_plan(tmp_path / "bad.toml", ["clinic"], head=text + "\n")
    assert audit(leaky, "--plan", bad, "--data", plan.parent).status == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert words in line


def test_a_plan_saved_on_windows_is_read(plan, tmp_path):
    (tmp_path / "plan.toml").write_text(plan.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_plan(tmp_path / "plan.toml").corpora == read_plan(plan).corpora


@pytest.mark.parametrize(("speaker", "part"), [("p0", "test"), ("p200", "fold2"), ("p200", "train")])
def test_a_split_that_scores_a_training_speaker_is_refused(
    audit, plan, leaky, tmp_path, capfd, speaker, part
):
    rows = read_rows(plan.with_name("split.csv"))
    write_rows(
        tmp_path / "split.csv", [row | {"part": part} if row["group"] == speaker else row for row in rows]
    )
    assert audit(leaky, "--plan", shutil.copy(plan, tmp_path), "--data", plan.parent).status == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert repr(speaker) in line


def test_a_card_that_names_nobody_is_audited_only_with_the_labs_file(audit, leaky, tmp_path, capfd):
    copy = shutil.copytree(leaky, tmp_path / "copy")
    card = json.loads((copy / "model.json").read_text())
    card["training"] |= {"speakers": [], "speaker_count": 1}
    (copy / "model.json").write_text(json.dumps(card))
    for speaker, cause in (
        (None, "training-speakers.json"),
        ("p17", "trained on 'p17'"),
        ("P17", "letter case"),
    ):
        if speaker:
            write_training_speakers([speaker], card["hash"], copy)
        assert audit(copy).status == 1
        assert cause in capfd.readouterr().err


def test_incomplete_fold_models_are_refused(audit, leaky, tmp_path, capfd):
    shutil.copytree(leaky / "folds", tmp_path / "folds", ignore=shutil.ignore_patterns("*fold3"))
    assert audit(leaky, "--folds", tmp_path / "folds").status == 1
    assert "seed0-fold3 is missing" in capfd.readouterr().err
