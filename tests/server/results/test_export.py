import json
import re
import shutil
from pathlib import Path
from typing import get_args

import numpy as np
import pyarrow.parquet as pq
import pytest

from privsdk._core import load_measures, load_model
from privsdk._protocol.record import Missing
from privsdk_server._store.schema import participants

from ..world import MODEL, confirm, links_in, noisy_change, read_csv, record, send_table, session, speech


def test_each_kind_of_record_is_exported_as_what_it_is(site):
    link, vectors = site.enrol(site.add_study(level="ordered", consent="2026-01"), "=1+1"), speech(high=0.9)
    site.upload(
        link,
        record(epsilon=1, day=20_003),
        record(speech(1), level="ordered", day=20_002),
        record(speech(0), day=20_001),
        record(vectors, task='say "ä", then stop'),
    )
    spoken, silent, short, noisy = site.export(link.study)
    assert (spoken["pseudonym"], spoken["consent"], spoken["task"]) == (
        "'=1+1",
        "'2026-01",
        'say "ä", then stop',
    )
    assert spoken["period_start"] == "2024-10-04T00:00:00Z"
    assert float(spoken["score"]) == pytest.approx(MODEL.score(vectors), abs=1e-6)
    assert (
        spoken["flagged"] == {True: "1", False: "0", None: ""}[MODEL.card.health.flags(MODEL.score(vectors))]
    )
    assert float(spoken["c0"]) == pytest.approx((vectors @ MODEL.card.sealing.basis[0]).mean(), abs=1e-5)
    assert (silent["reason"], silent["score"], silent["flagged"], silent["c0"]) == ("no speech", "", "", "")
    assert (short["score"], short["note"]) == ("", "too little speech for a score")
    assert (noisy["score"], noisy["flagged"], noisy["speech_seconds"], noisy["epsilon"]) == (
        "",
        "",
        "",
        "1.0",
    )
    assert noisy["noisy_score"] and float(noisy["noise_deviation"]) > 0 and "noise" in noisy["note"]


@pytest.mark.parametrize("name", ["default", "paper"])
def test_the_896_values_are_restored(sqlite_site, name):
    model = load_model(name)
    link = sqlite_site.enrol(sqlite_site.add_study(model=model, level="ordered"))
    vectors = speech(card=model.card)
    sqlite_site.upload(
        link, record(vectors, level="ordered", card=model.card), record(speech(0), card=model.card)
    )
    rows = sqlite_site.export(link.study, vectors=True)
    exported = [[float(row[f"v{index}"]) for index in range(896)] for row in rows]
    np.testing.assert_allclose(exported, vectors, atol=1e-6)


@pytest.mark.parametrize("better", [True, False])
def test_a_model_that_is_no_better_than_chance_flags_nobody(sqlite_site, tmp_path, better):
    health = MODEL.card.health.model_copy(update={"better_than_chance": better, "threshold": 0.0001})
    folder = shutil.copytree(MODEL.folder, tmp_path / "own")
    (folder / "model.json").write_text(MODEL.card.model_copy(update={"health": health}).model_dump_json())
    link = sqlite_site.enrol(sqlite_site.add_study(model=load_model(folder)))
    sqlite_site.upload(link, record()).raise_for_status()
    assert [row["flagged"] for row in sqlite_site.export(link.study)] == ["1" if better else ""]
    assert ('class="threshold"' in sqlite_site.sign_in().get(f"/studies/{link.study}").text) == better


def test_a_long_export_has_every_record_once(site):
    link, batch = site.enrol(), [record(day=20_000 + index % 2) for index in range(300)]
    site.upload(link, *batch)
    assert sorted(row["record_id"].lstrip("'") for row in site.export(link.study)) == site.stored_ids()


def test_only_what_a_spreadsheet_would_harm_is_escaped(sqlite_site):
    study = sqlite_site.add_study(level="change")
    for pseudonym in ("1001", "01-001", "007", "=A1"):
        sqlite_site.upload(sqlite_site.enrol(study, pseudonym), session(20_000))
    assert [row["pseudonym"] for row in sqlite_site.export(study.id)] == ["'007", "01-001", "1001", "'=A1"]
    alice, again = sqlite_site.sign_in(), sqlite_site.add_study()
    alice.post(f"/studies/{again.id}/participants", data={"pseudonyms": "'007\n'1001"})
    assert {row.pseudonym for row in sqlite_site.rows(participants) if row.study_id == again.id} == {
        "007",
        "1001",
    }


@pytest.mark.parametrize("level", ["change", "unordered"])
def test_a_table_fits_redcap_and_stata_and_its_dictionary_explains_it(sqlite_site, admin, level):
    link = sqlite_site.enrol(sqlite_site.add_study(level=level))
    sqlite_site.upload(link, session(20_000) if level == "change" else record())
    long = [f"months since the first symptom of the {side} side" for side in ("left", "right")]
    Path("people.csv").write_text(f"pseudonym,{','.join(long)}\nP001,3,4\n")
    admin("enrol", link.study, "--table", "people.csv", "--covariate", long[0], "--covariate", long[1])
    (row,) = sqlite_site.export(link.study)
    assert next(iter(row)) == "record_id" and max(map(len, row)) == 32
    assert [value for name, value in row.items() if name.startswith("cov_")] == ["3", "4"]
    admin("export", link.study, "-o", "dictionary.csv", "--dictionary")
    fields = {
        field["Variable / Field Name"]: field for field in read_csv(Path("dictionary.csv").read_bytes())
    }
    assert list(fields) == list(row)
    assert all(f"{reason} (" in fields["reason"]["Field Label"] for reason in get_args(Missing))
    for measure in load_measures().card.measures if level == "change" else []:
        field = fields[f"{measure.name}_change"]
        assert measure.meaning in field["Field Label"] and "baseline, divided by" in field["Field Note"]
        assert ("conditions_changed" in field["Field Label"]) == measure.sensitive


def test_an_export_replaces_only_its_own_kind(sqlite_site, admin):
    study = sqlite_site.add_study().id
    admin("backup", "backup.csv")
    backup = Path("backup.csv").read_bytes()
    for name, *flags in (["a.csv"], ["b.csv", "--vectors"], ["c.csv", "--dictionary"], ["d.parquet"]):
        assert [admin("export", study, "-o", name, *flags).status for _ in range(2)] == [0, 0]
        assert admin("export", study, "-o", "backup.csv", *flags).refused("backup.csv")
    assert Path("backup.csv").read_bytes() == backup


def test_a_session_is_one_row_that_its_dictionary_describes(site):
    alice, study, card = site.sign_in(), site.add_study(level="measures"), load_measures().card
    table = "pseudonym,arm,age,code\nP1,=A,67,007\n"
    (link,) = links_in(confirm(alice, send_table(alice, study.id, table), "age", "code"))
    measures = {"level": "measures", "measures": [0.00001234] + [None] * (len(card.names) - 1)}
    site.upload(
        link,
        session(20_001, order=1, task=None, step={"pitch": -3}, **measures),
        session(20_001, level="measures", reason="no speech"),
        session(20_000, progress={"filled": 7, "needed": 7}, **measures),
    ).raise_for_status()
    rows = site.export(study.id)
    names = "date", "task", "status", "baseline_filled", "pitch_change", "distance", "unusual", "lasting"
    assert [tuple(map(row.get, names)) for row in rows] == [
        ("2024-10-04", "reading", "baseline", "7", "", "", "", ""),
        ("2024-10-05", "reading", "unusable", "", "", "", "", ""),
        ("2024-10-05", "listening", "compared", "", "-3.5", "1.5", "1", "0"),
    ]
    assert [rows[0][name] for name in ("arm", "cov_age", "cov_code")] == ["'=A", "67", "'007"]
    assert rows[0][card.names[0]] == "0.00001234"

    # What REDCap asks of a dictionary, and of the values under it.
    fields = read_csv(alice.get(f"/studies/{study.id}/dictionary.csv").content)
    assert [field["Variable / Field Name"] for field in fields] == list(rows[0])
    assert next(iter(rows[0])) == "record_id" and len(fields[0]) == 18
    patterns = {
        "yesno": "[01]",
        "integer": r"\d+",
        "number": r"-?\d+(\.\d+)?",
        "date_ymd": r"\d{4}-\d\d-\d\d",
    }
    for field, name in zip(fields, rows[0], strict=True):
        pattern = patterns.get(
            field["Text Validation Type OR Show Slider Number"] or field["Field Type"], ".*"
        )
        assert re.fullmatch("[a-z][a-z0-9_]*", name) and field["Field Label"]
        assert all(re.fullmatch(f"({pattern})?", row[name]) for row in rows)
        assert (field["Identifier?"] == "y") == (name in card.names)


def test_a_period_with_noise_is_one_row(sqlite_site):
    link = sqlite_site.enrol(sqlite_site.add_study(level="change", epsilon=1, budget=9))
    sqlite_site.upload(link, noisy_change(20_000, 2.5))
    (row,) = sqlite_site.export(link.study)
    assert (row[f"{load_measures().card.names[0]}_change"], row["epsilon"]) == ("2.5", "1.0")
    assert "lasting" not in row and float(row["noise_deviation"]) == pytest.approx(20 * 2**0.5)


@pytest.mark.parametrize("name", ["default", "paper", "change"])
def test_parquet_holds_the_vectors_of_the_csv(sqlite_site, admin, monkeypatch, name):
    monkeypatch.setattr("privsdk_server._results.export._VALUES_IN_A_GROUP", 30)
    if name == "change":
        link = sqlite_site.enrol(sqlite_site.add_study(level="change"))
        batch = [session(20_000 + day, step={"pitch": day}) for day in range(5)]
    else:
        link = sqlite_site.enrol(sqlite_site.add_study(model=load_model(name), level="ordered"))
        card = load_model(name).card
        batch = [record(speech(seed=seed, card=card), level="ordered", card=card) for seed in range(3)]
    sqlite_site.upload(link, *batch).raise_for_status()
    assert admin("export", link.study, "-o", "vectors.parquet").status == 0
    table, rows = pq.read_table("vectors.parquet"), sqlite_site.export(link.study, vectors=True)
    vectors = np.stack(table["coefficients"].to_numpy())
    if basis := json.loads(table.schema.metadata[b"basis"]):
        vectors = vectors @ basis
    np.testing.assert_allclose(
        vectors, [[float(row[f"v{i}"]) for i in range(896)] for row in rows], atol=1e-5
    )
    assert table["record_id"].to_pylist() == [row["record_id"].lstrip("'") for row in rows]
    assert pq.ParquetFile("vectors.parquet").num_row_groups > 1


def test_an_exported_change_vector_is_the_devices(sqlite_site):
    measures = load_measures()
    width = len(measures.card.names) + len(measures.card.conditions) + 1
    rows = np.random.default_rng(0).uniform(10, 11, (8, width))
    change, vector, *_ = measures.run(
        "compare", baseline=rows[:7], session=rows[7], **measures.card.tasks[0].inputs
    )
    link = sqlite_site.enrol(sqlite_site.add_study(level="change"))
    sent = [None if np.isnan(value) else value for value in change.tolist()]
    sqlite_site.upload(link, session(20_000, change=sent)).raise_for_status()
    (row,) = sqlite_site.export(link.study, vectors=True)
    assert vector.any()
    np.testing.assert_allclose([float(row[f"v{index}"]) for index in range(896)], vector, atol=1e-5)
