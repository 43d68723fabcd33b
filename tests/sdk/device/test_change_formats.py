import json
import re

import pytest

from privsdk import PrivsdkError
from privsdk._protocol import (
    Noise,
    RecordError,
    check_change_record,
    noisy_change_record,
    parse_change_record,
    parse_record,
    preview_change,
    records_within,
)
from privsdk._protocol.change import round_distance
from privsdk._protocol.description import parse_description
from privsdk._protocol.link import parse_link

from ..sounds import REPOSITORY
from .examples import FIXTURES, START, lines

RECORDS = (FIXTURES.parent / "change" / "records.jsonl").read_text("utf-8").splitlines()
HASH = "0123456789abcdef" * 4


def cases(name):
    both = lines(f"../change/{name}.jsonl") + lines(f"../records-3/{name}.jsonl")
    return pytest.mark.parametrize("case", both, ids=lambda case: case["why"])


def parse(text):
    return (parse_record if json.loads(text).get("level") == "unordered" else parse_change_record)(text)


@pytest.mark.parametrize(
    "text", (FIXTURES.parent / "records-3/records.jsonl").read_text("utf-8").splitlines()
)
def test_a_record_of_version_3_is_read_and_written_back(text):
    assert parse(text).to_json() == text


@pytest.mark.parametrize("text", RECORDS)
def test_a_stored_record_is_read_and_written_back(text):
    record = parse_change_record(text)
    check_change_record(record, "example-1", HASH, 3)
    assert record.to_json() == text


@cases("invalid-records")
def test_an_invalid_record_is_refused(case):
    with pytest.raises(RecordError):
        parse(json.dumps(case["record"]))


@pytest.mark.parametrize("card", [("other-1", HASH, 3), ("example-1", "0" * 64, 3), ("example-1", HASH, 4)])
@pytest.mark.parametrize("index", [0, 4, 8], ids=["change", "measures", "noise"])
def test_a_record_of_other_measures_is_refused(card, index):
    with pytest.raises(RecordError):
        check_change_record(parse_change_record(RECORDS[index]), *card)


@cases("links")
def test_links(case):
    if case["valid"]:
        assert parse_link(case["link"]).format() == case["link"]
    else:
        with pytest.raises(PrivsdkError):
            parse_link(case["link"])


@cases("descriptions")
def test_descriptions(case):
    if case["valid"]:
        assert parse_description(case["description"]).name == "Voice diary"
    else:
        with pytest.raises(PrivsdkError):
            parse_description(case["description"])


@pytest.mark.parametrize(
    ("sessions", "expected"),
    [([], [0, 0, 0]), ([[1, None, None], [3, -4, None]], [2, -4, 0]), ([[20, -20, 0]], [5, -5, 0])],
    ids=["silence", "absent values", "clipped"],
)
def test_noise_is_added_to_the_clipped_mean(monkeypatch, sessions, expected):
    monkeypatch.setattr("privsdk._protocol.change.add_noise", lambda units, epsilon: units + 1024)
    fields = {"model_id": "example-1", "model_hash": HASH, "baseline": "a" * 32, "period_hours": 24}
    record = noisy_change_record(sessions, 3, Noise(epsilon=1, clip=10), period_start=START, **fields)
    assert record.change == pytest.approx([value + 10 for value in expected], abs=0.01)


def test_rounding_keeps_a_session_on_its_side_of_the_limit():
    assert round_distance(1.0001) > 1 == round_distance(1.0) == round_distance(0.9999)


def test_the_preview_counts_the_periods_of_the_study():
    assert [records_within(100, 1, days, 168) for days in (None, 28, 29, 7000)] == [100, 4, 5, 100]
    forecast = preview_change(2, records=4, participants=100)
    assert forecast.total_epsilon == 8
    assert forecast.cohort_error == pytest.approx(2**0.5 * 2 * 10 / 2 / 20, rel=1e-4)


def test_the_examples_in_the_docs_are_valid():
    def examples(page):
        return re.findall(
            r"```json\n(.*?)```", (REPOSITORY / "docs/reference" / page).read_text("utf-8"), re.S
        )

    session, noisy, _ = examples("records.md")
    assert parse_change_record(session).unusual and parse_change_record(noisy).noise
    assert parse_description(json.loads(examples("protocol.md")[0])).tasks
