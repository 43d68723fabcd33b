"""The client of `docs/protocol.md`."""

import json
import random
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any, Self
from urllib.parse import urlsplit

import httpx

from privsdk._core.errors import PrivsdkError
from privsdk._core.records.link import is_loopback
from privsdk._device.device import Device, ModelMissing

MAX_BATCH = 500
# Short of a day, so that a client which looks every hour still reports daily.
HEARTBEAT_SECONDS = 22 * 3600
_BATCH_BYTES = 1_000_000
_MAX_ANSWER_BYTES = 1_000_000
_TIMEOUT_SECONDS = 60
_LONGEST_WAIT_SECONDS = 300
_LONGEST_RETRY_AFTER_SECONDS = 24 * 3600
_KEPT = "nothing is lost"

Sleep = Callable[[float], None]


class Unavailable(PrivsdkError):
    """The server could not be reached or was busy. Later may do."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}; {_KEPT}, try again later")
        self.cause = cause


@dataclass
class Uploaded:
    sent: int = 0
    rejected: int = 0


@dataclass(frozen=True)
class _Answer:
    status: int
    fields: dict[str, Any]
    retry_after: float | None

    def describe(self) -> str:
        message = self.fields.get("message")
        return f"status {self.status}" + (f", {_one_line(message)}" if message else "")


def upload(
    device: Device,
    batch: int = 100,
    attempts: int = 6,
    sleep: Sleep = time.sleep,
    on_ack: Callable[[list[str]], None] = lambda ids: None,
) -> Uploaded:
    """Send the queue, or a heartbeat if it is empty. Gives up after `attempts` failures in a row."""
    if device.is_withdrawing:
        withdraw(device, attempts, sleep)
        raise PrivsdkError("the withdrawal is now complete, and nothing more is sent")
    result = Uploaded()
    with _Connection(device, attempts, sleep) as server:
        heartbeat_due = True
        while True:
            with device.transaction():
                server.require_same_enrolment()
                _close_periods(device)
                records = device.queue.batch(batch, _BATCH_BYTES)
            if not records and not heartbeat_due:
                return result
            ids = list(records)
            answer = server.post("records", b'{"records":[' + b",".join(records.values()) + b"]}")
            if _acknowledges(answer, len(ids)):
                on_ack(ids)
                with device.transaction():
                    device.queue.remove(ids)
                    device.note_contact()
                result.sent += len(ids)
                heartbeat_due = False
                server.succeeded()
            elif answer.status == 413 and len(ids) > 1:
                batch = len(ids) // 2
            elif causes := _rejections(answer, ids):
                device.queue.set_aside(causes)
                result.rejected += len(causes)
                server.succeeded()
            elif answer.status == 410 and answer.fields.get("error") == "withdrawn":
                server.forget()
                raise PrivsdkError(
                    "the study has withdrawn this participant; the queue and token were deleted"
                )
            else:
                server.failed(answer)


def withdraw(device: Device, attempts: int = 6, sleep: Sleep = time.sleep) -> None:
    """Delete the participant's data here and on the server. If that is offline, a later upload finishes."""
    with _Connection(device, attempts, sleep, patient=False) as server:
        device.begin_withdrawal()
        while (answer := server.post("withdrawal", b"")).status != 204:
            server.failed(answer)
        server.forget()


def is_due(device: Device) -> bool:
    """Whether there is a record to send, a withdrawal to finish, or a heartbeat to give."""
    _close_periods(device)
    recent = 0 <= device.clock() - (device.last_contact or 0) < HEARTBEAT_SECONDS
    return not recent or device.is_withdrawing or bool(device.queue.ids())


def _close_periods(device: Device) -> None:
    """Without its model a device can close no period, but it can still send what is queued."""
    with suppress(ModelMissing):
        device.close_periods()


class _Connection:
    """Posts to the study's server, and waits between failures."""

    def __init__(self, device: Device, attempts: int, sleep: Sleep, patient: bool = True) -> None:
        link = device.link
        self._device, self._attempts, self._sleep, self._server = device, attempts, sleep, link.server
        self._link, self._failures = link, 0
        # Further off than any Retry-After, it only shows that the clock was set back.
        if patient and 0 < (wait := device.not_before - device.clock()) <= _LONGEST_RETRY_AFTER_SECONDS:
            self._wait(wait)
        # A transport of our own ignores HTTP_PROXY, to which plain HTTP would show the token.
        transport = httpx.HTTPTransport() if is_loopback(urlsplit(link.server).hostname or "") else None
        headers = {
            "Authorization": f"Bearer {link.token}",
            "Content-Type": "application/json",
            "Accept-Encoding": "identity",
            "User-Agent": "privsdk",
        }
        self._client = httpx.Client(headers=headers, timeout=_TIMEOUT_SECONDS, transport=transport)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def post(self, route: str, body: bytes) -> _Answer:
        while True:
            try:
                with self._client.stream("POST", f"{self._server}/v1/{route}", content=body) as response:
                    content = next(response.iter_raw(_MAX_ANSWER_BYTES), b"")
            except httpx.RequestError as error:
                self._back_off(f"no answer ({str(error) or type(error).__name__})", None)
                continue
            except (httpx.InvalidURL, UnicodeError) as error:
                raise PrivsdkError(f"{self._server}: is not a web address; ask for a new link") from error
            fields = None
            with suppress(ValueError, RecursionError):
                fields = json.loads(content)
            wait = retry_after(response.headers.get("Retry-After", ""), self._device.clock())
            return _Answer(response.status_code, fields if isinstance(fields, dict) else {}, wait)

    def require_same_enrolment(self) -> None:
        """Another process may change it, and one study must never get another's records."""
        if self._device.link != self._link:
            raise Unavailable("the enrolment changed during the upload")

    def forget(self) -> None:
        with self._device.transaction():
            self.require_same_enrolment()
            self._device.forget()

    def succeeded(self) -> None:
        self._failures = 0

    def failed(self, answer: _Answer) -> None:
        if answer.status == 401:
            raise PrivsdkError(
                f"{self._server}: the token is unknown or revoked; ask the study for a new link"
            )
        if answer.status == 200:
            self._back_off("the answer is not the study's, perhaps a Wi-Fi login page", None)
        elif answer.status in (408, 429) or answer.status >= 500:
            self._back_off(answer.describe(), answer.retry_after)
        else:
            raise PrivsdkError(f"{self._server}: {answer.describe()}; {_KEPT}, tell the study")

    def _back_off(self, cause: str, asked_seconds: float | None) -> None:
        self._failures += 1
        if asked_seconds:
            self._device.hold_off(asked_seconds)
        if self._failures >= self._attempts:
            raise Unavailable(f"{self._server}: {cause}")
        # At random, so that phones which lost the server together do not return together.
        backoff = min(_LONGEST_WAIT_SECONDS, 2 ** (self._failures - 1)) * random.uniform(0.5, 1)
        self._wait(max(backoff, asked_seconds or 0))

    def _wait(self, seconds: float) -> None:
        if seconds > _LONGEST_WAIT_SECONDS:
            raise Unavailable(f"{self._server}: asks for a pause of {seconds:.0f} s")
        self._sleep(seconds)


def retry_after(header: str, now: float) -> float | None:
    """Return the wait in seconds, up to a day, from a number or an HTTP date."""
    try:
        if header.isdecimal():
            seconds = float(header)
        else:
            date = parsedate_to_datetime(header)
            seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now
    except (ValueError, OverflowError):
        return None
    return min(max(seconds, 0), _LONGEST_RETRY_AFTER_SECONDS)


def _acknowledges(answer: _Answer, sent: int) -> bool:
    match answer.fields:
        case {"stored": int(stored), "duplicates": int(duplicates)}:
            return answer.status == 200 and stored + duplicates == sent
    return False


def _rejections(answer: _Answer, ids: list[str]) -> dict[str, str]:
    if answer.status == 413:
        return dict.fromkeys(ids, "too large for the server")
    listed = answer.fields.get("rejected")
    causes = {}
    for entry in listed if answer.status == 422 and isinstance(listed, list) else []:
        match entry:
            case {"index": int(index)} if 0 <= index < len(ids):
                causes[ids[index]] = _one_line(entry.get("message", "no cause given"))
    return causes


def _one_line(message: object) -> str:
    return " ".join(str(message)[:200].encode(errors="replace").decode().split())
