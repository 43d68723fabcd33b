"""Checking, scoring and storing one batch: all of it or none."""

import json
import logging
import re
import time
from typing import Any, get_args

import sqlalchemy as sa
from pydantic import BaseModel

from privsdk._core import Model, PrivsdkError
from privsdk._protocol import (
    HOUR_SECONDS,
    MAX_RECORD_BYTES,
    Level,
    Record,
    RecordError,
    check_record,
    coefficients,
    noise_deviation,
    parse_record,
    score_record,
)
from privsdk_server._results.change.results import change_row
from privsdk_server._store.database import Database, upsert
from privsdk_server._store.schema import VALUE_TYPE, participants, records, session_records
from privsdk_server._store.secrets import new_id
from privsdk_server._studies.days import DAY_SECONDS, MOST_AHEAD_SECONDS
from privsdk_server._studies.errors import Refusal
from privsdk_server._studies.links import Bearer
from privsdk_server._studies.models import Pinned, PinnedMeasures, require_pinned
from privsdk_server._studies.study import Study

MAX_BODY_BYTES = 8 * 2**20
MAX_BATCH_RECORDS = 500
MAX_SESSIONS = 20_000
"""For one participant, whose summary is made from all of them."""
_MORE_PRIVATE_LAST = get_args(Level)
# The fullest batch has 107,500 commas and opening brackets, counting any in its tasks and model ids.
_MAX_VALUES = 2**17
# Possessive, and content with an unclosed string, so that no body makes it search twice.
_NEXT_BRACE = re.compile(rb'(?:[^"{}]++|"(?:[^"\\]++|\\.)*+"?)*+([{}]?)', re.DOTALL)
_OVERSIZE = {"oversize": True}
_log = logging.getLogger("privsdk")


class Receipt(BaseModel):
    stored: int
    duplicates: int


class Rejection(BaseModel):
    index: int
    error: str
    message: str


def withdrawn() -> Refusal:
    return Refusal(410, "withdrawn", "this participant has withdrawn, and their data is deleted")


def ingest(
    database: Database, bearer: Bearer, model: Pinned, body: bytes | bytearray, state: str | None = None
) -> Receipt:
    """`state` is what the device says of itself."""
    items = _parse_batch(body)
    if not items and bearer.study.is_over(bearer.enrolled_at) and not _awaits_noise(database, bearer):
        raise Refusal(403, "closed", "the study has ended, and takes only records from before its end")
    now = int(time.time())
    common = {
        "participant_id": bearer.participant,
        "consent": bearer.consent,
        "received_day": now // DAY_SECONDS,
    }
    rows: dict[int, dict[str, Any]] = {}
    rejected = []
    for index, item in enumerate(items):
        try:
            row = _check(item, bearer.study, model)
            _refuse_after_end(row, bearer)
            rows[index] = common | row
        except Refusal as refusal:
            rejected.append(Rejection(index=index, **refusal.body))
    with database.write() as connection:
        # This row lock makes a withdrawal wait for the commit, and so delete these records too.
        heartbeat = participants.update().filter_by(id=bearer.participant, withdrawn_at=None)
        if not connection.execute(heartbeat.values(heartbeat_at=now, device_state=state)).rowcount:
            raise withdrawn()
        stored, conflicts = _insert(connection, bearer.study.table, bearer.participant, rows)
        message = "another record has this id"
        rejected += [Rejection(index=index, error="id_conflict", message=message) for index in conflicts]
        if rejected:
            message = f"{len(rejected)} of {len(items)} records refused; nothing was stored"
            listed = [rejection.model_dump() for rejection in sorted(rejected, key=lambda one: one.index)]
            raise Refusal(422, "rejected_records", message, rejected=listed)
        if stored and bearer.study.has_sessions:
            _note_sessions(connection, bearer.participant)
    return Receipt(stored=stored, duplicates=len(items) - stored)


def _awaits_noise(database: Database, bearer: Bearer) -> bool:
    """A phone sends records with noise only after a heartbeat, so it gets one until its last period is in."""
    if bearer.study.epsilon is None:
        return False
    period_end = records.c.period_start + records.c.period_hours * HOUR_SECONDS
    last = sa.select(records.c.id).where(period_end >= bearer.study.ends_at(bearer.enrolled_at))
    with database.read() as connection:
        return not connection.scalar(last.filter_by(participant_id=bearer.participant).limit(1))


def _refuse_after_end(row: dict[str, Any], bearer: Bearer) -> None:
    """A session has only a local date, so one is taken if it can have come before the end."""
    study = bearer.study
    if (end := study.ends_at(bearer.enrolled_at)) is None:
        return
    if study.has_sessions:
        last_day = study.last_day(bearer.enrolled_at) or row["day"]
        is_late = row["day"] > min(last_day, (end + MOST_AHEAD_SECONDS) // DAY_SECONDS)
    else:
        is_late = row["period_start"] >= end
    if is_late:
        raise Refusal(422, "after_end", "the record is dated after the study's end")


def _note_sessions(connection: sa.Connection, participant: str) -> None:
    """Judging them takes the person's whole history, so it is left to `catch_up`, which holds no lock."""
    theirs = sa.select(sa.func.count()).where(session_records.c.participant_id == participant)
    if connection.scalars(theirs).one() > MAX_SESSIONS:
        raise Refusal(413, "too_large", f"a participant has at most {MAX_SESSIONS} sessions")
    connection.execute(participants.update().filter_by(id=participant).values(pending=new_id()))


def _parse_batch(body: bytes | bytearray) -> list[object]:
    body = _without_oversize_records(body)
    # A parsed value takes thirty times the bytes that it was sent in.
    _limit_values(body, b",[{")
    # This parser reads a bare NaN, so the record that holds one is refused by itself.
    try:
        batch = json.loads(body)
    except (ValueError, RecursionError):
        batch = None
    items = batch.get("records") if isinstance(batch, dict) else None
    if not isinstance(items, list):
        raise Refusal(400, "invalid_body", 'the body is not the JSON object {"records": [...]}')
    if len(items) > MAX_BATCH_RECORDS:
        raise Refusal(413, "too_large", f"a batch holds at most {MAX_BATCH_RECORDS} records")
    return items


def _without_oversize_records(body: bytes | bytearray) -> bytes | bytearray:
    """Put `_OVERSIZE` in the place of each record over the limit, which is then never parsed."""
    if len(body) <= MAX_RECORD_BYTES:
        return body
    _limit_values(body, b"{}")
    kept, kept_up_to, depth, start = bytearray(), 0, 0, 0
    for match in _NEXT_BRACE.finditer(body):
        if match[1] == b"{":
            depth += 1
            if depth == 2:
                start = match.start(1)
        elif match[1] == b"}":
            if depth == 2 and match.end() - start > MAX_RECORD_BYTES:
                kept += body[kept_up_to:start] + json.dumps(_OVERSIZE).encode()
                kept_up_to = match.end()
            depth -= 1
    return kept + body[kept_up_to:] if kept_up_to else body


def _limit_values(body: bytes | bytearray, marks: bytes) -> None:
    if sum(map(body.count, marks)) > _MAX_VALUES:
        raise Refusal(413, "too_large", f"a body holds at most {_MAX_VALUES} values")


def _check(item: object, study: Study, model: Pinned) -> dict[str, Any]:
    """Return the record's row."""
    try:
        if not isinstance(item, dict):
            raise RecordError("the record is not a JSON object")
        if item == _OVERSIZE:
            raise RecordError(f"the record is larger than {MAX_RECORD_BYTES} bytes")
        if isinstance(model, PinnedMeasures):
            return change_row(item, study, model)
        return _row(_accept(item, study, model), model)
    except RecordError as error:
        raise Refusal(422, "invalid_record", str(error)) from error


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


def _insert(
    connection: sa.Connection, table: sa.Table, participant: str, rows: dict[int, dict[str, Any]]
) -> tuple[int, list[int]]:
    """Return how many rows were new, and the indices of those whose id is taken by other content."""
    first = {row["id"]: row for row in reversed(rows.values())}
    if not first:
        return 0, []
    insert = upsert(connection, table).on_conflict_do_nothing().execution_options(preserve_rowcount=True)
    stored = connection.execute(insert, list(first.values())).rowcount
    contents = {key: row["content"] for key, row in first.items()}
    if stored < len(first):
        query = sa.select(table.c.id, table.c.content).filter_by(participant_id=participant)
        contents = {row.id: row.content for row in connection.execute(query.where(table.c.id.in_(first)))}
    return stored, [index for index, row in rows.items() if contents[row["id"]] != row["content"]]
