"""Checking the records of a study of change, and what its pages and exports show."""

import json
from collections.abc import Iterator
from datetime import date
from typing import Any, cast

import numpy as np
import sqlalchemy as sa

from privsdk._core import DIMENSIONS, Measure
from privsdk._protocol import (
    NoisyChangeRecord,
    SessionRecord,
    check_change_record,
    noise_deviation,
    parse_change_record,
)
from privsdk_server._results.arms import Arms, Outcomes, compare_arms, counted, rows_by_person
from privsdk_server._results.change import charts, pending
from privsdk_server._results.change.person import SessionPerson
from privsdk_server._results.change.stored import mark_replaced, padded, unpack_changes
from privsdk_server._results.change.summary import IN_TIME_ORDER
from privsdk_server._results.change.table import (
    endpoint_unit,
    period_columns,
    period_rows,
    session_columns,
    session_rows,
)
from privsdk_server._results.interface import Results, Vectors, View
from privsdk_server._results.person import Person
from privsdk_server._results.table import Column, Source
from privsdk_server._store.schema import VALUE_TYPE, records, session_records
from privsdk_server._studies.days import DAY_SECONDS, MOST_AHEAD_SECONDS, day_number
from privsdk_server._studies.errors import Refusal
from privsdk_server._studies.models import PinnedMeasures, require_pinned
from privsdk_server._studies.moves import versions


class _ChangeResults(Results):
    model: PinnedMeasures

    @property
    def card(self) -> PinnedMeasures:
        return versions(self.study, self.model)[-1]

    def measures(self) -> dict[str, Measure]:
        return {measure.name: measure for measure in self.card.measures}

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

    def _changes(self) -> dict[str, str]:
        """The measures' titles, by their column in the export."""
        return {f"{measure.name}_change": measure.title for measure in self.card.measures}


class SessionResults(_ChangeResults):
    """Each session is a record, and the server finds each person's lasting changes in them."""

    template = "sessions.html"
    table = session_records
    time_order = IN_TIME_ORDER
    person_type = SessionPerson

    def check(self, item: dict[str, object]) -> dict[str, Any]:
        if not isinstance(record := self._parse(item), SessionRecord):
            raise Refusal(422, "wrong_settings", "the record has noise, and the study has none")
        if unasked := sorted((record.endpoints or {}).keys() - self._endpoints(record.task or "").keys()):
            raise Refusal(422, "wrong_settings", f"the study has no endpoint {unasked[0]} in this task")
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
            "endpoints": record.endpoints and json.dumps(record.endpoints),
        }

    def _endpoints(self, task: str | None = None) -> dict[str, Measure]:
        """Those of one task or of all, by their name in records and exports. A version may rename one."""
        return {
            measure.endpoint: measure
            for one in self.study.named_endpoints
            for card in versions(self.study, self.model)
            for measure in card.measures
            if measure.name == one.measure and task in (None, one.task)
        }

    def is_late(self, row: dict[str, Any], enrolled_at: int, ends_at: int) -> bool:
        """A session has only a local date, so one is taken if it can have come before the end."""
        last_day = self.study.last_day(enrolled_at) or row["day"]
        return row["day"] > min(last_day, (ends_at + MOST_AHEAD_SECONDS) // DAY_SECONDS)

    def note_upload(self, connection: sa.Connection, participant: str, rows: list[dict[str, Any]]) -> None:
        """Judging sessions takes time, so `catch_up` does it, without a lock."""
        days = {row["day"] for row in rows}
        pending.mark(connection, participant, min(days))
        mark_replaced(connection, participant, days)

    def catch_up(self, participant: str | None = None) -> None:
        pending.catch_up(self.database, self.study.id, participant)

    def study_view(
        self, connection: sa.Connection, people: list[Person], shown: list[Person], days: range
    ) -> View:
        summaries = [cast(SessionPerson, person).summary for person in people]
        by_chance = sum(one.chance_of_flag(self.study) for one in summaries)
        return {"flagged": sum(bool(one.flags) for one in summaries), "by_chance": by_chance}

    def person_view(self, connection: sa.Connection, person: Person, task: str | None) -> View:
        """Tasks are never mixed. Unless one is asked for, show the one with the most pressing flag."""
        person, days = cast(SessionPerson, person), person.charted_days
        tasks, flags = (
            list(self.study.schedule | person.summary.tasks),
            person.current_flags + person.improvements,
        )
        if task is None or task not in tasks:
            task = flags[0].task if flags else tasks[0]
        sessions = charts.read_sessions(connection, person.id, task, days)
        flagged = [name for flag in flags if flag.task == task for name in flag.directions]
        return {
            "tasks": tasks,
            "task": task,
            "summary": person.summary.tasks.get(task),
            "adherence": person.adherence_to(task) if task in self.study.schedule else None,
            "calendar": charts.calendar(sessions),
            "new_baselines": charts.new_baselines(sessions),
            "charts": charts.measure_charts(sessions, self.card, days, flagged),
            "endpoint_charts": charts.endpoint_charts(sessions, self._endpoints(task), days),
            "endpoint_unit": endpoint_unit,
            "usual_spreads": charts.USUAL_SPREADS,
        }

    def arms_view(
        self, connection: sa.Connection, arms: Arms, control: str, task: str | None, now: int
    ) -> View:
        """Another room or microphone is no change in the person, so what it can move is left out."""
        tasks = list(self.study.schedule | ({"": 1} if self.study.listening else {}))
        if task is None or task not in tasks:
            task = next((one.task for one in self.study.named_endpoints if one.task in tasks), tasks[0])
        columns = session_records.c[
            "participant_id", "day", "baseline", "change", "conditions_changed", "endpoints"
        ]
        compared = session_records.c.task == task, session_records.c.change.is_not(None)
        rows, endpoints = (
            rows_by_person(connection, self.study, sa.select(*columns).where(*compared)),
            self._endpoints(task),
        )
        sensitive = [measure.sensitive for measure in (*endpoints.values(), *self.card.measures)]

        def outcomes(person: Person) -> Outcomes:
            days, baselines, packed, changed, sent = list(zip(*rows[person.id], strict=True)) or [()] * 5
            texts = json.loads(f"[{','.join(one or '{}' for one in sent)}]") if endpoints else []
            real = np.array([[one.get(name) for one in texts] for name in endpoints], float)
            values = np.hstack(
                [real.reshape(len(endpoints), len(days)).T, unpack_changes(packed, len(self.card.measures))]
            )
            values[np.outer(np.array(changed, bool), sensitive)] = np.nan
            return counted(person, Outcomes(np.array(days, np.int64), baselines, values))

        titles = {name: f"{one.title} ({endpoint_unit(one)})" for name, one in endpoints.items()}
        found = compare_arms(arms, control, outcomes, titles | self._changes())
        return {
            "tasks": tasks,
            "task": task,
            "endpoints": [one for one in found if one.column in endpoints],
            "comparisons": [one for one in found if one.column not in endpoints],
        }

    def export_table(self, source: Source) -> tuple[list[Column], Iterator[list[object]]]:
        design = self.card, self.study.level, self._endpoints()
        return session_columns(source, *design), session_rows(source, *design)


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

    def arms_view(
        self, connection: sa.Connection, arms: Arms, control: str, task: str | None, now: int
    ) -> View:
        query = sa.select(*records.c["participant_id", "period_start", "noisy_coefficients", "content"])
        rows = rows_by_person(connection, self.study, query.where(records.c.period_start <= now))

        def outcomes(person: Person) -> Outcomes:
            starts, packed, contents = list(zip(*rows[person.id], strict=True)) or [()] * 3
            days, baselines = (
                np.array(starts, np.int64) // DAY_SECONDS,
                [json.loads(one)["baseline"] for one in contents],
            )
            return Outcomes(days, baselines, unpack_changes(packed, len(self.card.measures)))

        return {"comparisons": compare_arms(arms, control, outcomes, self._changes())}

    def export_table(self, source: Source) -> tuple[list[Column], Iterator[list[object]]]:
        return period_columns(source, self.model), period_rows(source)
