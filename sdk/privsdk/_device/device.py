"""One participant's device: it takes features or measures, and queues what the study may have of them."""

import math
import secrets
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Self

import typer

from privsdk._change.session import Session
from privsdk._core.errors import PrivsdkError
from privsdk._core.features import Features, Meta
from privsdk._device.baselines import Baselines, TaskStatus
from privsdk._device.changes import Changes, require_datable
from privsdk._device.clock import TOLERANCE_SECONDS, ClockCheck, midnight
from privsdk._device.drafts import Drafts
from privsdk._device.enrolment import (
    Enrolment,
    ModelMissing,
    pinned_measures,
    validate_settings,
)
from privsdk._device.ledger import BudgetSpent, Ledger
from privsdk._device.own_voice import OwnVoice, VoiceStatus
from privsdk._device.periods import Periods
from privsdk._device.queue import Queue, QueueFull
from privsdk._device.sessions import Sessions
from privsdk._device.store import Store
from privsdk._device.vectors import Vectors
from privsdk._protocol.change import NoisyChangeRecord
from privsdk._protocol.description import DeviceState, StudyDescription
from privsdk._protocol.levels import require_sealing
from privsdk._protocol.link import Link, parse_link
from privsdk._protocol.noise import require_opendp
from privsdk._protocol.record import Record

__all__ = ["BudgetSpent", "Device", "ModelMissing", "QueueFull", "Status", "validate_settings"]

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
    clock_warning: str | None
    closed: bool
    finished: bool
    """Whether the participant's time in the study is over."""
    tasks: list[TaskStatus]
    voice: VoiceStatus | None
    """None unless the study checks who speaks."""


class Device(Enrolment):
    """Each change is on disk when its call returns. Processes may share a folder; threads need one each."""

    def __init__(self, folder: Path | None = None, clock: Callable[[], float] = time.time) -> None:
        # A record cannot state a time outside this range.
        self.clock: Callable[[], float] = lambda: min(max(clock(), 0), _LAST_SECOND)
        super().__init__(Store(folder or Path(typer.get_app_dir("privsdk", roaming=False))))
        self.queue = Queue(self._store)
        self.ledger = Ledger(self._store)
        self.voice = OwnVoice(self._store)
        self.transaction = self._store.transaction
        self._sessions = Sessions(self._store)
        self._baselines = Baselines(self._store)
        self._drafts = Drafts(self._store)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._store.close()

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
        if self.epsilon and self.ledger.closed_until > now + self.period_seconds:
            return "this device's clock once said a later date; set it right, and then run `privsdk upload`"
        return None

    def note_contact(self, server_time: float | None) -> None:
        now = self.clock()
        error = 0 if server_time is None else now - server_time
        update = "UPDATE enrolment SET last_contact = ?, clock_error = ?, not_before = 0"
        self._store.run(update, now, error)

    def confirm_periods(self, server_time: float | None) -> bool:
        """Leave queued only such noise as may be sent at `server_time`. Return whether a date was undone."""
        with self.transaction():
            now = self.clock()
            corrected = server_time is not None and self._periods.correct(now, server_time)
            # Without its model a device can close no period, but it can still send what is queued.
            with suppress(ModelMissing):
                self.close_periods(min(now, (server_time or now) + TOLERANCE_SECONDS))
            self._periods.commit()
            return corrected

    def hold_off(self, seconds: float) -> None:
        self._store.run("UPDATE enrolment SET not_before = ?", self.clock() + seconds)

    def status(self) -> Status:
        with self.transaction():
            study, today = self.description, self.today
            closed, finished = self.is_closed, self.is_finished(today)
            return Status(
                queued=len(self.queue.ids()),
                rejected=len(self.queue.rejected()),
                queued_bytes=self.queue.size_bytes,
                max_bytes=self.queue.max_bytes,
                epsilon=self.epsilon,
                spent=self.ledger.spent,
                budget=self.ledger.budget,
                period_end=self.ledger.closed_until + self.period_seconds if self.epsilon else None,
                last_contact=self.last_contact,
                withdrawing=self.is_withdrawing,
                clock_warning=self.clock_warning,
                closed=closed,
                finished=finished,
                tasks=self._baselines.statuses(study, today, not (closed or finished)) if study else [],
                voice=self.voice.status(),
            )

    def enrol(self, link_text: str, model: str | None = None, study: StudyDescription | None = None) -> None:
        """Join, or renew the token. Give `study` if it follows change, or `model` if that is not bundled."""
        link = parse_link(link_text)
        # Outside the transaction too, as a refusal may keep the token.
        self.admit(link)
        source = str(Path(model).resolve()) if model and Path(model).is_dir() else link.model
        with self.transaction():
            self.admit(link)
            if self.is_enrolled:
                source = source if model else self._enrolment("model")
                self._store.run("UPDATE enrolment SET link = ?, model = ?", link.format(), source)
            else:
                insert = "INSERT INTO enrolment (link, model, joining_id) VALUES (?, ?, ?)"
                self._store.run(insert, link.format(), source, secrets.token_hex(16))
                if study:
                    self.describe(study)
                    self._require_running(self.today)
                    self.voice.begin(study)
                if link.budget:
                    # A link can lower the device's budget. Only its owner can raise it.
                    self.set_privacy(link.epsilon, min(link.budget, self.ledger.budget or math.inf))
            if link.follows_change:
                assert study
                pinned_measures(link)
                self.describe(study)
            else:
                self._load_model(link, source)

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
            if not link.follows_change:
                require_sealing(self.model.card)
            elif not link.epsilon:
                raise PrivsdkError(
                    f"{link.name} follows each person, which noise would hide; leave --epsilon out"
                )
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
                self.ledger.begin(self.clock(), self.period_seconds)
            self._store.run("UPDATE enrolment SET epsilon = ?", epsilon)

    def begin_withdrawal(self, newer: Link | None = None) -> None:
        """Stop, and delete the voiceprints and what is unsent. The token stays until the server is told.

        A `newer` link replaces it for that alone, so its consent form need not be agreed to.
        """
        with self.transaction():
            if newer and self.holds(newer):
                self._store.run("UPDATE enrolment SET link = ?", newer.format())
            self._store.run("UPDATE enrolment SET withdrawing = 1")
            self.ledger.commit()
            self.queue.clear()
            self._sessions.clear()
            self._drafts.clear()
            self._baselines.clear()
            self.voice.clear()

    def forget(self) -> None:
        """Delete the token and all that is unsent. The ledger stays."""
        with self.transaction():
            self.begin_withdrawal()
            self._store.run("DELETE FROM enrolment")
        shutil.rmtree(self.model_folder, ignore_errors=True)

    def check(self) -> None:
        """Raise if `add` would refuse any features now."""
        self.close_periods()
        self.require_open()

    def add(self, features: Features, task: str | None = None, at: float | None = None) -> None:
        """Keep `features` for the record of the period that holds `at`, in seconds since 1970, or now."""
        start = self.period_start(self._prepare(task, at))
        with self.transaction():
            self.require_open()
            self._vectors.add(features, task, start)

    def add_recording(
        self, meta: Meta, blocks: Iterable[Features], name: str, task: str | None, at: float | None
    ) -> bool:
        """Like `add`, in flat memory. Return False, and keep nothing, if it was added before.

        Two recordings are the same if their windows and `name` are.
        """
        start = self.period_start(self._prepare(task, at))
        with self._store.savepoint() as undo:
            self.require_open()
            if not (is_new := self._vectors.add_recording(meta, blocks, name, task, start)):
                undo()
            return is_new

    def add_session(
        self, session: Session, task: str | None, at: float | None = None, day: date | None = None
    ) -> None:
        """Fill the baseline of `task`, or compare with it. `day` is that of `at` unless it is given."""
        at = self._prepare(task, at)
        day = day or date.fromtimestamp(at)
        with self.transaction():
            self.require_open(day)
            if task is None and self.voice.for_listening() and session.others_share is None:
                raise PrivsdkError(f"{self.name} takes only your speech; measure it with this device's voice")
            self._changes.add(session, task, day, self.period_start(at))

    def add_recorded_session(self, session: Session, task: str | None, day: date | None = None) -> bool:
        """Like `add_session`. Return False, and keep nothing, if its recording was added before."""
        at = self._prepare(task, None)
        with self.transaction():
            if is_new := self._changes.note_recording(session, task, self.period_start(at)):
                self.add_session(session, task, at, day)
            return is_new

    def begin_listening(self, at: float, until: float) -> str:
        """Queue what listening had saved when it was killed, and return the id of a new draft.

        If the draft is still there at `until`, whatever next uses the device queues it.
        """
        require_datable(day := date.fromtimestamp(at))
        with self.transaction():
            self._queue_drafts(math.inf)
        with self.transaction():
            self.require_open(day)
            return self._drafts.begin(at, until)

    def save_listening(self, draft: str, session: Session, *, is_last: bool = False) -> bool:
        """Return False if the draft has been queued or deleted since. What it lacked is then given up."""
        with self.transaction():
            if (is_saved := self._drafts.save(draft, session)) and is_last:
                self._queue_drafts(math.inf)
            return is_saved

    def flush(self) -> int:
        """End the listening session, and return how many records that queued. Noise waits for its period."""
        with self.transaction():
            if self.epsilon:
                return self.close_periods()
            return self._release_before(math.inf)

    def close_periods(self, now: float | None = None) -> int:
        """Queue the records of periods that have ended, and return how many."""
        with self.transaction():
            if not self.is_enrolled or self.is_withdrawing:
                return 0
            now = self.clock() if now is None else now
            self._queue_drafts(now)
            if self.epsilon:
                if (lead := self._clock_check.lead(self.clock())) > 0:
                    now = min(now, self.clock() - lead)
                last_day = self.last_day
                end = midnight(last_day, 1) if last_day and self.is_finished(self.today) else math.inf
                return self._periods.close(now, end, self._noisy)
            return self._release_before(self.period_start(now))

    def enqueue(self, *records: Record) -> None:
        """Queue records that were made elsewhere."""
        with self.transaction():
            self.require_open()
            if self.epsilon or any(record.noise for record in records):
                raise PrivsdkError("records with noise pass through the ledger; add features instead")
            for record in records:
                self.queue.require_room()
                self.queue.put(record)

    def queued_ids(self) -> list[str]:
        return self.queue.ids()

    def _prepare(self, task: str | None, at: float | None) -> float:
        validate_settings(task=task)
        at = self.clock() if at is None else at
        # Committed by itself, so that a later refusal does not undo it.
        self.close_periods(at)
        return at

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
        if self.is_finished(day):
            raise PrivsdkError(f"you have finished {self.name}: your last day was {self.last_day}")
        if self.is_closed:
            way_out = "if it has opened again, run `privsdk upload` or enrol again"
            raise PrivsdkError(f"{self.name} is closed; {way_out}")

    def _queue_drafts(self, moment: float) -> None:
        """The study was open when they began, so nothing refuses them."""
        for session, at in self._drafts.take(moment):
            self._changes.add(session, None, date.fromtimestamp(at), self.period_start(at))

    def _release_before(self, moment: float) -> int:
        return sum(self._vectors.release(session) for session in self._sessions.before(moment))

    def _noisy(self, start: int) -> Record | NoisyChangeRecord:
        return (self._changes if self.link.follows_change else self._vectors).noisy(start)

    @property
    def _vectors(self) -> Vectors:
        link = self.link
        if link.level == "change" or link.level == "measures":
            raise PrivsdkError(f"{link.name} follows change, and takes recordings in place of features")
        return Vectors(link, link.level, self.model.card, self.epsilon, self._sessions, self.queue)

    @property
    def _changes(self) -> Changes:
        link, study, joining_id = self.link, self.description, self._enrolment("joining_id")
        assert study
        card = pinned_measures(link)
        stores = self._baselines, self._sessions, self.queue
        return Changes(link, card, study, self.epsilon, joining_id, self.today, *stores)

    @property
    def _periods(self) -> Periods:
        epsilon = self._enrolment("epsilon")
        return Periods(self.ledger, self.queue, self._sessions, epsilon, self.period_seconds)

    @property
    def _clock_check(self) -> ClockCheck:
        return ClockCheck(self.last_contact or 0, self._enrolment("clock_error") or 0)
