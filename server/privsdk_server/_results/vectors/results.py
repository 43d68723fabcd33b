"""Checking and scoring the records of a study of vectors, and what its pages and exports show."""

import logging
from collections.abc import Iterator
from typing import Any, get_args

import numpy as np
import sqlalchemy as sa

from privsdk._core import Model, PrivsdkError
from privsdk._protocol import (
    Level,
    Record,
    check_record,
    coefficients,
    noise_deviation,
    parse_record,
    score_record,
)
from privsdk_server._results.arms import Arms, Outcomes, compare_arms, counted, rows_by_person
from privsdk_server._results.interface import Results, Vectors, View
from privsdk_server._results.person import Person
from privsdk_server._results.table import Column, Source
from privsdk_server._results.vectors import table
from privsdk_server._results.vectors.scores import read_cohort, read_scores
from privsdk_server._store.schema import VALUE_TYPE, records
from privsdk_server._studies.days import DAY_SECONDS
from privsdk_server._studies.errors import Refusal
from privsdk_server._studies.models import require_pinned
from privsdk_server._studies.study import Study

_MORE_PRIVATE_LAST = get_args(Level)
_NOISY_DAYS = 182
_log = logging.getLogger("privsdk")


class VectorResults(Results):
    model: Model
    template = "vectors.html"
    people_per_page = 50

    def check(self, item: dict[str, object]) -> dict[str, Any]:
        return _row(_accept(item, self.study, self.model), self.model)

    def study_view(
        self, connection: sa.Connection, people: list[Person], shown: list[Person], days: range
    ) -> View:
        cohort = self.study.epsilon and read_cohort(connection, self.study, self.model, people, days)
        scores = {person.id: read_scores(connection, self.model, person, days) for person in shown}
        return {"scores": scores, "cohort": cohort}

    def person_view(self, connection: sa.Connection, person: Person, task: str | None) -> View:
        return {"daily": read_scores(connection, self.model, person, person.charted_days)}

    def arms_view(
        self, connection: sa.Connection, arms: Arms, control: str, task: str | None, now: int
    ) -> View:
        study, model = self.study, self.model
        if study.epsilon:
            days = range(now // DAY_SECONDS - _NOISY_DAYS + 1, now // DAY_SECONDS + 1)
            cohorts = {arm: read_cohort(connection, study, model, them, days) for arm, them in arms.items()}
            return {"cohorts": cohorts, "days": days}
        scored = records.c.score.is_not(None), records.c.noise_deviation.is_(None)
        query = sa.select(*records.c["participant_id", "period_start", "score"]).where(*scored)
        rows = rows_by_person(connection, study, query)

        def outcomes(person: Person) -> Outcomes:
            starts, scores = np.array(rows[person.id]).reshape(-1, 2).T
            days = starts.astype(np.int64) // DAY_SECONDS
            return counted(person, Outcomes(days, [""] * len(days), scores[:, None]))

        titles = {"score": f"Score for {model.card.health.condition}"}
        return {"comparisons": compare_arms(arms, control, outcomes, titles)}

    def export_table(self, source: Source) -> tuple[list[Column], Iterator[list[object]]]:
        return table.columns(source, self.model.card), table.rows(source, self.model.card)

    def basis(self) -> list[list[float]] | None:
        return self.model.card.sealing.basis if self.model.card.sealing else None

    def vectors(self, row: sa.Row) -> Vectors | None:
        if not (record := parse_record(row.content)).vectors:
            return None
        values, skipped = coefficients(record, self.model.card).astype(np.float32), record.skipped_windows()
        gaps = [None] * len(values) if skipped is None else np.asarray(skipped).tolist()
        return Vectors(record.noise.epsilon if record.noise else None, gaps, values)


def _accept(item: dict[str, object], study: Study, model: Model) -> Record:
    record = parse_record(item)
    require_pinned(record.model_id, record.model_hash, model.card)
    check_record(record, model.card)
    if _MORE_PRIVATE_LAST.index(record.level) < _MORE_PRIVATE_LAST.index(study.level):
        raise Refusal(422, "wrong_settings", f"the record is {record.level}, and the study is {study.level}")
    if study.epsilon is not None and not (
        record.noise and record.noise.epsilon <= study.epsilon and record.period_hours >= study.period_hours
    ):
        needed = f"epsilon {study.epsilon:g} or less for each {study.period_hours} hours"
        raise Refusal(422, "wrong_settings", f"the study takes only records with noise, at {needed}")
    return record


def _row(record: Record, model: Model) -> dict[str, Any]:
    noise = record.noise
    try:
        score = score_record(record, model)
    except PrivsdkError:
        # The record is sound and cannot be made again, so it is kept.
        _log.warning("the head of %s could not score a record", model.card.id)
        score = None
    return {
        "id": record.id,
        "period_start": record.period_start,
        "period_hours": record.period_hours,
        "speech_seconds": record.speech_seconds,
        "reason": record.reason,
        "score": score,
        "noise_deviation": noise and noise_deviation(noise.epsilon, noise.clip),
        "noisy_coefficients": noise and coefficients(record, model.card).astype(VALUE_TYPE).tobytes(),
        "content": record.to_json(),
    }
