import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from privsdk._core.model import load_model
from privsdk_server._export import as_text

from .world import MODEL, record, speech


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
