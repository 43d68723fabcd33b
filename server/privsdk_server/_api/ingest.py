"""Checking, scoring and storing one batch: all of it or none."""

import json
import time
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from privsdk._protocol import HOUR_SECONDS, MAX_RECORD_BYTES, RecordError
from privsdk_server._results.interface import Results
from privsdk_server._store.database import Database, upsert
from privsdk_server._store.schema import participants, records
from privsdk_server._studies.days import DAY_SECONDS
from privsdk_server._studies.errors import Refusal
from privsdk_server._studies.links import Bearer

MAX_BODY_BYTES = 8 * 2**20
MAX_BATCH_RECORDS = 500
# The fullest batch has 107,500 commas and opening brackets, counting any in its tasks and model ids.
_MAX_VALUES = 2**17


class Receipt(BaseModel):
    stored: int
    duplicates: int


class Rejection(BaseModel):
    index: int
    error: str
    message: str


def withdrawn() -> Refusal:
    return Refusal(410, "withdrawn", "this participant has withdrawn, and their data is deleted")


def stopped() -> Refusal:
    return Refusal(403, "closed", "this participant has left the study, which takes no more", stopped=True)


def ingest(results: Results, bearer: Bearer, body: bytes | bytearray, state: str | None = None) -> Receipt:
    """`state` is what the device says of itself."""
    if bearer.stopped:
        raise stopped()
    database, items = results.database, _parse_batch(body)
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
            rows[index] = common | _check(item, results, bearer.enrolled_at)
        except Refusal as refusal:
            rejected.append(Rejection(index=index, **refusal.body))
    with database.write() as connection:
        # This row lock makes a withdrawal wait for the commit, and so delete these records too.
        heartbeat = participants.update().filter_by(id=bearer.participant, withdrawn_at=None, stopped_at=None)
        if not connection.execute(heartbeat.values(heartbeat_at=now, device_state=state)).rowcount:
            is_kept = connection.scalar(sa.select(participants.c.stopped_at).filter_by(id=bearer.participant))
            raise stopped() if is_kept else withdrawn()
        stored, conflicts = _insert(connection, results.table, bearer.participant, rows)
        message = "another record has this id"
        rejected += [Rejection(index=index, error="id_conflict", message=message) for index in conflicts]
        if rejected:
            message = f"{len(rejected)} of {len(items)} records refused; nothing was stored"
            listed = [rejection.model_dump() for rejection in sorted(rejected, key=lambda one: one.index)]
            raise Refusal(422, "rejected_records", message, rejected=listed)
        if stored:
            results.note_upload(connection, bearer.participant, list(rows.values()))
    return Receipt(stored=stored, duplicates=len(items) - stored)


def _awaits_noise(database: Database, bearer: Bearer) -> bool:
    """A phone sends noisy records only after a heartbeat, so accept those until its last period is in."""
    if bearer.study.epsilon is None:
        return False
    period_end = records.c.period_start + records.c.period_hours * HOUR_SECONDS
    last = sa.select(records.c.id).where(period_end >= bearer.study.ends_at(bearer.enrolled_at))
    with database.read() as connection:
        return not connection.scalar(last.filter_by(participant_id=bearer.participant).limit(1))


def _parse_batch(body: bytes | bytearray) -> list[object]:
    _limit_values(body)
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


def _limit_values(body: bytes | bytearray) -> None:
    """A parsed value takes thirty times the bytes that it was sent in, so count them before parsing."""
    if sum(map(body.count, b",[{")) > _MAX_VALUES:
        raise Refusal(413, "too_large", f"a body holds at most {_MAX_VALUES} values")


def _check(item: object, results: Results, enrolled_at: int) -> dict[str, Any]:
    """Return the record's row."""
    try:
        if not isinstance(item, dict):
            raise RecordError("the record is not a JSON object")
        if len(json.dumps(item, separators=(",", ":"))) > MAX_RECORD_BYTES:
            raise RecordError(f"the record is larger than {MAX_RECORD_BYTES} bytes")
        row = results.check(item)
    except RecordError as error:
        raise Refusal(422, "invalid_record", str(error)) from error
    ends_at = results.study.ends_at(enrolled_at)
    if ends_at is not None and results.is_late(row, enrolled_at, ends_at):
        raise Refusal(422, "after_end", "the record is dated after the study's end")
    return row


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
