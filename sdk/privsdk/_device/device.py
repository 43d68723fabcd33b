"""One participant's device: it takes features or measures, and queues what the study may have of them."""

import math
import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import Self

import typer

from privsdk._change.recorder import ChangeRecorder
from privsdk._change.session import Session
from privsdk._core.database import Database
from privsdk._core.errors import PrivsdkError
from privsdk._core.features import Features
from privsdk._device.clock import TOLERANCE_SECONDS, ClockCheck, midnight
from privsdk._device.enrolment import Agreement, Enrolment, validate_settings
from privsdk._device.ledger import Ledger
from privsdk._device.periods import Periods
from privsdk._device.queue import Queue
from privsdk._device.schema import FILE, MIGRATIONS, PERSONAL_TABLES
from privsdk._device.transport import Transport
from privsdk._protocol.buffers import PeriodBuffers
from privsdk._protocol.description import DeviceState, StudyDescription
from privsdk._protocol.link import Link, parse_link
from privsdk._protocol.noise import require_opendp
from privsdk._protocol.recorder import Host, ModelMissing, PreparedFile, Recorder, TaskStatus
from privsdk._vectors.recorder import VectorRecorder
from privsdk._voice.own import OwnVoice, VoiceStatus

_LAST_SECOND = 2**32 - 1


@dataclass(frozen=True)
class Status:
    queued: int
    rejected: int
    queued_bytes: int
    max_bytes: int
    epsilon: float | None
    spent: float
    budget: float | None
    period_end: int | None
    """When the next record with noise is due, in seconds since 1970."""
    last_contact: float | None
    withdrawing: bool
    stopped: bool
    clock_warning: str | None
    closed: bool
    finished: bool
    """Whether the participant's time in the study is over."""
    tasks: list[TaskStatus]
    voice: VoiceStatus | None
    """None unless the study checks who speaks."""


def choose_recorder(device: Host, link: Link) -> Recorder:
    """The one place where a device asks which kind of study it is in."""
    return (ChangeRecorder if link.follows_change else VectorRecorder)(device, link)


class Device(Enrolment):
    """Each change is on disk when its call returns. Processes may share a folder; threads need one each."""

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        clock: Callable[[], float] = time.time,
        *,
        transport: Transport | None = None,
        recorder: Callable[[Host, Link], Recorder] = choose_recorder,
    ) -> None:
        # A record cannot state a time outside this range.
        self.clock: Callable[[], float] = lambda: min(max(clock(), 0), _LAST_SECOND)
        super().__init__(
            Database(Path(folder or typer.get_app_dir("privsdk", roaming=False), FILE), MIGRATIONS)
        )
        self.transport = transport or Transport()
        self.queue, self.ledger = Queue(self.database), Ledger(self.database)
        self.buffers, self.voice = PeriodBuffers(self.database), OwnVoice(self.database)
        self.transaction = self.database.transaction
        # Made for each link, since the device may join another study, also in another process.
        self.recorder_for = lru_cache(1)(partial(recorder, self))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    @property
    def recorder(self) -> Recorder:
        return self.recorder_for(self.link)

    @property
    def measures_id(self) -> str | None:
        """Of the measures that its study of change is on."""
        return self.recorder.measures_id

    @property
    def today(self) -> date:
        return date.fromtimestamp(self.clock())

    @property
    def state(self) -> DeviceState:
        return "budget spent" if self.epsilon and not self.ledger.records_left(self.epsilon) else "active"

    @property
    def clock_warning(self) -> str | None:
        now = self.clock()
        if problem := self._clock_check.problem(now):
            outcome = "is not sent if its day is wrong" if self.epsilon else "may get the wrong date"
            return f"{problem}; set it right, as what is heard meanwhile {outcome}"
        if self.epsilon and self.ledger.closed_until > now + self.link.period_seconds:
            return "this device's clock once said a later date; set it right, and then run `privsdk upload`"
        return None

    def note_contact(self, server_time: float | None) -> None:
        now = self.clock()
        error = 0 if server_time is None else now - server_time
        update = "UPDATE enrolment SET last_contact = ?, clock_error = ?, not_before = 0"
        self.database.run(update, now, error)

    def confirm_periods(self, server_time: float | None) -> bool:
        """Take back records with noise whose period the server has not ended. Return whether a date moved."""
        with self.transaction():
            now = self.clock()
            corrected = server_time is not None and self._periods.correct(now, server_time)
            # Without its model a device can close no period, but it can still send what is queued.
            with suppress(ModelMissing):
                self.close_periods(min(now, (server_time or now) + TOLERANCE_SECONDS))
            self._periods.commit()
            return corrected

    def hold_off(self, seconds: float) -> None:
        self.database.run("UPDATE enrolment SET not_before = ?", self.clock() + seconds)

    def status(self) -> Status:
        with self.transaction():
            closed, finished = self.is_closed, self.is_finished(self.today)
            return Status(
                queued=len(self.queue.ids()),
                rejected=len(self.queue.rejected()),
                queued_bytes=self.queue.size_bytes,
                max_bytes=self.queue.max_bytes,
                epsilon=self.epsilon,
                spent=self.ledger.spent,
                budget=self.ledger.budget,
                period_end=self.ledger.closed_until + self.link.period_seconds if self.epsilon else None,
                last_contact=self.last_contact,
                withdrawing=self.is_withdrawing,
                stopped=self.has_stopped,
                clock_warning=self.clock_warning,
                closed=closed,
                finished=finished,
                tasks=self.recorder.tasks(not (closed or finished or self.has_stopped))
                if self.is_enrolled
                else [],
                voice=self.voice.status(),
            )

    def enrol(self, link_text: str, model: str | None = None, study: StudyDescription | None = None) -> None:
        """Join, or renew the token, offline. `fetch.prepare_joining` gives `model` and `study`."""
        link = parse_link(link_text)
        # Also before the transaction: a refusal during a withdrawal stores the token, and that must stay.
        self.admit(link)
        source = str(Path(model).resolve()) if model and Path(model).is_dir() else link.model
        with self.transaction():
            self.admit(link)
            if is_renewal := self.is_enrolled:
                source = source if model else self._enrolment("model")
                self.database.run("UPDATE enrolment SET link = ?, model = ?", link.format(), source)
            else:
                insert = "INSERT INTO enrolment (link, model, joining_id) VALUES (?, ?, ?)"
                self.database.run(insert, link.format(), source, secrets.token_hex(16))
            if study:
                self.describe(study)
            self.recorder.require_model()
            if not is_renewal:
                self._require_running(self.today)
                if self.recorder.checks_voice(study):
                    self.voice.begin()
                if link.budget:
                    # A link can lower the device's budget. Only its owner can raise it.
                    self.set_privacy(link.epsilon, min(link.budget, self.ledger.budget or math.inf))

    def agree(self, with_text: bool) -> None:
        """Note that the participant has just agreed to the link's form, for the server to be told."""
        now = datetime.fromtimestamp(int(self.clock()), UTC)
        agreement = Agreement(version=self.link.consent, with_text=with_text, agreed_at=now)
        self.database.run(
            "UPDATE enrolment SET agreement = ?, agreement_due = 1", agreement.model_dump_json()
        )

    def describe(self, study: StudyDescription) -> None:
        update = "UPDATE enrolment SET description = ?, closed = ?, last_day = ?"
        self.database.run(
            update, study.model_dump_json(), study.closed, study.last_day and str(study.last_day)
        )
        if study.stopped:
            self.stop(tell=False)

    def set_privacy(self, epsilon: float | None, budget: float | None) -> None:
        """Add noise, or more noise than the study asks for, and set the most ε to spend in all."""
        validate_settings(epsilon=epsilon, budget=budget)
        with self.transaction():
            link = self.link
            self.close_periods()
            if budget is not None:
                self.ledger.budget = budget
            if epsilon is None:
                return
            require_opendp()
            self.recorder.require_noise_allowed()
            if epsilon > (link.epsilon or math.inf):
                raise PrivsdkError(
                    f"the study allows an epsilon of {link.epsilon:g} at most; give a lower one"
                )
            if self.ledger.budget is None:
                raise PrivsdkError(
                    "--epsilon is spent again in every period; give the total too, as --budget"
                )
            if self.epsilon is None:
                self.flush()
                self.ledger.begin(self.clock(), self.link.period_seconds)
            self.database.run("UPDATE enrolment SET epsilon = ?", epsilon)

    def begin_withdrawal(self, link: Link | None = None) -> None:
        """Stop, and delete the voiceprints and what is unsent. The token stays until the server is told.

        Another `link` is tried first, and for that alone, so its consent form need not be agreed to.
        """
        with self.transaction():
            if link and self.holds(link):
                self._withdraw_with(link)
            self.database.run("UPDATE enrolment SET withdrawing = 1")
            self._delete_speech()

    def stop(self, *, tell: bool = True) -> None:
        """Stop for good, and delete the voiceprints and what is unsent. The link stays, to withdraw with."""
        with self.transaction():
            is_due = tell and (self.is_stop_due or not self.has_stopped)
            self.database.run("UPDATE enrolment SET stopped = 1, stop_due = ?", is_due)
            self._delete_speech()

    def _delete_speech(self) -> None:
        self.ledger.commit()
        for table in PERSONAL_TABLES:
            self.database.run(f"DELETE FROM {table}")

    def forget(self) -> None:
        """Delete the token and all that is unsent. The ledger stays."""
        with self.transaction():
            self.begin_withdrawal()
            self.database.run("DELETE FROM enrolment")
        shutil.rmtree(self.model_folder, ignore_errors=True)

    def check(self) -> None:
        """Raise if `add` would refuse everything now."""
        self.close_periods()
        self.require_open()

    def add(
        self,
        heard: Features | Session,
        task: str | None = None,
        at: float | None = None,
        day: date | None = None,
        *,
        redo: bool = False,
    ) -> None:
        """Take what was heard at `at`, in seconds since 1970, or now. `day` is that of `at` unless given.

        With `redo`, a usable session replaces that day's earlier ones of the task.
        """
        self.check_redo(task, redo)
        with self.adding(task, at, day) as (start, day):
            self.recorder.add(heard, task, start, day, redo)

    @contextmanager
    def adding(
        self, task: str | None, at: float | None, day: date | None = None
    ) -> Iterator[tuple[int, date]]:
        """A transaction in which the study takes speech. It yields the start of the period, and the day."""
        start, day = self._place(task, at, day)
        with self.transaction():
            self.require_open(day)
            yield start, day

    def add_file(
        self, file: PreparedFile, at: float | None = None, day: date | None = None, *, redo: bool = False
    ) -> bool:
        """Like `add`. Return False, and keep nothing, if its recording was added before."""
        self.check_redo(file.task, redo)
        start, day = self._place(file.task, at, day)
        with self.database.savepoint() as undo:
            self.require_open(day)
            if not (is_new := file.add(start, day, redo)):
                undo()
            return is_new

    def check_redo(self, task: str | None, redo: bool) -> None:
        if redo and not (task and self.measures_id):
            raise PrivsdkError("only a task in a study of change can be redone; name one, or leave redo out")

    def flush(self) -> int:
        """End the listening session, and return how many records that queued. Noise waits for its period."""
        with self.transaction():
            if self.epsilon:
                return self.close_periods()
            return self.recorder.flush()

    def close_periods(self, now: float | None = None) -> int:
        """Queue the records of periods that have ended, and return how many."""
        with self.transaction():
            if not self.is_enrolled or self.is_withdrawing or self.has_stopped:
                return 0
            now = self.clock() if now is None else now
            released = self.recorder.queue_ended(now)
            if not self.epsilon:
                return released
            if (lead := self._clock_check.lead(self.clock())) > 0:
                now = min(now, self.clock() - lead)
            last_day = self.last_day
            end = midnight(last_day, 1) if last_day and self.is_finished(self.today) else math.inf
            return self._periods.close(now, end, self.recorder.noisy)

    def _place(self, task: str | None, at: float | None, day: date | None) -> tuple[int, date]:
        """Close earlier periods, and return the start of the period and the day that hold `at`."""
        validate_settings(task=task)
        at = self.clock() if at is None else at
        # Closing is committed by itself, so that a refusal of the new speech does not undo it.
        self.close_periods(at)
        return self.link.period_start(at), day or date.fromtimestamp(at)

    def require_open(self, day: date | None = None) -> None:
        """Raise unless the study takes speech of `day`, or of today."""
        name = self.name
        if self.is_withdrawing:
            raise PrivsdkError(f"withdrawing from {name}; finish with `privsdk study withdraw`")
        self._require_running(day or self.today)
        if epsilon := self.epsilon:
            require_opendp()
            self.ledger.require(epsilon)
        self.queue.require_room()

    def _require_running(self, day: date) -> None:
        if self.has_stopped:
            raise PrivsdkError(f"you have stopped taking part in {self.name}, so nothing more is recorded")
        if self.is_finished(day):
            raise PrivsdkError(f"you have finished {self.name}: your last day was {self.last_day}")
        if self.is_closed:
            way_out = "if it has opened again, run `privsdk upload` or enrol again"
            raise PrivsdkError(f"{self.name} is closed; {way_out}")

    @property
    def _periods(self) -> Periods:
        epsilon = self._enrolment("epsilon")
        return Periods(self.ledger, self.queue, self.buffers, epsilon, self.link.period_seconds)

    @property
    def _clock_check(self) -> ClockCheck:
        return ClockCheck(self.last_contact or 0, self._enrolment("clock_error") or 0)
