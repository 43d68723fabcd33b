"""Where each participant stands, and who needs a call."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import sqlalchemy as sa

from privsdk._protocol import HOUR_SECONDS
from privsdk_server._results.adherence import RECENT_DAYS, Adherence, adherence
from privsdk_server._results.change.summary import Summary, first_day
from privsdk_server._results.flags import Flag
from privsdk_server._results.notes import Note, read_notes
from privsdk_server._store.schema import participants, records, tokens
from privsdk_server._store.secrets import is_id
from privsdk_server._studies.days import DAY_SECONDS, WEEK_DAYS
from privsdk_server._studies.errors import not_found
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
    "unusable recordings": "They try, and the recordings hold too little speech.",
    "tasks dropped": "They do some tasks, and have stopped doing others.",
    "never connected": "The link has not been used.",
    NEW_LINK: "The new link has not been used yet.",
}
STATES = STOPPED | {
    "active": "Records arrive.",
    "revoked": "The link was revoked. A new one carries on.",
    "budget spent": "The privacy budget is spent, so the phone sends no more.",
    "finished": "Their time in the study is over.",
}
_FAULTS = {name: name for name in ("paused", "no permission", "microphone busy")} | {
    "no signal": "muted microphone"
}


@dataclass(frozen=True)
class Person:
    """`row` is one of `_query`."""

    row: sa.Row
    study: Study
    notes: list[Note]
    now: int

    @property
    def id(self) -> str:
        return self.row.id

    @property
    def today(self) -> int:
        return self.now // DAY_SECONDS

    @property
    def covariates(self) -> dict[str, str]:
        return json.loads(self.row.covariates or "{}")

    @cached_property
    def summary(self) -> Summary:
        return Summary.model_validate_json(self.row.summary or "{}")

    @cached_property
    def flags(self) -> list[Flag]:
        """Those not seen to end or that ended within a week, the ones in the most measures first."""
        recent = (
            one
            for one in self.summary.flags
            if one.ongoing or one.unfollowed or self.today - one.last_day <= WEEK_DAYS
        )
        return sorted(recent, key=lambda flag: (not flag.ongoing, -len(flag.directions)))

    @cached_property
    def open_flags(self) -> list[Flag]:
        seen = [flag for note in self.notes for flag in note.flags]
        return [flag for flag in self.flags if not flag.is_among(seen)]

    @cached_property
    def current_flags(self) -> list[Flag]:
        """The open ones, and then the acknowledged ones that go on or were lately lost from sight."""
        return self.open_flags + [
            flag
            for flag in self.flags
            if flag not in self.open_flags
            and (flag.ongoing or (flag.unfollowed and self.today - flag.last_day <= RECENT_DAYS))
        ]

    @cached_property
    def days(self) -> range:
        """Those on which sessions were due, up to yesterday. That of enrolment counts if it was used."""
        start = first_day(self._done, self.row.enrolled_at // DAY_SECONDS, self.study)
        return range(start, min(self._end, self.today))

    @cached_property
    def counted_days(self) -> range:
        """Those whose records count towards an arm. Tomorrow has begun in some time zones."""
        enrolled_at = self.row.enrolled_at
        start = self.days.start if self.study.has_sessions else enrolled_at // DAY_SECONDS
        return range(start, min(self.study.last_day(enrolled_at) or self.today + 1, self.today + 1) + 1)

    def week_of(self, day: int) -> int | None:
        """From 1, at the person's own start."""
        return (day - self.counted_days.start) // WEEK_DAYS + 1 if day in self.counted_days else None

    @cached_property
    def adherence(self) -> Adherence:
        return adherence(self.study, self.summary, self.days)

    @cached_property
    def recent_adherence(self) -> Adherence:
        return adherence(self.study, self.summary, self.days, self.days.stop - RECENT_DAYS)

    @cached_property
    def last_day(self) -> int | None:
        """Of a usable session, or else of a record. A day ahead is a time zone, and more is a wrong clock."""
        if not self.study.has_sessions:
            end = self.row.last_period_end
            return end and min((end - 1) // DAY_SECONDS, self.today)
        lasts = (
            next((day for day in reversed(task.days) if day <= self.today + 1), 0)
            for task in self.summary.tasks.values()
        )
        return max(lasts, default=0) or None

    @property
    def has_wrong_clock(self) -> bool:
        return any(task.last_day > self.today + 1 for task in self.summary.tasks.values())

    @cached_property
    def early_days(self) -> list[int]:
        """Those with a session that lie long before enrolment, and count for nothing."""
        return sorted({day for day in self._done if day < self.days.start})

    @cached_property
    def dropped_tasks(self) -> list[str]:
        """Those that are more than a week late."""
        late = []
        for task, every in self.study.schedule.items():
            done = self.summary.tasks[task].days if task in self.summary.tasks else []
            last = next((day for day in reversed(done) if day <= self.today + 1), 0)
            if max(last + every, self.days.start, self.study.asked_from(task)) + WEEK_DAYS < self.today:
                late.append(task)
        return late

    @cached_property
    def state(self) -> str:
        row, study = self.row, self.study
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
        return self._state_of_sessions() if study.has_sessions else self._state_of_periods()

    @property
    def has_stopped(self) -> bool:
        """A link that has just been handed out gets some time."""
        if self.state in ("never connected", NEW_LINK):
            return self.now - (self.row.linked_at or self.row.enrolled_at) > GRACE_DAYS * DAY_SECONDS
        return self.state in STOPPED

    @property
    def needs_call(self) -> bool:
        """A note answers a stop for a week."""
        return bool(self.open_flags) or (self.has_stopped and not self.was_noted)

    @property
    def was_noted(self) -> bool:
        return bool(self.notes) and self.now - self.notes[0].written_at < WEEK_DAYS * DAY_SECONDS

    @property
    def _end(self) -> int:
        """The day from which nothing is due, or else tomorrow. No phone's clock can move it."""
        study = self.study
        closed = study.closed_at // DAY_SECONDS if study.closed_at else self.today + 1
        last_day = study.last_day(self.row.enrolled_at)
        return min(closed, last_day + 1) if last_day else closed

    @property
    def _done(self) -> Iterator[int]:
        return (day for task in self.summary.tasks.values() for day in task.days)

    @property
    def _is_silent(self) -> bool:
        return self.now - self.row.heartbeat_at > GRACE_DAYS * DAY_SECONDS

    def _state_of_sessions(self) -> str:
        """A browser sends nothing between tasks, so silence counts only once a task is overdue."""
        overdue_before = self.today - min(self.study.schedule.values()) - GRACE_DAYS
        if (self.last_day or self.row.enrolled_at // DAY_SECONDS) >= overdue_before:
            return "tasks dropped" if self.dropped_tasks else "active"
        last = max(self.summary.tasks.values(), key=lambda task: task.last_day, default=None)
        if last and last.last_reason and last.last_day >= overdue_before:
            return _FAULTS.get(last.last_reason, "unusable recordings")
        return "stopped" if self._is_silent else "heartbeats only"

    def _state_of_periods(self) -> str:
        if self._is_silent:
            return "stopped"
        next_due = (self.row.last_period_end or self.row.enrolled_at) + self.study.period_hours * HOUR_SECONDS
        if self.now - next_due > GRACE_DAYS * DAY_SECONDS:
            return "heartbeats only"
        # A device that says how it is knows better than its last record.
        if self.row.device_state and self.row.last_reason in ("paused", "no permission"):
            return "active"
        return _FAULTS.get(self.row.last_reason, "active")


def list_people(connection: sa.Connection, study: Study, now: int) -> list[Person]:
    return _read(connection, study, now, participants.c.study_id == study.id)


def find_person(connection: sa.Connection, study: Study, participant: str, now: int) -> Person:
    """Refuse a participant who has withdrawn, or is not of this study."""
    whose = (participants.c.study_id == study.id) & (participants.c.id == participant)
    if not is_id(participant) or not (found := _read(connection, study, now, whose)):
        raise not_found("participant")
    return found[0]


def withdrawn_ids(connection: sa.Connection, study: Study) -> list[str]:
    query = sa.select(participants.c.id).filter_by(study_id=study.id)
    return list(connection.scalars(query.where(participants.c.withdrawn_at.is_not(None))))


def _read(connection: sa.Connection, study: Study, now: int, whose: sa.ColumnElement[bool]) -> list[Person]:
    notes = read_notes(connection, whose)
    rows = connection.execute(_query(study, now).where(whose, participants.c.withdrawn_at.is_(None)))
    return [Person(row, study, notes.get(row.id, []), now) for row in rows]


def _query(study: Study, now: int) -> sa.Select:
    their_tokens, their_records = (table.c.participant_id == participants.c.id for table in (tokens, records))
    # Of one period's records, one with speech comes first.
    newest_first = records.c.period_start.desc(), records.c.reason.is_not(None)
    last = sa.select().where(their_records, records.c.period_start <= now).order_by(*newest_first).limit(1)
    end = records.c.period_start + records.c.period_hours * HOUR_SECONDS
    # A link from before `issued_at` was kept is as old as the revocation of the one before it.
    linked_at = sa.func.coalesce(tokens.c.issued_at, tokens.c.revoked_at)
    columns = {
        "has_token": sa.exists().where(their_tokens, tokens.c.revoked_at.is_(None)),
        "linked_at": sa.select(sa.func.max(linked_at)).where(their_tokens).scalar_subquery(),
        "last_period_end": last.add_columns(end).scalar_subquery(),
        "last_reason": last.add_columns(records.c.reason).scalar_subquery(),
        "sent": sa.select(sa.func.count()).where(their_records).scalar_subquery()
        if study.epsilon
        else sa.null(),
    }
    return sa.select(participants, *(column.label(name) for name, column in columns.items()))
