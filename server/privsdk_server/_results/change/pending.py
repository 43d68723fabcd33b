"""Bringing summaries up to date, apart from the uploads.

An upload only marks its participant. Whoever reads a summary catches up first, and a thread does so for
phones that have gone quiet, so that a reader seldom has to. A backlog is thus judged only once. A checkpoint
holds what the older sessions add up to, so that a new one costs the same after ten years as after one.
"""

import inspect
import json
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import sqlalchemy as sa

from privsdk import Trend
from privsdk_server._results.change.judging import Progress
from privsdk_server._results.change.likeness import Cohorts
from privsdk_server._results.change.summary import IN_TIME_ORDER, first_day
from privsdk_server._store.database import Database
from privsdk_server._store.schema import checkpoints, participants, session_records
from privsdk_server._store.secrets import digest, new_id
from privsdk_server._studies.days import DAY_SECONDS, today
from privsdk_server._studies.errors import Refusal
from privsdk_server._studies.models import PinnedMeasures, read_model
from privsdk_server._studies.moves import versions
from privsdk_server._studies.study import find_study

MAX_SESSIONS = 20_000
"""For one participant. A record that arrives weeks late has all of them judged again."""
# A checkpoint stays this far behind the latest session, and moves on in steps of at least as much.
_CHECKPOINT_DAYS = 7
_QUIET_SECONDS = 30
_log = logging.getLogger("privsdk")


def mark(connection: sa.Connection, participant: str, earliest_day: int) -> None:
    """Note, in their transaction, that sessions have been stored."""
    theirs = checkpoints.c.participant_id == participant
    connection.execute(checkpoints.delete().where(theirs, checkpoints.c.day >= earliest_day))
    before = connection.execute(sa.select(*checkpoints.c["day", "sessions"]).where(theirs)).first()
    later = _after(before, sa.select(sa.func.count()).select_from(session_records), participant)
    if connection.scalars(later).one() + (before.sessions if before else 0) > MAX_SESSIONS:
        raise Refusal(413, "too_large", f"a participant has at most {MAX_SESSIONS} sessions")
    connection.execute(participants.update().filter_by(id=participant).values(pending=new_id()))


def catch_up(database: Database, study: str, participant: str | None = None) -> None:
    """For all of a study's participants, or for one."""
    cohorts = Cohorts()
    for waiting in _pending(database, participants.c.study_id == study):
        if participant in (None, waiting):
            _summarise(database, waiting, cohorts)


@contextmanager
def summarising(database: Database) -> Iterator[None]:
    """Keep catching up during the block."""
    stop = threading.Event()

    def run() -> None:
        while not stop.wait(_QUIET_SECONDS):
            try:
                quiet = participants.c.heartbeat_at <= int(time.time()) - _QUIET_SECONDS
                cohorts = Cohorts()
                for participant in _pending(database, quiet):
                    if not stop.is_set():
                        _summarise(database, participant, cohorts)
            except sa.exc.SQLAlchemyError as error:
                # The marks stay. A driver's own message may quote a row.
                _log.error("cannot bring the summaries up to date (%s)", type(error).__name__)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _pending(database: Database, whose: sa.ColumnElement[bool]) -> list[str]:
    query = sa.select(participants.c.id).where(whose, participants.c.pending.is_not(None))
    with database.read() as connection:
        return list(connection.scalars(query))


@cache
def _code() -> str:
    """A checkpoint is of use only to the code that made it."""
    folders = (Path(inspect.getfile(one)).parent for one in (Trend, Progress))
    return digest("".join(path.read_text("utf-8") for one in folders for path in sorted(one.glob("*.py"))))


def _after(checkpoint: sa.Row | None, query: sa.Select, participant: str) -> sa.Select:
    query = query.where(session_records.c.participant_id == participant)
    return query.where(session_records.c.day > checkpoint.day) if checkpoint else query


def _summarise(database: Database, participant: str, cohorts: Cohorts) -> None:
    columns = [column for column in session_records.c if column.name not in ("content", "endpoints")]
    overheard = sa.case((session_records.c.task == "", session_records.c.content)).label("overheard")
    query = sa.select(*columns, overheard).order_by(*IN_TIME_ORDER)
    with database.read() as connection:
        person = connection.execute(participants.select().filter_by(id=participant)).first()
        if not person or not person.pending:
            return
        study, enrolled_day = find_study(connection, person.study_id, None), person.enrolled_at // DAY_SECONDS
        card = read_model(connection, study.model_id)
        assert isinstance(card, PinnedMeasures)
        design = study.false_flags, study.schedule, study.baseline_sessions
        key = {"participant_id": participant, "rules": digest(repr((_code(), design, enrolled_day)))}
        checkpoint = connection.execute(checkpoints.select().filter_by(**key)).first()
        rows = connection.execute(_after(checkpoint, query, participant)).all()
        progress = Progress.model_validate_json(checkpoint.state) if checkpoint else None
        if progress and not progress.can_take(rows, card):
            checkpoint, progress, rows = (
                None,
                None,
                connection.execute(_after(None, query, participant)).all(),
            )
        cards = versions(study, card)
        earlier = {name: task.days for name, task in progress.tasks.items()} if progress else {}
        likenesses = cohorts.likenesses(connection, study, rows, earlier, len(cards[-1].measures))
    done = (row.day for row in rows if not row.reason)
    progress = progress or Progress(start=first_day(done, enrolled_day, study))

    # Days up to enrolment decide `start`, so a checkpoint lies after them all.
    day = max((row.day for row in rows if row.day <= today()), default=0) - _CHECKPOINT_DAYS
    is_due = day >= (checkpoint.day if checkpoint else enrolled_day) + _CHECKPOINT_DAYS
    settled = [row for row in rows if is_due and row.day <= day]
    lasting = progress.take(settled, study, cards, likenesses)
    state = progress.stored(study) if is_due else None
    lasting |= progress.take(rows[len(settled) :], study, cards, likenesses)
    summary = progress.summary(study, cards[-1])

    texts = ((row, json.dumps(lasting[row.id])) for row in rows if row.id in lasting)
    changed = [
        {"key": row.id, "lasting": text, "likeness": likenesses.get(row.id)}
        for row, text in texts
        if text != row.lasting
    ]
    with database.write() as connection:
        # Another upload or a withdrawal has changed the mark, and then this result is of no use.
        unchanged = participants.update().filter_by(id=participant, pending=person.pending)
        if not connection.execute(unchanged.values(summary=summary.model_dump_json(), pending=None)).rowcount:
            return
        if changed:
            each = session_records.update().filter_by(participant_id=participant, id=sa.bindparam("key"))
            connection.execute(each, changed)
        if state or not checkpoint:
            connection.execute(checkpoints.delete().filter_by(participant_id=participant))
        if state:
            sessions = len(settled) + (checkpoint.sessions if checkpoint else 0)
            connection.execute(checkpoints.insert().values(day=day, sessions=sessions, state=state, **key))
