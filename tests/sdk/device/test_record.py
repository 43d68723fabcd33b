import json
import re
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from privsdk import Extractor
from privsdk._core.model import load_model
from privsdk._protocol.coding import check_record, coefficients, restore, score_record
from privsdk._protocol.levels import RecordMaker
from privsdk._protocol.record import MAX_RECORD_BYTES, Matrix, Noise, RecordError, parse_record

from ..sounds import HELLO_FILE, REPOSITORY
from .examples import CARD, CASES, FIXTURES, MODEL, START, lines, vectors

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)


def changed(fields, change):
    nested = {k: fields[k] | v for k, v in change.items() if isinstance(v, dict) and k in fields}
    return fields | change | nested


@pytest.mark.parametrize("name", CASES)
def test_version_1_is_read(name):
    case = CASES[name]
    record = parse_record(json.dumps(case["record"]))
    check_record(record, CARD)
    assert coefficients(record, CARD).tolist() == case["coefficients"]
    assert json.loads(record.to_json()) == case["record"]


@pytest.mark.parametrize("name", CASES)
def test_version_1_is_written(name, monkeypatch):
    case, expected = CASES[name], CASES[name]["record"]
    monkeypatch.setattr("privsdk._protocol.levels.add_noise", lambda *_: np.array(case["values"][0]))
    maker = RecordMaker(CARD, START, 24, expected.get("task"), SimpleNamespace(random=lambda *_: 0.5))
    noise = Noise(**expected["noise"]) if "noise" in expected else None
    starts = np.array(case["windows"]) * 0.19
    (record,) = maker.from_vectors(expected["level"], vectors(case["levels"]), starts, noise)
    assert json.loads(record.to_json()) | {"id": expected["id"]} == expected


def test_what_java_queued_is_read():
    records = [parse_record(path.read_bytes()) for path in sorted(FIXTURES.glob("java/queue/*.json"))]
    assert [record.noise is None for record in records] == [True, True, False]
    for record in records:
        check_record(record, CARD)
    assert coefficients(records[0], CARD).tolist() == [[1, 1]] * 10


def test_the_example_in_the_specification_is_valid():
    *_, example = re.findall(
        r"```json\n(.*?)```", (REPOSITORY / "docs/reference/records.md").read_text("utf-8"), re.S
    )
    assert parse_record(example).vectors.unpack().ravel().tolist() == [0, 0, 1, 1, 2, 2, 2, 2, 3, 3]


@pytest.mark.parametrize("case", lines("invalid-records.jsonl"), ids=lambda case: ascii(case["change"])[:50])
def test_invalid_records_are_refused(case):
    with pytest.raises(RecordError):
        parse_record(json.dumps(changed(CASES[case["base"]]["record"], case["change"])))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not JSON"),
        (b"\xff", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[]", "invalid"),
        (" " * (MAX_RECORD_BYTES + 1), "larger"),
        ('{"format_version": 4}', "upgrade"),
        (json.dumps(CASES["pooled"]["record"] | {"speech_seconds": float("nan")}), "speech_seconds"),
    ],
    ids=range(7),
)
def test_the_cause_is_named(text, cause):
    with pytest.raises(RecordError, match=cause):
        parse_record(text)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_hash": "0" * 64}, "model is unknown"),
        ({"vectors": Matrix.pack(np.zeros((5, 3)), "uint3").model_dump()}, "hold 3 values"),
        ({"vectors": Matrix.pack(np.zeros((5, 2)), "float32").model_dump()}, "holds float32"),
        ({"vectors": Matrix.pack(np.full((5, 2), 5), "uint3").model_dump()}, "cannot give"),
        (
            {"level": "pooled", "vectors": Matrix.pack(np.full((1, 2), 1.1), "float32").model_dump()},
            "cannot give",
        ),
    ],
)
def test_a_record_must_fit_its_model(change, cause):
    with pytest.raises(RecordError, match=cause):
        check_record(parse_record(CASES["unordered"]["record"] | change), CARD)


@pytest.mark.parametrize("name", ["default", "paper"])
def test_a_bundled_models_vectors_and_score_are_restored(name):
    model, features = load_model(name), Extractor(name).extract(HELLO_FILE)
    (record,) = RecordMaker(model.card).from_vectors("ordered", features.vectors, features.starts)
    record = parse_record(record.to_json())
    check_record(record, model.card)
    np.testing.assert_allclose(restore(record, model.card), features.vectors, rtol=0, atol=1e-6)
    np.testing.assert_allclose(
        np.cumsum(record.skipped_windows() + 1)[1:] * 0.19 - 0.19, (features.starts - features.starts[0])[1:]
    )
    assert score_record(record, model) == pytest.approx(model.score(features.vectors), abs=1e-5)


@settings(seeded, max_examples=60)
@given(st.integers(1, 16), st.integers(1, 9), st.integers(1, 9))
def test_packing_loses_nothing(bits, rows, width):
    values = np.random.default_rng(bits).integers(2**bits, size=(rows, width))
    assert np.array_equal(Matrix.pack(values, f"uint{bits}").unpack(), values)


def refuses_or_scores(source):
    """Whatever gets past the checks must be safe to store and to score."""
    try:
        record = parse_record(source)
        check_record(record, CARD)
    except RecordError as error:
        assert str(error).isprintable() and len(str(error)) < 300
        return False
    assert parse_record(record.to_json()) == record
    assert np.isfinite(restore(record, CARD)).all()
    assert 0 <= (score_record(record, MODEL) or 0) <= 1
    return True


def test_fuzzing_with_damaged_bytes():
    rng = np.random.default_rng(0)
    texts = [json.dumps(case["record"]).encode() for case in CASES.values()]
    accepted = 0
    for _ in range(20_000):
        text, other = (texts[index] for index in rng.integers(len(texts), size=2))
        at, cut, source, length = rng.integers([len(text), 3, len(other), 3])
        filler = other[source : source + length] if rng.random() < 0.8 else rng.bytes(length)
        accepted += refuses_or_scores(text[:at] + filler + text[at + cut :])
    assert 1000 < accepted < 19_000


FIELDS = sorted({name for case in CASES.values() for name in case["record"]})
INNER = st.sampled_from(["encoding", "rows", "width", "data", "epsilon", "clip"])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8)
BORROWED = st.sampled_from([value for case in CASES.values() for value in case["record"].values()])
VALUES = SCALARS | BORROWED | st.lists(SCALARS, max_size=2) | st.dictionaries(INNER, SCALARS, max_size=2)


@seeded
@given(st.sampled_from(sorted(CASES)), st.sampled_from(FIELDS), VALUES)
def test_fuzzing_with_wrong_fields(name, field, value):
    fields = CASES[name]["record"]
    both_objects = isinstance(value, dict) and isinstance(fields.get(field), dict)
    refuses_or_scores(fields | {field: fields[field] | value if both_objects else value})
