"""Where each participant stands, and who needs a call."""

import json
from dataclasses import dataclass
from functools import cached_property

import sqlalchemy as sa

from privsdk._protocol import HOUR_SECONDS
from privsdk_server._results.adherence import Adherence
from privsdk_server._results.flags import Flag
from privsdk_server._results.notes import Note
from privsdk_server._store.schema import participants, records, tokens
from privsdk_server._studies.days import DAY_SECONDS, WEEK_DAYS
from privsdk_server._studies.links import NEW_LINK
from privsdk_server._studies.study import Study

GRACE_DAYS = 2
# What each state means to a coordinator.
STOPPED = {
    "stopped": "Nothing comes from the phone.",
    "heartbeats only": "The phone connects, and records nothing.",
    "paused": "Recording was paused on the phone.",
    "no permission": "The app may not use the microphone.",
    "microphone busy": "A call or another app had the microphone.",
    "muted microphone": "The microphone gave no signal.",
    "unusable recordings": "They try, and the recordings are too short, too noisy or not the task.",
    "tasks dropped": "They do some tasks, and have stopped doing others.",
    "never connected": "The link has not been used.",
    NEW_LINK: "The new link has not been used yet.",
}
STATES = STOPPED | {
    "active": "Records arrive.",
    "revoked": "The link was revoked. A new one carries on.",
    "budget spent": "The privacy budget is spent, so the phone sends no more.",
    "left": "They have left the study, and what they sent is kept.",
    "finished": "Their time in the study is over.",
}
FAULTS = {name: name for name in ("paused", "no permission", "microphone busy")} | {
    "no signal": "muted microphone"
}


@dataclass(frozen=True)
class Person:
    """A participant as the researcher sees them, in a study with one record a period."""

    row: sa.Row
    study: Study
    notes: list[Note]
    now: int

    # These stay empty unless the study has sessions.
    @property
    def open_flags(self) -> list[Flag]:
        return []

    @property
    def current_flags(self) -> list[Flag]:
        return []

    @property
    def improvements(self) -> list[Flag]:
        return []

    def adherence(self, *, recent: bool = False) -> Adherence:
        return Adherence()

    @property
    def id(self) -> str:
        return self.row.id

    @property
    def today(self) -> int:
        return self.now // DAY_SECONDS

    @property
    def enrolled_day(self) -> int:
        return self.row.enrolled_at // DAY_SECONDS

    @property
    def covariates(self) -> dict[str, str]:
        return json.loads(self.row.covariates or "{}")

    @cached_property
    def days(self) -> range:
        """Those on which records were due, up to yesterday."""
        return range(self.enrolled_day + 1, min(self._end, self.today))

    @cached_property
    def counted_days(self) -> range:
        """Those whose records count towards an arm. Tomorrow has begun in some time zones."""
        last_day = self.study.last_day(self.row.enrolled_at) or self.today + 1
        return range(self._first_counted_day, min(last_day, self.today + 1) + 1)

    @property
    def charted_days(self) -> range:
        """From 28 to 1,000 days, which end where the participant's time did."""
        first, last = self._span
        return range(max(min(first, last - 28), last - 1000), last + 1)

    def week_of(self, day: int) -> int | None:
        """From 1, at the person's own start."""
        return (day - self.counted_days.start) // WEEK_DAYS + 1 if day in self.counted_days else None

    @cached_property
    def last_day(self) -> int | None:
        """That of the latest record."""
        end = self.row.last_period_end
        return end and min((end - 1) // DAY_SECONDS, self.today)

    @cached_property
    def state(self) -> str:
        row, study = self.row, self.study
        if row.stopped_at:
            return "left"
        if not row.has_token:
            return "revoked"
        if row.device_state == "budget spent" or (study.noisy_records and row.sent >= study.noisy_records):
            return "budget spent"
        if self._end <= self.today:
            return "finished"
        if row.device_state in (NEW_LINK, "paused", "no permission"):
            return row.device_state
        if row.heartbeat_at is None:
            return "never connected"
        return self._state_of_records()

    @property
    def has_stopped(self) -> bool:
        """A link that has just been handed out gets some time."""
        if self.state in ("never connected", NEW_LINK):
            return self.now - (self.row.linked_at or self.row.enrolled_at) > GRACE_DAYS * DAY_SECONDS
        return self.state in STOPPED

    @property
    def needs_call(self) -> bool:
        """Someone who has stopped needs no further call for a week after a note. One who left gets none."""
        if self.row.stopped_at:
            return False
        return bool(self.open_flags) or (self.has_stopped and not self.was_noted)

    @property
    def was_noted(self) -> bool:
        return bool(self.notes) and self.now - self.notes[0].written_at < WEEK_DAYS * DAY_SECONDS

    @property
    def _end(self) -> int:
        """The day from which nothing is due, or else tomorrow. No phone's clock can move it."""
        study = self.study
        ends = [end // DAY_SECONDS for end in (study.closed_at, self.row.stopped_at) if end]
        closed = min(ends, default=self.today + 1)
        last_day = study.last_day(self.row.enrolled_at)
        return min(closed, last_day + 1) if last_day else closed

    @property
    def _span(self) -> tuple[int, int]:
        return self.days.start - 1, max(self.days.stop, self.last_day or 0)

    @property
    def _first_counted_day(self) -> int:
        return self.enrolled_day

    @property
    def _is_silent(self) -> bool:
        return self.now - self.row.heartbeat_at > GRACE_DAYS * DAY_SECONDS

    def _state_of_records(self) -> str:
        if self._is_silent:
            return "stopped"
        next_due = (self.row.last_period_end or self.row.enrolled_at) + self.study.period_hours * HOUR_SECONDS
        if self.now - next_due > GRACE_DAYS * DAY_SECONDS:
            return "heartbeats only"
        # A device that says how it is knows better than its last record.
        if self.row.device_state and self.row.last_reason in ("paused", "no permission"):
            return "active"
        return FAULTS.get(self.row.last_reason, "active")


def withdrawn_ids(connection: sa.Connection, study: Study) -> list[str]:
    query = sa.select(participants.c.id).filter_by(study_id=study.id)
    return list(connection.scalars(query.where(participants.c.withdrawn_at.is_not(None))))


def select_people(study: Study, now: int) -> sa.Select:
    """Return the query for `Person.row`."""
    their_tokens, their_records = (table.c.participant_id == participants.c.id for table in (tokens, records))
    # Of one period's records, one with speech comes first.
    newest_first = records.c.period_start.desc(), records.c.reason.is_not(None)
    last = sa.select().where(their_records, records.c.period_start <= now).order_by(*newest_first).limit(1)
    end = records.c.period_start + records.c.period_hours * HOUR_SECONDS
    # A link from before `issued_at` was kept is as old as the revocation of the one before it.
    linked_at = sa.func.coalesce(tokens.c.issued_at, tokens.c.revoked_at)
    columns: dict[str, sa.ColumnElement] = {
        "has_token": sa.exists().where(their_tokens, tokens.c.revoked_at.is_(None)),
        "linked_at": sa.select(sa.func.max(linked_at)).where(their_tokens).scalar_subquery(),
        "last_period_end": last.add_columns(end).scalar_subquery(),
        "last_reason": last.add_columns(records.c.reason).scalar_subquery(),
        "sent": sa.select(sa.func.count()).where(their_records).scalar_subquery()
        if study.epsilon
        else sa.null(),
    }
    if study.access.blinded:
        columns |= {"arm": sa.null(), "covariates": sa.null()}
    stored = (column for column in participants.c if column.name not in columns)
    return sa.select(*stored, *(column.label(name) for name, column in columns.items()))
