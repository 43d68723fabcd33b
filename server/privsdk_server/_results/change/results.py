"""Checking the records of a study of change, and what its pages and exports show."""

from collections.abc import Iterator
from datetime import date
from typing import Any, cast

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from privsdk._change import FALSE_FLAG_BUDGET
from privsdk._core import DIMENSIONS
from privsdk._protocol import (
    HOUR_SECONDS,
    NoisyChangeRecord,
    SessionRecord,
    check_change_record,
    noise_deviation,
    parse_change_record,
)
from privsdk_server._results.arms import MAX_STEPS, Arms, Series, compare_arms, rows_by_person, weeks_of
from privsdk_server._results.change import charts, pending
from privsdk_server._results.change.person import SessionPerson
from privsdk_server._results.change.stored import mark_replaced, padded, unpack_changes
from privsdk_server._results.change.summary import IN_TIME_ORDER, expected_by_chance
from privsdk_server._results.change.table import period_columns, period_rows, session_columns, session_rows
from privsdk_server._results.interface import Results, Vectors, View
from privsdk_server._results.person import Person
from privsdk_server._results.table import Column, Source
from privsdk_server._store.schema import VALUE_TYPE, participants, records, session_records
from privsdk_server._store.secrets import new_id
from privsdk_server._studies.days import DAY_SECONDS, MOST_AHEAD_SECONDS, day_number
from privsdk_server._studies.errors import Refusal
from privsdk_server._studies.models import PinnedMeasures, require_pinned
from privsdk_server._studies.moves import versions

MAX_SESSIONS = 20_000
"""For one participant, whose summary is made from all of them."""


class _ChangeResults(Results):
    model: PinnedMeasures

    @property
    def card(self) -> PinnedMeasures:
        return versions(self.study, self.model)[-1]

    def titles(self) -> dict[str, str]:
        return {measure.name: measure.title for measure in self.card.measures}

    def basis(self) -> list[list[float]]:
        """The same cosines as in the measures' graph."""
        angles = np.outer(np.arange(1, len(self.card.names) + 1), np.arange(DIMENSIONS) + 0.5) / DIMENSIONS
        return (np.cos(np.pi * angles) * np.sqrt(2 / DIMENSIONS)).tolist()

    def vectors(self, row: sa.Row) -> Vectors | None:
        if getattr(row, "replaced", None) or not (record := parse_change_record(row.content)).change:
            return None
        epsilon = record.noise.epsilon if isinstance(record, NoisyChangeRecord) else None
        return Vectors(
            epsilon, [None], np.nan_to_num(np.array([padded(record.change, self.card)], np.float32))
        )

    def _parse(self, item: dict[str, object]) -> SessionRecord | NoisyChangeRecord:
        record, level = parse_change_record(item), self.study.level
        # A phone that is offline, or on an older release, goes on with the measures that it has.
        card = next((one for one in versions(self.study, self.model) if one.id == record.model_id), self.card)
        require_pinned(record.model_id, record.model_hash, card)
        check_change_record(record, card.id, card.hash, len(card.measures))
        if record.level != level:
            raise Refusal(422, "wrong_settings", f"the record is {record.level}, and the study is {level}")
        return record

    def _arrays(self, rows: list[tuple]) -> tuple[NDArray, NDArray, NDArray]:
        """Split rows of a time, the packed changes, and whether the conditions had changed."""
        times, packed, marks = zip(*rows, strict=True) if rows else ((), (), ())
        return (
            np.array(times, np.int64),
            unpack_changes(packed, len(self.card.measures)),
            np.array(marks, bool),
        )


class SessionResults(_ChangeResults):
    """Each session is a record, and the server finds each person's lasting changes in them."""

    template = "sessions.html"
    table = session_records
    time_order = IN_TIME_ORDER
    person_type = SessionPerson

    def check(self, item: dict[str, object]) -> dict[str, Any]:
        if not isinstance(record := self._parse(item), SessionRecord):
            raise Refusal(422, "wrong_settings", "the record has noise, and the study has none")
        return {
            "id": record.id,
            "day": day_number(date.fromisoformat(record.day)),
            "position": record.order,
            "task": record.task or "",
            "baseline": record.baseline,
            "reason": record.reason,
            "filled": record.progress and record.progress.filled,
            "needed": record.progress and record.progress.needed,
            "conditions_changed": record.conditions_changed,
            "change": record.change and np.array(record.change, VALUE_TYPE).tobytes(),
            "content": record.to_json(),
            "measures_id": record.model_id,
            "redo": record.redo,
        }

    def is_late(self, row: dict[str, Any], enrolled_at: int, ends_at: int) -> bool:
        """A session has only a local date, so one is taken if it can have come before the end."""
        last_day = self.study.last_day(enrolled_at) or row["day"]
        return row["day"] > min(last_day, (ends_at + MOST_AHEAD_SECONDS) // DAY_SECONDS)

    def note_upload(self, connection: sa.Connection, participant: str, rows: list[dict[str, Any]]) -> None:
        """Judging sessions takes the person's whole history, so `catch_up` does it, without a lock."""
        theirs = sa.select(sa.func.count()).where(session_records.c.participant_id == participant)
        if connection.scalars(theirs).one() > MAX_SESSIONS:
            raise Refusal(413, "too_large", f"a participant has at most {MAX_SESSIONS} sessions")
        mark_replaced(connection, participant, {row["day"] for row in rows})
        connection.execute(participants.update().filter_by(id=participant).values(pending=new_id()))

    def catch_up(self, participant: str | None = None) -> None:
        pending.catch_up(self.database, self.study.id, participant)

    def study_view(
        self, connection: sa.Connection, people: list[Person], shown: list[Person], days: range
    ) -> View:
        summaries = [cast(SessionPerson, person).summary for person in people]
        flags, by_chance = sum(len(one.flags) for one in summaries), sum(map(expected_by_chance, summaries))
        return {"flags": flags, "chance_flags": by_chance, "chance_share": FALSE_FLAG_BUDGET}

    def person_view(self, connection: sa.Connection, person: Person, task: str | None) -> View:
        """Tasks are never mixed. Unless one is asked for, show the one with the most pressing flag."""
        person, days = cast(SessionPerson, person), person.charted_days
        tasks = list(self.study.schedule | person.summary.tasks)
        if task is None or task not in tasks:
            task = person.current_flags[0].task if person.current_flags else tasks[0]
        sessions = charts.read_sessions(connection, person.id, task, days)
        flagged = [name for flag in person.current_flags if flag.task == task for name in flag.directions]
        return {
            "tasks": tasks,
            "task": task,
            "summary": person.summary.tasks.get(task),
            "adherence": person.adherence_to(task) if task in self.study.schedule else None,
            "calendar": charts.calendar(sessions),
            "new_baselines": charts.new_baselines(sessions),
            "charts": charts.measure_charts(sessions, self.card, days, flagged),
            "usual_spreads": charts.USUAL_SPREADS,
        }

    def arms_view(self, connection: sa.Connection, arms: Arms, task: str | None, now: int) -> View:
        """Another room or microphone is no change in the person, so what it can move is left out."""
        tasks = list(self.study.schedule | ({"": 1} if self.study.listening else {}))
        task = task if task in tasks else tasks[0]
        query = sa.select(*session_records.c["participant_id", "day", "change", "conditions_changed"])
        compared = query.where(session_records.c.task == task, session_records.c.change.is_not(None))
        rows = rows_by_person(connection, self.study, compared)
        sensitive = [measure.sensitive for measure in self.card.measures]

        def series(person: Person) -> Series:
            days, values, changed = self._arrays(rows[person.id])
            return weeks_of(person, days), np.where(np.outer(changed, sensitive), np.nan, values)

        return {"tasks": tasks, "task": task} | compare_arms(arms, series, list(self.titles().values()))

    def export_table(self, source: Source) -> tuple[list[Column], Iterator[list[object]]]:
        card, level = self.card, self.study.level
        return session_columns(source, card, level), session_rows(source, card, level)


class NoisyChangeResults(_ChangeResults):
    """With noise, the server gets one record a period, and learns nothing of any session."""

    template = "noisy_change.html"

    def check(self, item: dict[str, object]) -> dict[str, Any]:
        if not isinstance(record := self._parse(item), NoisyChangeRecord):
            raise Refusal(422, "wrong_settings", "the study takes only records with noise")
        study, noise = self.study, record.noise
        is_as_asked = (record.period_hours, noise.clip) == (study.period_hours, study.clip)
        if noise.epsilon > (study.epsilon or 0) or not is_as_asked:
            needed = f"epsilon {study.epsilon:g} or less for each {study.period_hours} hours"
            raise Refusal(422, "wrong_settings", f"the study takes only {needed}, clipped to {study.clip:g}")
        return {
            "id": record.id,
            "period_start": record.period_start,
            "period_hours": record.period_hours,
            "noise_deviation": noise_deviation(noise.epsilon, noise.clip),
            "noisy_coefficients": np.array(record.change, VALUE_TYPE).tobytes(),
            "content": record.to_json(),
        }

    def arms_view(self, connection: sa.Connection, arms: Arms, task: str | None, now: int) -> View:
        period = self.study.period_hours * HOUR_SECONDS
        shown = records.c.period_start.between((now // period - MAX_STEPS) * period, now)
        query = sa.select(*records.c["participant_id", "period_start", "noisy_coefficients"], sa.false())
        rows = rows_by_person(connection, self.study, query.where(shown))
        first = min((row[0] for theirs in rows.values() for row in theirs), default=now)

        def series(person: Person) -> Series:
            starts, values, _ = self._arrays(rows[person.id])
            return (starts - first) // period, values

        view = compare_arms(arms, series, list(self.titles().values()))
        return view | {"first_second": first, "period_seconds": period}

    def export_table(self, source: Source) -> tuple[list[Column], Iterator[list[object]]]:
        return period_columns(source, self.model), period_rows(source)
