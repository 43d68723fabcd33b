"""The client of `docs/reference/protocol.md`."""

import random
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from privsdk._core.errors import PrivsdkError
from privsdk._device.device import Device
from privsdk._device.fetch import Withdrawn, describe_for, send_agreement, withdraw_link
from privsdk._device.transport import (
    LONGEST_RETRY_AFTER_SECONDS,
    Blocked,
    NoAnswer,
    Response,
    ask,
    one_line,
)
from privsdk._protocol.description import STATE_HEADER
from privsdk._protocol.link import Link
from privsdk._protocol.recorder import ModelMissing

MAX_BATCH = 500
# Short of a day, so that a client which looks every hour still reports daily.
HEARTBEAT_SECONDS = 22 * 3600
_BATCH_BYTES = 1_000_000
_LONGEST_WAIT_SECONDS = 300
_KEPT = "nothing is lost"
_WITHDRAWN = "this participant has withdrawn, and their data here is deleted too"

Sleep = Callable[[float], None]


class Unavailable(Blocked):
    """The server could not be reached or was busy. Later may do."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}; {_KEPT}, try again later")
        self.cause = cause


class Revoked(Blocked):
    """The token no longer works. Asking again still finds out about a withdrawal."""


@dataclass
class Uploaded:
    sent: int = 0
    rejected: int = 0
    corrected: bool = False
    """Whether periods that a wrong clock had opened or closed were put right."""
    is_refused: bool = False
    """Whether the study has ended, and took no heartbeat."""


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
        raise Withdrawn("the withdrawal is now complete, and nothing more is sent")
    if device.has_stopped:
        stop(device, attempts, sleep)
        return Uploaded(is_refused=True)
    result = Uploaded()
    with _Connection(device, attempts, sleep) as server:
        send_agreement(device)
        heartbeat_due, server_time = True, None
        while True:
            with device.transaction():
                server.require_same_enrolment()
                if not device.epsilon:
                    _close_periods(device)
                elif not heartbeat_due:
                    result.corrected |= device.confirm_periods(server_time)
                # Records with noise wait for a heartbeat, whose answer tells the server's time.
                is_waiting = device.epsilon and heartbeat_due
                records = {} if is_waiting else device.queue.batch(batch, _BATCH_BYTES)
            if not records and not heartbeat_due:
                break
            ids = list(records)
            answer = server.post("records", b'{"records":[' + b",".join(records.values()) + b"]}")
            if _acknowledges(answer, len(ids)):
                on_ack(ids)
                with device.transaction():
                    device.queue.remove(ids)
                    device.note_contact(answer.date)
                    # A closed study still takes earlier records, and the heartbeat that noise waits for.
                    if not (ids or device.epsilon):
                        device.note_closed(False)
                result.sent += len(ids)
                heartbeat_due, server_time = False, answer.date
                server.succeeded()
            elif answer.status == 413 and len(ids) > 1:
                batch = len(ids) // 2
            elif causes := _rejections(answer, ids):
                device.queue.set_aside(causes)
                result.rejected += len(causes)
                server.succeeded()
            elif answer.says(410, "withdrawn"):
                server.forget()
                raise Withdrawn(_WITHDRAWN)
            elif answer.says(403, "closed"):
                device.note_closed(True)
                if answer.fields.get("stopped") is True:
                    server.note_stopped()
                result.is_refused = True
                break
            else:
                server.failed(answer)
        server.refresh_description()
    if result.is_refused and device.queue.ids():
        raise Blocked(
            f"{device.name} is closed, and takes no more records; "
            "`privsdk study withdraw` still deletes your data"
        )
    return result


def withdraw(device: Device, attempts: int = 6, sleep: Sleep = time.sleep, link: Link | None = None) -> None:
    """Delete the participant's data here and on the server. If that is offline, a later upload finishes.

    With a `link`, it is that link's participant, who need not have agreed to its consent form.
    """
    if link and not device.holds(link):
        return withdraw_link(device.transport, link)
    device.begin_withdrawal(link)
    try:
        with _Connection(device, attempts, sleep, patient=False) as server:
            while (answer := server.post("withdrawal", b"")).status != 204 and not answer.says(
                410, "withdrawn"
            ):
                server.failed(answer)
            server.forget()
    except Revoked:
        if not device.use_spare_link():
            raise
        withdraw(device, attempts, sleep)


def stop(device: Device, attempts: int = 6, sleep: Sleep = time.sleep) -> None:
    """Stop taking part, and leave the study what it has. If that is offline, a later upload tells it."""
    link = device.link
    if device.is_withdrawing:
        raise PrivsdkError(f"withdrawing from {device.name}; finish with `privsdk study withdraw`")
    device.stop()
    if not device.is_stop_due:
        return
    with _Connection(device, attempts, sleep, patient=False) as server:
        send_agreement(device)
        while (answer := server.post("stop", b"")).status not in (204, 404, 405) and not answer.token_problem:
            if answer.says(410, "withdrawn"):
                server.forget()
                raise Withdrawn(_WITHDRAWN)
            server.failed(answer)
        server.note_stopped()
    if answer.status != 204:
        contact = " ".join(device.description.contact.split()) if device.description else ""
        raise PrivsdkError(
            f"you have stopped, but {link.server} could not be told; tell {contact or 'the study'}"
        )


def is_due(device: Device) -> bool:
    """Whether there is a record to send, a withdrawal to finish, or a heartbeat to give."""
    if device.has_stopped:
        return device.is_stop_due or device.is_withdrawing
    if not device.epsilon:
        _close_periods(device)
    elif not 0 <= device.clock() - device.ledger.closed_until < device.link.period_seconds:
        return True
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
        # A wait that is longer than any Retry-After can only mean that the clock was set back, so skip it.
        if patient and 0 < (wait := device.not_before - device.clock()) <= LONGEST_RETRY_AFTER_SECONDS:
            self._wait(wait)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._device.transport.close()

    def post(self, route: str, body: bytes) -> Response:
        while True:
            try:
                return ask(
                    self._device.transport, self._link, route, body, {STATE_HEADER: self._device.state}
                )
            except NoAnswer as error:
                self._back_off(f"no answer ({error})", None)

    def require_same_enrolment(self) -> None:
        """Another process may change it, and one study must never get another's records."""
        if self._device.link != self._link:
            raise Unavailable("the enrolment changed during the upload")

    def refresh_description(self) -> None:
        """The stored one serves until a later upload gets through."""
        try:
            description = describe_for(self._device, self._link)
        except Withdrawn:
            raise
        except PrivsdkError:
            return
        with self._device.transaction():
            if self._device.holds(self._link):
                self._device.describe(description)

    def forget(self) -> None:
        with self._device.transaction():
            self.require_same_enrolment()
            self._device.forget()

    def note_stopped(self) -> None:
        with self._device.transaction():
            self.require_same_enrolment()
            self._device.stop(tell=False)

    def succeeded(self) -> None:
        self._failures = 0

    def failed(self, answer: Response) -> None:
        if answer.token_problem:
            raise Revoked(f"{self._server}: {answer.token_problem}")
        if answer.status == 200:
            self._back_off("the answer is not the study's, perhaps a Wi-Fi login page", None)
        elif answer.status in (408, 429) or answer.status >= 500:
            self._back_off(answer.describe(), answer.retry_after(self._device.clock()))
        else:
            way_out = (
                "tell the study" if "error" in answer.fields else "try another network, or tell the study"
            )
            raise Blocked(f"{self._server}: {answer.describe()}; {_KEPT}, {way_out}")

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


def _acknowledges(answer: Response, sent: int) -> bool:
    match answer.fields:
        case {"stored": int(stored), "duplicates": int(duplicates)}:
            return answer.status == 200 and stored + duplicates == sent
    return False


def _rejections(answer: Response, ids: list[str]) -> dict[str, str]:
    if answer.status == 413:
        return dict.fromkeys(ids, "too large for the server")
    listed = answer.fields.get("rejected")
    causes = {}
    for entry in listed if answer.status == 422 and isinstance(listed, list) else []:
        match entry:
            case {"index": int(index)} if 0 <= index < len(ids):
                causes[ids[index]] = one_line(entry.get("message", "no cause given"))
    return causes
