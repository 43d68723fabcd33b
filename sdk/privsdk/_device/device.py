"""One participant's device: it takes features, and queues what the study may have of them."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import typer
from pydantic import TypeAdapter, ValidationError

from privsdk._core.errors import PrivsdkError
from privsdk._core.features import Features
from privsdk._core.model import Model, describe_model, load_model
from privsdk._core.records import coding
from privsdk._core.records.levels import RecordMaker, default_clip, require_sealing
from privsdk._core.records.link import Budget, Link, parse_link
from privsdk._core.records.record import HOUR_SECONDS, Epsilon, Noise, Record, Task
from privsdk._device.ledger import BudgetSpent, Ledger
from privsdk._device.queue import Queue, QueueFull
from privsdk._device.sessions import Session, Sessions
from privsdk._device.store import Store

__all__ = ["BudgetSpent", "Device", "ModelMissing", "QueueFull", "Status", "validate_settings"]

# A session that holds this many values becomes a record early. At rank 1 that is more than a day of speech.
_MAX_SESSION_VALUES = 600_000
_RENEWABLE = {"server", "token", "name", "consent", "listen", "every", "budget"}
_ADAPTERS: dict[str, TypeAdapter[Any]] = {
    "task": TypeAdapter(Task | None),
    "epsilon": TypeAdapter(Epsilon | None),
    "budget": TypeAdapter(Budget | None),
}


class ModelMissing(PrivsdkError):
    """The model that the study pins is not where it was."""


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


class Device:
    """Each change is on disk when its call returns. Processes may share a folder; threads need one each."""

    def __init__(self, folder: Path | None = None, clock: Callable[[], float] = time.time) -> None:
        self.clock = clock
        self._store = Store(folder or Path(typer.get_app_dir("privsdk", roaming=False)))
        self.queue = Queue(self._store)
        self.ledger = Ledger(self._store)
        self.transaction = self._store.transaction
        self._sessions = Sessions(self._store)
        self._load_model = lru_cache(1)(_pinned_model)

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

    def note_contact(self) -> None:
        self._store.run("UPDATE enrolment SET last_contact = ?, not_before = 0", self.clock())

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
                period_end=self.ledger.closed_until + self._period_seconds if self.epsilon else None,
                last_contact=self.last_contact,
                withdrawing=self.is_withdrawing,
            )

    def enrol(self, link_text: str, model: str | None = None) -> None:
        """Join a study, or renew the token. `model` is needed only if the study's is not bundled."""
        link = parse_link(link_text)
        source = str(Path(model).resolve()) if model and Path(model).is_dir() else link.model
        with self.transaction():
            if self.is_enrolled:
                if link.model_dump(exclude=_RENEWABLE) != self.link.model_dump(exclude=_RENEWABLE):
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
                self.ledger.skip_to(self.clock(), self._period_seconds)
            self._store.run("UPDATE enrolment SET epsilon = ?", epsilon)

    def begin_withdrawal(self) -> None:
        """Stop at once and delete what is unsent. The token stays until the server has been told."""
        with self.transaction():
            self._store.run("UPDATE enrolment SET withdrawing = 1")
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
        """Keep `features`, heard now or else `at` a time in seconds since 1970, for the period's record."""
        validate_settings(task=task)
        # Committed by itself, so that a refusal below does not undo it.
        self.close_periods(None if self.epsilon else at)
        with self.transaction():
            self._require_open()
            link, card, meta = self.link, self.model.card, features.meta
            if (meta.model_id, meta.model_hash) != (card.id, card.hash):
                raise PrivsdkError(
                    f"made by the model {describe_model(meta.model_id, meta.model_hash)}, and the study uses "
                    f"{describe_model(card.id, card.hash)}; extract with that one"
                )
            if meta.settings.vad != "auto":
                raise PrivsdkError("speech detection was off, and a record holds speech only; use --vad auto")
            rows = coding.to_rows(features.vectors, card)
            if self.epsilon:
                # Whatever the clock says, audio goes into the one period that is open.
                self._sessions.add(self.ledger.closed_until, "", rows, "no speech")
                return
            period_start = self._period_start(self.clock() if at is None else at)
            session = self._sessions.add(period_start, task or "", rows, meta.reason or "no speech")
            if link.level != "pooled" and len(rows):
                self._sessions.keep_windows(session, rows, features.starts)
                if session.windows * coding.width(card) >= _MAX_SESSION_VALUES:
                    self._release(session)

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
            if epsilon := self.epsilon:
                return self._release_with_noise(epsilon, now)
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
            records = maker.ordered(rows, starts) if level == "ordered" else [maker.unordered(rows)]
        for record in records:
            self.queue.put(record)
        self._sessions.remove(session)
        return len(records)

    def _release_with_noise(self, epsilon: float, now: float) -> int:
        """Whether a period goes out depends on the clock, the budget and the queue, and never on audio."""
        released, length = 0, self._period_seconds
        while (start := self.ledger.closed_until) + length <= now:
            if not self.ledger.records_left(epsilon):
                self._sessions.clear()
                self.ledger.skip_to(now, length)
                break
            if self.queue.is_full:
                break
            sealing = require_sealing(self.model.card)
            noise = Noise(epsilon=epsilon, clip=self.link.clip or default_clip(sealing))
            session = self._sessions.get(start, "") or Session(start, "", 0, np.zeros(0), "no speech")
            self.ledger.debit(epsilon, start + length)
            self.queue.put(self._maker(start, "").noisy(session.total, session.windows, noise))
            self._sessions.remove(session)
            released += 1
        return released

    def _maker(self, period_start: int, task: str) -> RecordMaker:
        return RecordMaker(self.model.card, period_start, self.link.period_hours, task or None)

    @property
    def _period_seconds(self) -> int:
        return self.link.period_hours * HOUR_SECONDS

    def _period_start(self, moment: float) -> int:
        return int(moment - moment % self._period_seconds)

    def _enrolment(self, column: str) -> Any:
        return self._store.value(f"SELECT {column} FROM enrolment")


def _pinned_model(link: Link, source: str) -> Model:
    wanted = f"the study uses the model {describe_model(link.model, link.hash)}"
    way_out = "enrol with --model and the folder that the study gave you"
    try:
        model = load_model(source)
    except PrivsdkError as error:
        raise ModelMissing(f"{wanted}, which is missing or damaged; {way_out}") from error
    if (model.card.id, model.card.hash) != (link.model, link.hash):
        raise ModelMissing(f"{wanted}, not {describe_model(model.card.id, model.card.hash)}; {way_out}")
    return model


def validate_settings(**settings: object) -> None:
    for name, value in settings.items():
        try:
            _ADAPTERS[name].validate_python(value)
        except ValidationError as error:
            rule = "give 1 to 64 printable characters" if name == "task" else error.errors()[0]["msg"]
            raise PrivsdkError(f"--{name} {value} is invalid ({rule})") from error
