import json
import re

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from privsdk._core import load_measures, load_model
from privsdk_server._spreadsheet import as_text

from .world import MODEL, links_in, noisy_change, read_csv, record, session, speech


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
    assert spoken["flagged"] == str(int(MODEL.score(vectors) >= MODEL.card.health.threshold))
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


def test_a_long_export_has_every_record_once(site):
    link, batch = site.enrol(), [record(day=20_000 + index % 2) for index in range(300)]
    site.upload(link, *batch)
    assert sorted(row["record_id"].lstrip("'") for row in site.export(link.study)) == site.stored_ids()


def test_text_stays_text_in_a_spreadsheet():
    formulas = ["=A1", "+A1", "-A1", "@SUM(A1)", " =A1", "\t=A1", "\uff1dA1", "'quoted"]
    values = [
        "007",
        "1e5",
        "1,5",
        "1-2",
        "12:30",
        "9 pm",
        "MAR1",
        "1-Sept",
        "Jan 5, 2026",
        "TRUE",
        "50%",
        "$5",
    ]
    assert [as_text(text) for text in formulas + values] == [f"'{text}" for text in formulas + values]
    for plain in ("P001", "read aloud", "v1", "3f9a", "Marta", "Zoë", "a;b"):
        assert as_text(plain) == plain
    assert as_text("a;=A1") == "a;'=A1"


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("a1;='\"+-@ ", min_size=1))
def test_the_documented_rule_gives_the_text_back(text):
    cell = as_text(text)
    assert re.sub("(^|;)'", r"\1", cell) == text
    assert not any(part.lstrip(' "').startswith(tuple("=+-@")) for part in cell.split(";"))


def test_a_session_is_one_row_that_its_dictionary_describes(site):
    alice, study, card = site.sign_in(), site.add_study(level="measures"), load_measures().card
    table = "pseudonym,arm,age,code\nP1,=A,67,007\n"
    (link,) = links_in(alice.post(f"/studies/{study.id}/table", files={"table": ("t.csv", table)}))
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
    monkeypatch.setattr("privsdk_server._export.vectors._VALUES_IN_A_GROUP", 30)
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
    change, vector, *_ = measures.run("compare", baseline=rows[:7], session=rows[7], vowel=[0])
    link = sqlite_site.enrol(sqlite_site.add_study(level="change"))
    sent = [None if np.isnan(value) else value for value in change.tolist()]
    sqlite_site.upload(link, session(20_000, change=sent)).raise_for_status()
    (row,) = sqlite_site.export(link.study, vectors=True)
    assert vector.any()
    np.testing.assert_allclose([float(row[f"v{index}"]) for index in range(896)], vector, atol=1e-5)
