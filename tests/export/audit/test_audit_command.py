import json
import re
import shutil
from datetime import date
from pathlib import Path

import numpy as np
import pytest

from privsdk._core.model import load_model
from privsdk_export.evaluation.dataset import Data
from privsdk_export.evaluation.figures import FIGURES, QUESTIONS
from privsdk_export.evaluation.plan import read_plan
from privsdk_export.evaluation.result import Audit

from .world import MARKUP, ROLES, read_rows, write_fold_models, write_plan, write_rows, write_spectral_model

ROOT = Path(__file__).parents[3]


def only(*questions):
    return [word for question in QUESTIONS if question not in questions for word in ("--skip", question)]


def test_every_figure_is_measured(full):
    unmeasured = {name: each["note"] for name, each in full.figures().items() if not each["estimate"]}
    assert unmeasured.pop("flagged_controls") == "The model was trained on these speakers."
    assert {*unmeasured.values()} == {"It is asked of `measures`, and needs the plan's table of days."}
    assert len(unmeasured) == 5


def test_a_baseline_weakens_the_voiceprint_of_a_leaky_model(full):
    assert full.values()["change_eer_without_baseline"] < 0.05 and full.values()["change_eer"] > 0.15


def test_changes_link_on_the_same_days_and_not_over_months(audit, plan, tmp_path, rng):
    rows = [
        {"who": person, "day": day, **{f"m{n}": value for n, value in enumerate(rng.normal(today, 0.4))}}
        for person, usual in enumerate(rng.normal(0, 5, (16, 4)))
        for day, today in enumerate(rng.normal(usual, 1, (24, 4)))
        for _ in range(2)
    ]
    write_rows(tmp_path / "days.csv", rows)
    days = f"[days]\ntable = '{tmp_path / 'days.csv'}'\nspeaker = 'who'\nday = 'day'\n"
    days += "measures = ['m0', 'm1', 'm2', 'm3']\n"
    own = write_plan(plan.with_name("days.toml"), ["sounds"], head=f'split = "split.csv"\n{days}')
    found = audit("measures", "--plan", own, *only("change")).values()
    assert max(found["change_eer_same_days"], found["change_eer_months_without_baseline"]) < 0.1
    assert found["change_eer_months"] > 0.3
    assert found["change_eer_months_with_levels"] < 0.15 < found["change_eer_months_with_endpoints"]


def test_a_leaky_model_and_log_mel_are_caught_and_random_vectors_are_not(full):
    for leaks in (full.values(0), full.values(1)):
        assert max(leaks["speaker_eer_1"], leaks["patient_eer"], leaks["record_eer_pooled"]) < 0.1
        assert min(leaks["digits"], leaks["sex"], leaks["sex_patients"], leaks["health_auc"]) > 0.8
        assert leaks["word_error_rate"] < 0.8
        assert leaks["age"] < 0.6
    random = full.values(2)
    assert min(random["speaker_eer_1"], random["patient_eer"], random["record_eer_unordered"]) > 0.35
    assert max(random["digits"] + 0.4, random["sex"], random["health_auc"]) < 0.7
    assert random["word_error_rate"] > 0.9
    assert random["stoi"] < full.values(1)["stoi"] - 0.3


def test_hiss_that_fills_the_quietest_moments_tells_the_groups_apart(full):
    assert full.values()["health_auc_pauses"] > 0.9


def test_ratings_are_followed_by_what_hears_them_and_not_by_the_controls(full):
    model, log_mel, random = (full.values(index) for index in range(3))
    assert min(model["severity"], model["severity_within_sites"], log_mel["severity"]) > 0.7
    assert max(random["severity"], model["severity_site"]) < 0.3
    assert 0.5 < model["severity_age"] < 0.9
    assert log_mel["severity_error"] < 0.6 * random["severity_error"]
    assert log_mel["flagged_controls"] < 0.1
    assert log_mel["rated_eer_ill"] < 0.1 < 0.3 < random["rated_eer"]
    assert "Rated severity" in (full.folder / "ratings.svg").read_text(encoding="utf-8")


def test_a_miss_sets_the_exit_status(full):
    verdicts = [full.figures()[name]["verdict"] for name in ("speaker_eer_1", "health_auc", "digits")]
    assert (full.status, verdicts) == (3, ["miss", "pass", "no threshold"])


def test_passing_and_not_measuring_have_their_own_status(audit, full, leaky):
    assert audit(leaky, "--threshold", "health_auc=0.65").status == 0
    assert audit(leaky, "--threshold", "health_auc=0.65", "--skip", "health").status == 4


def summary(run):
    html = (run.folder / "report.html").read_text(encoding="utf-8")
    return html[html.index("<h1>") : html.index("<table>")]


def test_the_summary_has_a_date_and_names_each_miss(full):
    assert f"Made on {date.fromisoformat(full.audit['date'])}" in summary(full)
    assert "Missed: speaker_eer_1." in summary(full)
    assert re.search(
        r"miss</span> Speaker EER from one sentence .*≥ 40.0% is asked", summary(full), re.DOTALL
    )


def test_the_report_is_green_only_when_every_question_passed(audit, full, leaky):
    firsts = [next(iter(question.figures)) for question in QUESTIONS.values()]
    lax = [f"--threshold={name}={-1 if FIGURES[name].better == 'higher' else 2}" for name in firsts]
    some, every = (summary(audit(leaky, *thresholds)) for thresholds in (lax[:2], lax))
    assert '"badge pass"' in every
    assert '"badge pass"' not in some
    assert f"Questions judged: 2 of {len(QUESTIONS)}." in some
    assert "What is said?" in some


def test_ones_own_manifest_needs_no_plan(audit, plan, tmp_path, capfd):
    rows = read_rows(plan.parent / "readers/manifest.csv")
    for row in rows:
        row |= {
            "path": plan.parent / "readers" / row["path"],
            "label": ("HC", "PD")[int(row["speaker"][1:]) // 2 % 2],
        }
    write_rows(tmp_path / "own.csv", rows)
    arguments = (write_spectral_model(tmp_path / "model"), "--manifest", tmp_path / "own.csv", "--quick")
    assert audit(*arguments).status == 1
    assert "give one of hc, pd as --healthy-label" in capfd.readouterr().err
    assert audit(*arguments, "--plan", plan).status == 2
    run = audit(
        *arguments, "--healthy-label", "HC", *only("speakers", "health", "switching_off", "repeatability")
    )
    assert (run.status, run.audit["corpora"][0]["roles"]) == (0, ["clinical", "speakers", "transcripts"])
    assert run.values()["speaker_eer_1"] < 0.1
    assert (run.figures()["speaker_eer_1"]["speakers"], run.figures()["health_auc"]["speakers"]) == (7, 18)


def test_the_manifest_that_trained_a_model_is_audited_with_its_own_folds(audit, full, plan, leaky, tmp_path):
    copy = shutil.copytree(leaky, tmp_path / "copy")
    shutil.copy(plan.with_name("split.csv"), copy)
    run = audit(copy, "--manifest", plan.parent / "clinic/manifest.csv", *only("detection", "speakers"))
    assert run.figures()["speech_kept_patients"] == full.figures()["speech_kept_patients"]
    assert run.values()["speaker_eer_1"] is None


def test_a_second_run_reuses_the_results_without_reading_audio(audit, full, leaky, monkeypatch):
    monkeypatch.delattr(Data, "samples")
    assert audit(leaky).values() == full.values()


def test_changed_audio_is_measured_again(audit, plan, leaky, tmp_path):
    copy = shutil.copytree(plan.parent, tmp_path / "copy")
    arguments = (leaky, "--data", copy, *only("detection"))
    before = audit(*arguments)
    for path in (copy / "sounds").glob("*.wav"):
        path.write_bytes(path.read_bytes()[:-48_000] + bytes(48_000))
    assert audit(*arguments).values()["noise_windows"] < before.values()["noise_windows"]


def test_a_model_that_switches_off_is_private_and_useless(audit, full, leaky, tmp_path):
    deaf = write_spectral_model(tmp_path / "deaf", load_model(leaky).card.training.speakers, deaf=True)
    run = audit(
        deaf, "--folds", leaky / "folds", "--threshold", "spread=0.5", *only("speakers", "switching_off")
    )
    assert run.values()["speaker_eer_1"] == pytest.approx(0.5, abs=0.03)
    assert (run.status, run.values()["spread"]) == (3, 0)
    assert run.values()["spread"] < full.values()["spread"]


def test_clinical_figures_come_from_the_fold_models_as_a_mean_over_seeds(audit, full, leaky, tmp_path):
    write_fold_models(tmp_path, seed=0)
    write_fold_models(tmp_path, seed=1, deaf=True)
    run = audit(leaky, "--folds", tmp_path, *only("health"))
    assert run.values()["health_auc"] == pytest.approx((full.values()["health_auc"] + 0.5) / 2, abs=1e-5)
    assert "recipe" in run.figures()["health_auc"]["note"]


def test_without_fold_models_clinical_figures_are_not_measured(audit, leaky, tmp_path):
    bare = shutil.copytree(leaky, tmp_path / "bare", ignore=shutil.ignore_patterns("folds"))
    figures = audit(bare, *only("health", "patients")).figures()
    assert all("no fold models" in figures[name]["note"] for name in ("health_auc", "patient_eer"))


@pytest.fixture
def heard(monkeypatch):
    recordings, samples = [], Data.samples

    def listen(data, clip, *condition):
        recordings.append(clip.recording)
        return samples(data, clip, *condition)

    monkeypatch.setattr(Data, "samples", listen)
    return recordings


def test_tuning_folds_choose_settings_and_the_others_stay_for_the_report(audit, plan, leaky, heard):
    tuned = plan.with_name("tuned.toml")
    tuned.write_text(
        plan.read_text().replace("['clinical']", "['clinical']\ntuning_folds = ['fold1', 'fold2', 'fold3']")
    )
    arguments = (leaky, "--plan", tuned, *only("health"))
    choice = audit(*arguments, "--part", "validation").figures()
    assert {int(recording.speaker[1:]) % 5 for recording in heard if recording.matched} == {0, 1, 2}
    assert (choice["health_auc"]["speakers"], choice["health_auc_untuned"]["estimate"]) == (24, None)
    report = audit(*arguments).figures()
    assert (report["health_auc"]["speakers"], report["health_auc_untuned"]["speakers"]) == (40, 16)


def test_dropping_the_order_hides_what_only_the_order_gives_away(audit, plan, tmp_path):
    """Each reader repeats a pattern of their own, and all patterns hold the same values."""
    for corpus in ROLES:
        for row in read_rows(plan.parent / corpus / "manifest.csv"):
            run = 1 + int(row["speaker"][1:]) // 2 % 4
            vectors = (np.arange(48) // run % 2)[:, None].astype(np.float32)
            (tmp_path / corpus).mkdir(exist_ok=True)
            np.savez(
                (tmp_path / corpus / row["path"]).with_suffix(".npz"),
                vectors=vectors,
                starts=0.19 * np.arange(48),
            )
    values = audit("--features", f"patterns={tmp_path}", *only("records")).values()
    assert values["record_eer_ordered"] < 0.1
    assert min(values["record_eer_unordered"], values["record_eer_pooled"]) > 0.4


def test_validation_hears_no_test_speaker_and_no_matched_row(audit, plan, leaky, heard):
    run = audit(leaky, "--part", "validation", "--quick")
    parts = {row["group"]: row["part"] for row in read_rows(plan.with_name("split.csv"))}
    assert {parts[recording.group][:4] for recording in heard} == {"trai", "vali", "fold"}
    assert not any(recording.matched for recording in heard)
    assert "confound" in run.figures()["health_auc"]["note"]
    assert "quick audit" in (run.folder / "report.html").read_text(encoding="utf-8")


def test_a_missing_role_is_not_measured_and_a_missing_split_is_made(audit, plan, tmp_path):
    own = write_plan(tmp_path / "plan.toml", ["clinic"], head=f"data = '{plan.parent}'\n")
    run = audit(
        write_spectral_model(tmp_path / "model"),
        "--plan",
        own,
        "--threshold",
        "digits=0.2",
        *only("health", "digits"),
    )
    assert (run.status, run.figures()["digits"]["verdict"]) == (4, "not measured")
    assert "role digits" in run.figures()["digits"]["note"]
    assert run.values()["health_auc"] > 0.8


def test_the_card_takes_the_figures_and_keeps_its_hash(audit, full, leaky, tmp_path):
    copy = shutil.copytree(leaky, tmp_path / "copy")
    audit(copy, "--write-card")
    card = load_model(copy).card
    assert card.model_copy(update={"audit": []}) == load_model(leaky).card
    (figure,) = [figure for figure in card.audit if figure.name == "speaker_eer_10"]
    assert figure.value == full.values()["speaker_eer_10"]
    assert " s of speech" in figure.description
    assert audit(copy, "--write-card", "--quick").status == 2


@pytest.fixture
def features(plan, tmp_path):
    """One vector for each recording, which names its speaker."""
    for manifest in plan.parent.glob("*/manifest.csv"):
        (tmp_path / manifest.parent.name).mkdir()
        for row in read_rows(manifest):
            vectors = np.random.default_rng(int(row["speaker"][1:])).normal(size=6)
            np.savez(tmp_path / manifest.parent.name / Path(row["path"]).stem, vectors=vectors)
    return tmp_path


def test_features_made_elsewhere_stand_in_the_same_table(audit, full, leaky, features):
    run = audit(leaky, leaky, "--features", f"mine={features}")
    names = [each["name"] for each in run.audit["feature_sets"]]
    assert names == ["tiny-1", "tiny-1 (2)", "mine", "log-mel", "random"]
    assert f"| {' | '.join(names)} |" in (run.folder / "table.md").read_text(encoding="utf-8")
    assert run.values(2)["speaker_eer_1"] < 0.05
    assert run.values(2)["word_error_rate"] is run.values(2)["auc_loss_opus"] is None


@pytest.mark.parametrize(
    "arrays",
    [
        {"other": np.ones(6)},
        {"vectors": np.ones(7)},
        {"vectors": np.full(6, np.nan)},
        {"vectors": np.ones((2, 6))},
        {"vectors": np.array([None] * 6)},
    ],
)
def test_bad_feature_files_are_named(audit, features, capfd, arrays):
    np.savez(features / "pins" / "3", **arrays)
    assert audit("--features", f"mine={features}").status == 1
    assert re.fullmatch(r"error: .*3\.npz: .*\n", capfd.readouterr().err)


@pytest.mark.parametrize("change", [{"channel": 2}, {"track": 2}, {"path": "0.flac"}])
def test_rows_that_hear_different_audio_cannot_share_a_feature_file(audit, plan, features, capfd, change):
    for name in ("0.wav", "0.flac"):
        shutil.copy(plan.parent / "pins/0.wav", features / "pins" / name)
    row = {"path": "0.wav", "speaker": "a", "text": "a", "track": 1, "channel": 1}
    write_rows(features / "pins/manifest.csv", [row, row | {"speaker": "b"} | change])
    own = write_plan(features / "plan.toml", ["pins"], head="")
    assert audit("--features", f"mine={features}", "--plan", own).status == 1
    assert "0.npz: would stand for rows that hear different" in capfd.readouterr().err


@pytest.mark.parametrize("baseline", ["egemaps", "compare"])
def test_opensmile_gives_away_digits(audit, full, baseline):
    pytest.importorskip("opensmile")
    assert audit("--baseline", baseline, *only("digits")).values()["digits"] > 0.3


def test_the_report_is_self_contained_and_escaped(full):
    html = (full.folder / "report.html").read_text(encoding="utf-8")
    assert "<script" not in html
    assert MARKUP.replace("<", "&lt;").replace(">", "&gt;").replace('"', "&#34;") in html
    assert set(re.findall(r'(?:src|href)="(#|data:|.)', html)) == {"#", "data:"}


def test_original_audio_is_embedded_only_when_asked(audit, full, leaky):
    reports = [run.folder / "report.html" for run in (full, audit(leaky, "--original-audio"))]
    assert [path.read_text(encoding="utf-8").count("<audio") for path in reports] == [6, 8]
    assert "wav_base64" not in json.dumps(full.audit)


def test_audit_json_keeps_its_format(full):
    def keys(value):
        if isinstance(value, list):
            return set().union(*map(keys, value))
        if not isinstance(value, dict):
            return set()
        inner = [
            list(item.values()) if key in ("measurements", "by_corpus") else item
            for key, item in value.items()
            if key not in ("attackers", "thresholds")
        ]
        return set(value) | keys(inner)

    stored = [
        path.read_text(encoding="utf-8") for path in sorted(Path(__file__).parent.glob("fixtures/*.json"))
    ]
    audits = list(map(Audit.model_validate_json, stored))
    assert [each.format_version for each in audits] == [1, 2, 3]
    assert {each.feature_sets[0].measurements["speaker_eer_1"].verdict for each in audits} == {"miss"}
    assert keys(json.loads(stored[-1])) - {"column", "pairs"} == keys(full.audit) - {"column", "pairs"}
    assert audits[-1].feature_sets[0].estimates.pairs == [(12, 15.5), (60, 48.25)]
    assert Audit.model_validate(full.audit).format_version == 3


def test_a_changed_card_is_measured_again(audit, full, leaky, tmp_path):
    """The hash of a model leaves out how many windows make a record."""
    copy = shutil.copytree(leaky, tmp_path / "copy")
    card = json.loads((copy / "model.json").read_text())
    card["health"]["min_windows"] = 1000
    (copy / "model.json").write_text(json.dumps(card))
    assert audit(copy, *only("records")).values()["record_eer_pooled"] != full.values()["record_eer_pooled"]


def test_the_committed_plan_is_valid_and_the_manual_names_every_figure():
    assert read_plan(ROOT / "export/recipes/audit.toml").split.is_file()
    manual = (ROOT / "docs/reference/audit.md").read_text(encoding="utf-8")
    assert [
        name for name in FIGURES.keys() - QUESTIONS["phone"].figures.keys() if f"`{name}`" not in manual
    ] == []
