"""One participant's device: it takes features, and queues what the study may have of them."""

import hashlib
import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import typer

from privsdk._core.errors import PrivsdkError
from privsdk._core.features import Features, Meta
from privsdk._core.model import Model, describe_model
from privsdk._core.records import coding
from privsdk._core.records.levels import RecordMaker, default_clip, require_sealing
from privsdk._core.records.link import Link, parse_link
from privsdk._core.records.record import HOUR_SECONDS, Noise, Record
from privsdk._device.clock import TOLERANCE_SECONDS, ClockCheck
from privsdk._device.enrolment import ModelMissing, is_renewal, pinned_model, validate_settings
from privsdk._device.ledger import BudgetSpent, Ledger
from privsdk._device.periods import Periods
from privsdk._device.queue import Queue, QueueFull
from privsdk._device.sessions import Session, Sessions
from privsdk._device.store import Store

__all__ = ["BudgetSpent", "Device", "ModelMissing", "QueueFull", "Status", "validate_settings"]

# A session that holds this many values becomes a record early. At rank 1 that is more than a day of speech.
_MAX_SESSION_VALUES = 600_000
# Of a longer file, an unordered record is drawn from evenly spaced windows.
_MAX_FILE_VALUES = 6_000_000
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


class Device:
    """Each change is on disk when its call returns. Processes may share a folder; threads need one each."""

    def __init__(self, folder: Path | None = None, clock: Callable[[], float] = time.time) -> None:
        # A record cannot state a time outside this range.
        self.clock: Callable[[], float] = lambda: min(max(clock(), 0), _LAST_SECOND)
        self._store = Store(folder or Path(typer.get_app_dir("privsdk", roaming=False)))
        self.queue = Queue(self._store)
        self.ledger = Ledger(self._store)
        self.transaction = self._store.transaction
        self._sessions = Sessions(self._store)
        self._load_model = lru_cache(1)(pinned_model)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._store.close()

    @property
    def is_enrolled(self) -> bool:
        return self._enrolment("link") is not None

    @property
    def link(self) -> Link:
        if (text := self._enrolment("link")) is None:
            raise PrivsdkError(f"{self._store.path.parent}: not enrolled; run `privsdk study enrol LINK`")
        return parse_link(text)

    @property
    def model(self) -> Model:
        return self._load_model(self.link, self._enrolment("model"))

    @property
    def epsilon(self) -> float | None:
        return self._enrolment("epsilon")

    @property
    def is_withdrawing(self) -> bool:
        return bool(self._enrolment("withdrawing"))

    @property
    def last_contact(self) -> float | None:
        return self._enrolment("last_contact")

    @property
    def not_before(self) -> float:
        """Until when the server has asked to be left alone."""
        return self._enrolment("not_before")

    @property
    def period_seconds(self) -> int:
        return self.link.period_hours * HOUR_SECONDS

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
        self._store.run("UPDATE enrolment SET last_contact = ?, clock_error = ?, not_before = 0", now, error)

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
            )

    def enrol(self, link_text: str, model: str | None = None) -> None:
        """Join a study, or renew the token. `model` is needed only if the study's is not bundled."""
        link = parse_link(link_text)
        if self.is_withdrawing:
            if is_renewal(link, self.link):
                # The old token may be revoked, and then only this one can finish the withdrawal.
                self._store.run("UPDATE enrolment SET link = ?", link.format())
            raise PrivsdkError(
                f"not enrolled, as the withdrawal from {self.link.name} is unfinished; "
                "run `privsdk study withdraw`, and then ask for a new link"
            )
        source = str(Path(model).resolve()) if model and Path(model).is_dir() else link.model
        with self.transaction():
            if self.is_enrolled:
                if not is_renewal(link, self.link):
                    raise PrivsdkError(
                        f"already enrolled in {self.link.name}; "
                        "first run `privsdk study leave` or `privsdk study withdraw`"
                    )
                source = source if model else self._enrolment("model")
                self._store.run("UPDATE enrolment SET link = ?, model = ?", link.format(), source)
            else:
                self._store.run("INSERT INTO enrolment (link, model) VALUES (?, ?)", link.format(), source)
                if link.budget:
                    # A link can lower the device's budget. Only its owner can raise it.
                    self.set_privacy(link.epsilon, min(link.budget, self.ledger.budget or math.inf))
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
            require_sealing(self.model.card)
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

    def begin_withdrawal(self) -> None:
        """Stop at once and delete what is unsent. The token stays until the server has been told."""
        with self.transaction():
            self._store.run("UPDATE enrolment SET withdrawing = 1")
            self.ledger.commit()
            self.queue.clear()
            self._sessions.clear()

    def forget(self) -> None:
        """Delete the token and all that is unsent. The ledger stays."""
        with self.transaction():
            self.begin_withdrawal()
            self._store.run("DELETE FROM enrolment")

    def check(self) -> None:
        """Raise if `add` would refuse any features now."""
        self.close_periods()
        self._require_open()

    def add(self, features: Features, task: str | None = None, at: float | None = None) -> None:
        """Keep `features` for the record of the period that holds `at`, in seconds since 1970, or now."""
        at = self._prepare(task, at)
        with self.transaction():
            self._admit(features.meta)
            self._release_if_large(self._keep(features, task, at))

    def add_recording(
        self, meta: Meta, blocks: Iterable[Features], name: str, task: str | None, at: float | None
    ) -> bool:
        """Like `add`, in flat memory. Return False, and keep nothing, if it was added before.

        Two recordings are the same if their windows and `name` are.
        """
        at = self._prepare(task, at)
        with self._store.savepoint() as undo:
            self._admit(meta)
            start, step = self._period_start(at), 1
            if self.link.level == "unordered" and not self.epsilon:
                step = math.ceil(meta.windows * coding.width(self.model.card) / _MAX_FILE_VALUES) or 1
            if step > 1 and (earlier := self._sessions.get(start, task or "")):
                # Its windows were all kept, and would outweigh these.
                self._release(earlier)
            # Silence on another day, or in another task, is news.
            digest = hashlib.sha256(f"{name} {meta.windows or (start, task)}".encode())
            session = None
            for block in blocks:
                digest.update(block.vectors.tobytes() + block.starts.tobytes())
                if session and self.link.level == "ordered":
                    self._release_if_large(session)
                session = self._keep(block, task, at, step)
            if session:
                self._release_if_large(session)
            if not (is_new := self._sessions.note_recording(digest.digest(), start)):
                undo()
            return is_new

    def flush(self) -> int:
        """End the listening session, and return how many records that queued. Noise waits for its period."""
        with self.transaction():
            if self.epsilon:
                return self.close_periods()
            return sum(map(self._release, self._sessions.before(math.inf)))

    def close_periods(self, now: float | None = None) -> int:
        """Queue the records of periods that have ended, and return how many."""
        with self.transaction():
            if not self.is_enrolled or self.is_withdrawing:
                return 0
            now = self.clock() if now is None else now
            if self.epsilon:
                if (lead := self._clock_check.lead(self.clock())) > 0:
                    now = min(now, self.clock() - lead)
                return self._periods.close(now, self._noisy)
            return sum(map(self._release, self._sessions.before(self._period_start(now))))

    def enqueue(self, *records: Record) -> None:
        """Queue records that were made elsewhere."""
        with self.transaction():
            self._require_open()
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

    def _admit(self, meta: Meta) -> None:
        self._require_open()
        card = self.model.card
        if (meta.model_id, meta.model_hash) != (card.id, card.hash):
            raise PrivsdkError(
                f"made by the model {describe_model(meta.model_id, meta.model_hash)}, and the study uses "
                f"{describe_model(card.id, card.hash)}; extract with that one"
            )
        if meta.settings.vad != "auto":
            raise PrivsdkError("speech detection was off, and a record holds speech only; use --vad auto")

    def _keep(self, features: Features, task: str | None, at: float, step: int = 1) -> Session:
        rows, start = coding.to_rows(features.vectors, self.model.card), self._period_start(at)
        if self.epsilon:
            return self._sessions.add(start, "", rows, "no speech")
        session = self._sessions.add(start, task or "", rows, features.meta.reason or "no speech")
        if self.link.level != "pooled" and len(rows):
            self._sessions.keep_windows(session, rows[::step], features.starts[::step])
        return session

    def _release_if_large(self, session: Session) -> None:
        keeps_windows = not self.epsilon and self.link.level != "pooled"
        if keeps_windows and session.windows * len(session.total) >= _MAX_SESSION_VALUES:
            self._release(session)

    def _require_open(self) -> None:
        name = self.link.name
        if self.is_withdrawing:
            raise PrivsdkError(f"withdrawing from {name}; finish with `privsdk study withdraw`")
        if epsilon := self.epsilon:
            self.ledger.require(epsilon)
        self.queue.require_room()

    def _release(self, session: Session) -> int:
        maker, level = self._maker(session.period_start, session.task), self.link.level
        if not session.windows:
            records = [maker.missing(level, session.reason)]
        elif level == "pooled":
            records = [maker.pooled(session.total, session.windows)]
        else:
            rows, starts = self._sessions.windows(session)
            records = (
                maker.ordered(rows, starts)
                if level == "ordered"
                else [maker.unordered(rows, session.windows)]
            )
        for record in records:
            self.queue.put(record)
        self._sessions.remove(session)
        return len(records)

    def _noisy(self, start: int) -> Record:
        sealing = require_sealing(self.model.card)
        noise = Noise(epsilon=self._enrolment("epsilon"), clip=self.link.clip or default_clip(sealing))
        session = self._sessions.get(start, "") or Session(start, "", 0, np.zeros(0), "no speech")
        return self._maker(start, "").noisy(session.total, session.windows, noise)

    def _maker(self, period_start: int, task: str) -> RecordMaker:
        return RecordMaker(self.model.card, period_start, self.link.period_hours, task or None)

    @property
    def _periods(self) -> Periods:
        epsilon = self._enrolment("epsilon")
        return Periods(self.ledger, self.queue, self._sessions, epsilon, self.period_seconds)

    @property
    def _clock_check(self) -> ClockCheck:
        return ClockCheck(self.last_contact or 0, self._enrolment("clock_error") or 0)

    def _period_start(self, moment: float) -> int:
        return int(moment - moment % self.period_seconds)

    def _enrolment(self, column: str) -> Any:
        return self._store.value(f"SELECT {column} FROM enrolment")
