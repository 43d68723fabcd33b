"""A study's records as CSV, in flat memory."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

import sqlalchemy as sa

from privsdk._core import DIMENSIONS, Card, Record, coefficients, parse_record, restore
from privsdk_server._database import Database
from privsdk_server._schema import participants, records
from privsdk_server._studies import DAY_SECONDS, Study

_RECORDS_AT_ONCE = 100
_CHUNK_CHARACTERS = 2**16
_HEADER = (
    "pseudonym,record_id,period_start,period_hours,task,level,speech_seconds,rows,reason,score,flagged,"
    "noisy_score,epsilon,noise_deviation,note,consent,model_id,model_hash,received"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
# What a spreadsheet would read as a formula, a number, a date, a time or a truth value.
_NOT_TEXT = re.compile(
    rf"[\W_].*|true|false|[\d.,]+e[+-]?\d+|[\d\W]+(?:t[\d\W]+z?|[ap]m?)?|[\d\W]*{_MONTH}[\W]*\d[\d\W]*|\d[\d\W]*{_MONTH}",
    re.IGNORECASE | re.DOTALL,
)
# Where the list separator is a semicolon, a spreadsheet starts a new cell after one, quoted or not.
_AFTER_SEMICOLON = re.compile(r""";(?=\s*[-=+@'"])""")


def as_text(text: str | None) -> str | None:
    """Add apostrophes that keep `text` text. Removing one at the start and after each `;` gives it back."""
    if not text:
        return text
    return ("'" if _NOT_TEXT.fullmatch(text) else "") + _AFTER_SEMICOLON.sub(";'", text)


def export_csv(database: Database, study: Study, card: Card, *, vectors: bool) -> Iterator[bytes]:
    """Yield a table with one row a record, or with `vectors` one row a vector."""
    rows = (_vector_rows if vectors else _record_rows)(_stored(database, study), card)
    # Excel reads UTF-8 only after a byte-order mark.
    buffer = io.StringIO()
    buffer.write("\ufeff")
    writer = csv.writer(buffer)
    for row in rows:
        writer.writerow(row)
        if buffer.tell() >= _CHUNK_CHARACTERS:
            yield buffer.getvalue().encode()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue().encode()


def _stored(database: Database, study: Study) -> Iterator[tuple[str, sa.Row]]:
    """Read in short transactions, so that a slow download holds no connection and no withdrawn data."""
    with database.read() as connection:
        query = sa.select(participants.c.pseudonym, participants.c.id)
        people = connection.execute(query.filter_by(study_id=study.id, withdrawn_at=None)).all()
    position = records.c.period_start, records.c.id
    for pseudonym, participant in sorted(people):
        query = records.select().filter_by(participant_id=participant).order_by(*position)
        last = -1, ""
        while True:
            with database.read() as connection:
                rows = connection.execute(
                    query.where(sa.tuple_(*position) > last).limit(_RECORDS_AT_ONCE)
                ).all()
            yield from ((pseudonym, row) for row in rows)
            if len(rows) < _RECORDS_AT_ONCE:
                break
            last = rows[-1].period_start, rows[-1].id


def _record_rows(stored: Iterable[tuple[str, sa.Row]], card: Card) -> Iterator[list[object]]:
    rank = card.sealing.rank if card.sealing else 0
    yield [*_HEADER.split(","), *(f"c{index}" for index in range(rank))]
    for pseudonym, row in stored:
        record = parse_record(row.content)
        score = None if record.noise else row.score
        means = coefficients(record, card).mean(axis=0).tolist() if rank and record.vectors else [None] * rank
        yield [
            as_text(pseudonym),
            as_text(record.id),
            f"{datetime.fromtimestamp(record.period_start, UTC):%Y-%m-%dT%H:%M:%SZ}",
            record.period_hours,
            as_text(record.task),
            record.level,
            record.speech_seconds,
            record.vectors.rows if record.vectors else 0,
            record.reason,
            score,
            None if score is None else int(score >= card.health.threshold),
            row.score if record.noise else None,
            record.noise and record.noise.epsilon,
            row.noise_deviation,
            _note(record, row.score, card),
            as_text(row.consent),
            as_text(record.model_id),
            record.model_hash,
            datetime.fromtimestamp(row.received_day * DAY_SECONDS, UTC).date(),
            *means,
        ]


def _note(record: Record, score: float | None, card: Card) -> str | None:
    if record.vectors is None:
        return None
    if record.noise:
        return "has noise and may be a silent period; average the coefficients and not the scores"
    if score is None:
        too_few = record.level != "pooled" and record.vectors.rows < card.health.min_windows
        return "too little speech for a score" if too_few else "the head could not score it"
    if record.level == "pooled" and not card.sealing:
        return "the score of a pooled vector is not calibrated for this model"
    return None


def _vector_rows(stored: Iterable[tuple[str, sa.Row]], card: Card) -> Iterator[list[object]]:
    yield [
        "pseudonym",
        "record_id",
        "epsilon",
        "skipped_windows",
        *(f"v{index}" for index in range(DIMENSIONS)),
    ]
    for pseudonym, row in stored:
        record = parse_record(row.content)
        start = as_text(pseudonym), as_text(record.id), record.noise and record.noise.epsilon
        skipped = record.skipped_windows()
        for index, vector in enumerate(restore(record, card)):
            yield [
                *start,
                None if skipped is None else skipped[index],
                *map("{:.9g}".format, vector.tolist()),
            ]
