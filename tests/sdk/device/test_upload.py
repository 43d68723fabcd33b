import shutil
from email.utils import formatdate

import httpx
import pytest

from privsdk import PrivsdkError
from privsdk._device.transport import Response
from privsdk._device.upload import Unavailable, is_due, upload, withdraw
from privsdk._protocol.levels import RecordMaker

from .examples import CARD, DAY, MODEL, START, link, speech


@pytest.fixture
def device(enrolled, server):
    device = enrolled(server=server.url)
    for _ in range(5):
        device.queue.put(RecordMaker(CARD).missing("unordered", "no speech"))
    return device


def batches(server):
    return [[record["id"] for record in records] for _, _, records in server.requests]


def test_the_queue_goes_in_order_and_in_batches(device, server):
    ids = device.queue.ids()
    assert upload(device, batch=2).sent == 5
    assert batches(server) == [ids[:2], ids[2:4], ids[4:]]
    assert server.requests[0][:2] == ("/v1/records", f"Bearer {device.link.token}")
    assert device.queue.size_bytes == 0


def test_a_heartbeat_is_due_daily(device, server, clock):
    upload(device)
    clock.now += DAY / 2
    assert not is_due(device)
    clock.now += DAY / 2
    assert is_due(device)
    assert upload(device).sent == 0
    assert batches(server)[1:] == [[]] and not is_due(device)


def test_failures_back_off_and_lose_nothing(device, server, clock):
    short = (200, {"stored": 4, "duplicates": 0})
    server.script = ["hang up", (500, b""), (200, b"<html>Sign in"), short, (408, []), (502, b"\xff")]
    with pytest.raises(Unavailable, match="nothing is lost"):
        upload(device, sleep=clock.sleep)
    assert len(clock.sleeps) == 5
    assert all(2**n / 2 <= wait <= 2**n for n, wait in enumerate(clock.sleeps))
    assert len(device.queue.ids()) == 5 and device.last_contact is None
    assert upload(device).sent == 5


def test_a_retry_resends_the_same_noise_and_debits_once(enrolled, restart, server, clock):
    device = enrolled(epsilon=1, budget=9, server=server.url)
    clock.now += DAY
    server.script = [None, "hang up"]
    with pytest.raises(Unavailable):
        upload(device, attempts=1)
    assert upload(restart()).sent == 1
    assert server.requests[1] == server.requests[3] and device.ledger.spent == 1


def test_retry_after_is_honoured_even_across_restarts(device, restart, server, clock):
    server.script = [(429, {}, ("Retry-After", "90")), (503, b"", ("Retry-After", "3600"))]
    for attempt in (device, restart()):
        with pytest.raises(Unavailable, match="3600 s"):
            upload(attempt, sleep=clock.sleep)
    assert (clock.sleeps, len(server.requests)) == ([90], 2)
    clock.now += 3590
    assert upload(device, sleep=clock.sleep).sent == 5
    assert clock.sleeps == [90, 10]


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        (formatdate(START + 120, usegmt=True), 120),
        (formatdate(0), 0),
        ("9" * 400, DAY),
        ("-5", None),
        ("", None),
    ],
    ids=range(5),
)
def test_retry_after_may_be_a_date(header, seconds):
    assert Response(429, b"", httpx.Headers({"Retry-After": header})).retry_after(START) == seconds


def test_a_rejected_record_does_not_block_the_rest(device, server):
    ids = device.queue.ids()
    server.script = [(422, {"rejected": [{"index": 1, "message": "wrong\nshape"}]})]
    result = upload(device)
    assert (result.sent, result.rejected, device.queue.rejected()) == (4, 1, {ids[1]: "wrong shape"})
    device.queue.retry_rejected()
    upload(device)
    assert batches(server) == [ids, ids[:1] + ids[2:], ids[1:2]]


def test_too_large_halves_the_batch_and_then_sets_aside(device, server):
    ids = device.queue.ids()
    server.script = [(413, b"<html>")] * 3
    assert upload(device).sent == 4
    assert list(device.queue.rejected()) == ids[:1]


@pytest.mark.parametrize(
    "answer",
    [
        (401, {}),
        (400, {}),
        (410, b"<html>"),
        (307, b"", ("Location", "/elsewhere")),
        (422, {"rejected": [{"index": 5}]}),
    ],
)
def test_other_refusals_stop_and_keep_the_queue(device, server, answer):
    server.script = [answer]
    with pytest.raises(PrivsdkError):
        upload(device)
    assert (len(device.queue.ids()), len(server.requests)) == (5, 1)


def test_plain_http_ignores_a_proxy(device, server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("no_proxy", "")
    upload(device)
    assert server.requests[0][0] == "/v1/records"


def test_withdrawal_by_the_study_empties_the_device(device, server):
    server.script = [(410, {"error": "withdrawn"})]
    with pytest.raises(PrivsdkError, match="withdrawn"):
        upload(device)
    assert not device.is_enrolled and not device.queue.ids()


def test_withdrawing_offline_stops_at_once_and_finishes_later(device, server):
    server.script = ["hang up"]
    with pytest.raises(Unavailable):
        withdraw(device, attempts=1)
    assert not device.queue.ids()
    with pytest.raises(PrivsdkError, match="withdrawing"):
        device.add(speech())
    with pytest.raises(PrivsdkError, match="complete"):
        upload(device)
    assert [path for path, _, _ in server.requests] == ["/v1/withdrawal"] * 2
    assert not device.is_enrolled


@pytest.mark.parametrize("study", [{}, {"study": "0" * 32}])
def test_nobody_enrols_during_a_withdrawal_but_a_new_token_can_finish_it(device, server, privsdk, study):
    server.script = [(401, {"error": "invalid_token"})]
    assert privsdk("study", "withdraw", "--yes").refused("revoked", "recording has stopped")
    new = link(server=server.url, token="n" * 43, **study)
    result = privsdk("study", "enrol", new, "--yes")
    assert result.refused("withdrawal", "unfinished") and not result.out
    assert privsdk("study", "withdraw", "--yes").status == 0
    assert server.requests[-1][1].endswith("n" * 43) == (not study)


def test_a_study_joined_during_an_upload_is_not_sent_to_the_old_one(device, enrolled, restart, server):
    def change_study(_):
        restart().forget()
        enrolled(study="0" * 32, server=server.url).queue.put(
            RecordMaker(CARD).missing("unordered", "no speech")
        )

    with pytest.raises(Unavailable, match="enrolment changed"):
        upload(device, on_ack=change_study)
    assert (len(server.requests), len(device.queue.ids())) == (1, 1)


def test_the_queue_is_sent_even_if_the_model_has_gone(device, restart, server, clock, tmp_path):
    copy = shutil.copytree(MODEL.folder, tmp_path / "model")
    device.enrol(link(server=server.url), str(copy))
    device.add(speech())
    shutil.rmtree(copy)
    clock.now += DAY
    assert upload(restart()).sent == 5


def test_an_old_link_that_is_given_offline_does_not_strand_the_withdrawal(device, restart, server):
    token, old = device.link.token, device.link.model_copy(update={"token": "o" * 43})
    server.script = [(503, b""), (401, {"error": "invalid_token", "replaced": True})]
    with pytest.raises(Unavailable):
        withdraw(device, attempts=1, link=old)
    withdraw(restart(), attempts=1)
    assert not device.is_enrolled and server.requests[-1][1] == f"Bearer {token}"
