import io
import json
import time
from unittest.mock import Mock

import pytest

from privsdk._vectors.formats import write_features

from .examples import MODEL, START, link, queued, speech

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture
def enrol(privsdk, server):
    server.clock = time.time

    def run(*options, **fields):
        return privsdk("study", "enrol", link(server=server.url, **fields), "--model", MODEL.folder, *options)

    return run


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / name for name in ("a.npz", "b.csv")]
    for path in paths:
        write_features(path, [speech(10)])
    return paths


def test_from_enrolment_to_withdrawal(privsdk, enrol, files, server):
    assert privsdk("upload").refused("not enrolled", "privsdk study enrol")
    assert "without order or timing" in enrol("--yes").out
    assert (
        privsdk("study", "queue", *files, "--task", "read", "--date", "2026-01-01").out
        == "Queued 1 record.\n"
    )
    status = json.loads(privsdk("study", "status", "--json").out)
    assert status["queued"] == 1 and "token" not in status
    assert privsdk("upload").out == "Sent 1 record to Café & voice.\n"
    (record,) = server.requests[0][2]
    assert (record["task"], record["period_start"], record["vectors"]["rows"]) == ("read", START, 20)
    assert "heartbeat" in privsdk("upload").out
    assert privsdk("study", "withdraw", "--yes").status == 0
    assert privsdk("study", "status").refused("not enrolled")


def test_the_cost_is_shown_before_consent(privsdk, enrol, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    result = enrol(epsilon=2, budget=61)
    assert result.status == 1 and "Total epsilon 60" in result.out and "2.83 for one record" in result.out
    assert privsdk("study", "status").refused("not enrolled")
    assert "No noise" in privsdk("study", "budget").out


def test_epsilon_holds_speech_back_until_the_period_ends(privsdk, enrol, files):
    assert enrol("--yes", "--epsilon", 1).refused("--budget")
    assert enrol("--yes", "--epsilon", "nan", "--budget", 9).refused("--epsilon")
    assert "covers 9 more periods" in enrol("--yes", "--epsilon", 1, "--budget", 9).out
    assert "period that ends" in privsdk("study", "queue", *files).out
    assert privsdk("study", "queue", *files, "--date", "2026-01-01").refused("--date")
    assert "covers 18 more periods" in privsdk("study", "budget", "--epsilon", 0.5).out


def test_a_study_is_previewed_for_its_cohort(privsdk):
    options = ("study", "preview", "--epsilon", 2, "--records", 100, "--participants", 4, "--model")
    out = privsdk(*options, MODEL.folder).out
    assert "0.141 for the mean of 4 people over the study" in out and "3.9: 196% of the whole scale" in out
    assert privsdk(*options, "paper").refused("not sealed")


def test_one_bad_file_queues_nothing(privsdk, enrol, files, restart):
    enrol("--yes")
    write_features(files[1], [speech(vad="off")])
    assert privsdk("study", "queue", *files).refused("b.csv", "detection was off")
    assert restart().flush() == 0 and not queued(restart())


def test_rejected_records_are_listed_retried_and_discarded(privsdk, enrol, files, server):
    enrol("--yes")
    privsdk("study", "queue", *files)
    server.script = [(422, {"rejected": [{"index": 0, "message": "\x1b[2Jbad"}]}), None] * 2
    assert privsdk("upload").refused("1 record", "set aside")
    assert "\\x1b[2Jbad\n1 record queued again" in privsdk("study", "rejected", "--retry").out
    assert privsdk("upload").status == 1
    privsdk("study", "rejected", "--discard")
    assert "0 records waiting, 0 rejected" in privsdk("study", "status").out
    assert privsdk("study", "leave", "--yes").status == 0
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    "outage", ["hang up", *((status, b"<html>") for status in (302, 401, 403, 404, 407))]
)
def test_watching_outlasts_an_outage_and_then_keeps_quiet(privsdk, enrol, server, monkeypatch, outage):
    enrol("--yes")
    server.script = [outage]
    hours = [None, None, KeyboardInterrupt]
    monkeypatch.setattr("privsdk._commands.upload.time", Mock(sleep=Mock(side_effect=hours)))
    result = privsdk("upload", "--watch", "--attempts", 1)
    assert "warning" in result.err and result.out.count("heartbeat") == 1 and len(server.requests) == 2
