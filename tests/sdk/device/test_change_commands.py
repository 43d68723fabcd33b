"""Joining a study that follows change or has its own model, and queueing recordings, by command."""

import io
import json
import sys
import time

import numpy as np
import pytest

from privsdk._core import load_model
from privsdk._protocol import MODEL_FILES

from ..sounds import HELLO, RATE, encode, noise
from .change_examples import STUDY, change_link, queued
from .examples import MODEL, link

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture
def enrol(privsdk, server):
    server.clock, server.pages["/v1/study"] = time.time, (200, STUDY.model_dump())
    return lambda *options, **fields: privsdk(
        "study", "enrol", change_link(server=server.url, **fields), *options
    )


@pytest.fixture
def recordings(tmp_path):
    return [encode(tmp_path / f"{n}.wav", HELLO + noise(9, 1e-4, n)[: len(HELLO)]) for n in range(5)]


def test_consent_names_the_contact_the_tasks_and_what_is_revealed(privsdk, enrol, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("n\nn\nn\n"))
    change, measures, noisy = enrol().out, enrol(level="measures").out, enrol(epsilon=1, budget=4).out
    assert "Contact: The study desk, desk@example.org" in change and "passage, every 7 days" in change
    assert "stays on this device" in change and "identify a voice" not in change and "Listens" not in change
    assert "identify a voice" in measures
    assert "covered by the total" in noisy and "28.3 for one record" in noisy
    assert privsdk("study", "status").refused("not enrolled")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((401, {"error": "invalid_token"}), "revoked"),
        ((410, {"error": "withdrawn"}), "withdrawn"),
        ((200, STUDY.model_dump() | {"closed": True}), "closed"),
        ((200, STUDY.model_dump() | {"format_version": 2}), "upgrade"),
        ((200, b"<html>"), "Wi-Fi"),
        ((200, b" " * 2_000_000), "over 1 MB"),
        ((503, b""), "status 503"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_joining_says_why_it_cannot(privsdk, enrol, server, answer, cause):
    server.pages["/v1/study"] = answer
    assert enrol("--yes").refused(cause)
    assert privsdk("study", "status").refused("not enrolled")


def test_recordings_are_queued_offline_and_status_follows(privsdk, enrol, recordings, restart, server):
    enrol("--yes")
    assert "Story: due today; the baseline has 0 of 3" in privsdk("study", "status").out
    result = privsdk("study", "queue", *recordings[:2], "--task", "story", "--date", "2026-01-05")
    assert result.out == "Queued 2 records.\nFor Story, the baseline has 1 of 3 sessions.\n"
    assert "one session a day" in result.err
    privsdk("study", "queue", recordings[2], "--task", "story", "--date", "2026-01-06")
    result = privsdk("study", "queue", recordings[1], *recordings[3:], "--task", "STORY")
    assert "1.wav: this recording was already queued" in result.err and "complete" in result.out
    assert [(record.task, bool(record.change)) for record in queued(restart())] == [
        *[("Story", False)] * 4,
        ("Story", True),
    ]
    assert queued(restart())[0].day == "2026-01-05"
    assert "Story: done on" in privsdk("study", "status").out
    story, passage = json.loads(privsdk("study", "status", "--json").out)["tasks"]
    assert (story["due"], story["filled"], passage["due"]) == (False, 3, True)
    assert (len(server.fetched), server.requests) == (1, [])


def test_bad_input_queues_nothing(privsdk, enrol, recordings, restart, tmp_path):
    enrol("--yes")
    (tmp_path / "broken.wav").write_text("not audio")
    for more, words in [
        (["broken.wav"], ["broken.wav"]),
        (["features.npz"], ["give the recording"]),
        (["--task", "song"], ["no task song", "Story, passage"]),
        (["--date", "1999-12-31"], ["1999-12-31"]),
        (["--channel", 2], ["channel"]),
    ]:
        assert privsdk("study", "queue", recordings[0], "--task", "story", *more).refused(*words)
    assert not queued(restart())


def test_an_unusable_or_unprompted_recording_is_named(privsdk, enrol, restart, tmp_path):
    enrol("--yes")
    result = privsdk("study", "queue", encode(tmp_path / "mute.wav", np.zeros(RATE)))
    assert "without --task" in result.err and "mute.wav: the session cannot be used (no signal)" in result.err
    assert [(record.task, record.reason) for record in queued(restart())] == [(None, "no signal")]


def test_noise_without_opendp_is_refused_at_once(privsdk, enrol, recordings, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "opendp", None)
        assert enrol("--yes", epsilon=1, budget=4).refused("opendp", "pip install")
        assert privsdk("study", "status").refused("not enrolled")
    enrol("--yes", epsilon=1, budget=4)
    monkeypatch.setitem(sys.modules, "opendp", None)
    assert privsdk("study", "queue", recordings[0], "--task", "story").refused("opendp")
    assert privsdk("study", "withdraw", "--yes").status == 0


def test_a_second_device_is_told_to_be_the_only_one(enrol, server):
    server.pages["/v1/study"] = (200, STUDY.model_dump() | {"started": True})
    assert "Use only this one" in enrol("--yes").out
    assert "Use only this one" not in enrol("--yes", token="n" * 43).out


def test_declining_a_new_consent_form_leads_to_a_withdrawal(privsdk, enrol, server, monkeypatch):
    enrol("--yes")
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    assert "privsdk study withdraw" in enrol(token="n" * 43, consent="2").out
    server.script = [(401, {"error": "invalid_token", "replaced": True})]
    assert privsdk("study", "withdraw", "--yes").refused("newer link", "study withdraw LINK")
    newer = change_link(server=server.url, token="n" * 43, consent="2")
    assert privsdk("study", "withdraw", newer, "--yes").status == 0
    assert server.requests[-1] == ("/v1/withdrawal", "Bearer " + "n" * 43, None)
    assert privsdk("study", "status").refused("not enrolled")


def test_a_link_of_someone_who_has_withdrawn_clears_only_their_own_device(privsdk, enrol, server):
    enrol("--yes")
    server.pages["/v1/study"] = (410, {"error": "withdrawn"})
    assert enrol("--yes", participant="c" * 32).refused("already enrolled")
    assert enrol("--yes", token="n" * 43).refused("withdrawn")
    assert privsdk("study", "status").refused("not enrolled")


def test_someone_who_has_finished_is_told_so(privsdk, enrol, server, recordings):
    enrol("--yes")
    server.pages["/v1/study"] = (200, STUDY.model_dump() | {"last_day": "2026-01-01", "closed": True})
    server.script = [(403, {"error": "closed"})]
    result = privsdk("upload")
    assert result.status == 0 and result.out == "You have finished. Nothing more is due or recorded.\n"
    assert "due today" not in privsdk("study", "status").out
    assert privsdk("study", "queue", recordings[0], "--task", "story").refused("finished")


@pytest.mark.parametrize(("name", "is_told"), [("paper-1", True), ("sealed-2", False)])
def test_consent_says_when_the_vectors_count_as_audio(privsdk, name, is_told):
    card = load_model(name).card
    result = privsdk("study", "enrol", link(model=card.id, hash=card.hash), "--yes")
    assert result.status == 0 and ("Treat it like a recording" in result.out) == is_told


def test_a_link_is_read_from_a_pipe_up_to_its_limit(privsdk, monkeypatch):
    card = load_model("sealed-2").card

    def enrol_from(content):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
        return privsdk("study", "enrol", "-", "--yes")

    assert enrol_from(b" " * 9000).refused("8192") and enrol_from(b"\xff").refused("not an enrolment link")
    assert enrol_from(link(model=card.id, hash=card.hash).encode() + b"\r\n").status == 0


def test_the_preview_counts_the_studys_periods(privsdk):
    options = ("study", "preview", "--epsilon", 2, "--level", "change", "--period-hours", 168)
    assert "Total epsilon 52 for each person: 26 x 2" in privsdk(*options, "--days", 182).out
    assert "10 x 2" in privsdk(*options, "--days", 182, "--records", 10).out
    assert privsdk(*options).status == 2


@pytest.fixture
def enrol_with_own_model(privsdk, server):
    server.pages = {f"/v1/model/{name}": (200, (MODEL.folder / name).read_bytes()) for name in MODEL_FILES}
    return lambda *options, **fields: privsdk("study", "enrol", link(server=server.url, **fields), *options)


def test_a_studys_own_model_is_fetched_once_and_goes_with_the_study(
    privsdk, enrol_with_own_model, server, folder, restart, monkeypatch
):
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    assert MODEL.card.privacy in enrol_with_own_model().out
    assert [path.name for path in folder.iterdir()] == ["device.db"]
    server.pages["/v1/study"] = (200, STUDY.model_dump())
    assert enrol_with_own_model("--yes").status == enrol_with_own_model("--yes", token="n" * 43).status == 0
    assert restart().recorder.model.card == MODEL.card
    assert sum("/model/" in path for path, _ in server.fetched) == 6
    privsdk("study", "leave", "--yes")
    assert [path.name for path in folder.iterdir()] == ["device.db"]


@pytest.mark.parametrize("fault", ["another hash", "another id", "a changed graph", "an old server"])
def test_a_model_that_is_not_the_links_is_not_kept(privsdk, enrol_with_own_model, server, folder, fault):
    fields = {"another hash": {"hash": "0" * 64}, "another id": {"model": "other-1"}}.get(fault, {})
    if fault == "a changed graph":
        server.pages["/v1/model/head.onnx"] = server.pages["/v1/model/extractor.onnx"]
    if fault == "an old server":
        server.pages = {}
    assert enrol_with_own_model("--yes", **fields).refused("--model")
    assert [path.name for path in folder.iterdir()] == ["device.db"]
    assert privsdk("study", "status").refused("not enrolled")


def test_the_form_is_shown_before_joining_and_again_later(privsdk, enrol, server):
    form = {
        "consent": {"version": "2026-01", "text": "We ask.\n\nYou decide.\x1b[2J"},
        "delete_on": "2099-01-01",
    }
    server.pages["/v1/study"] = (200, STUDY.model_dump() | form)
    shown = enrol("--yes", endpoints="speech_rate:passage").out
    assert shown.startswith("We ask.\n\nYou decide.") and "\x1b" not in shown
    assert "on 2099-01-01" in shown and "For speech rate in passage, it also sends" in shown
    assert [(each["version"], each["with_text"]) for each in server.agreements] == [("2026-01", True)]
    again = privsdk("study", "consent").out
    assert again.startswith(shown.removesuffix("Enrolled.\n")) and "You agreed on 20" in again


def test_stopping_keeps_nothing_of_the_voice_here(privsdk, enrol, recordings, server, restart, folder):
    enrol("--yes")
    privsdk("study", "queue", recordings[0], "--task", "story")
    assert b'"rows":[[' in (folder / "device.db").read_bytes()
    assert "keeps what you sent" in privsdk("study", "stop", "--yes").out
    assert [path for path, *_ in server.requests] == ["/v1/stop"]
    assert b'"rows":[[' not in (folder / "device.db").read_bytes() and not queued(restart())
    assert "You have stopped" in privsdk("study", "status").out
    assert privsdk("study", "queue", recordings[1], "--task", "story").refused("stopped")


def test_a_recording_can_be_redone(privsdk, enrol, recordings, server, restart):
    server.pages["/v1/study"] = (200, STUDY.model_dump() | {"record_versions": [1, 2, 3]})
    enrol("--yes")
    privsdk("study", "queue", recordings[0], "--task", "story")
    assert privsdk("study", "queue", recordings[1], "--redo").refused("only a task")
    assert "1 of 3" in privsdk("study", "queue", recordings[1], "--task", "story", "--redo").out
    assert [record.redo for record in queued(restart())] == [None, True]
