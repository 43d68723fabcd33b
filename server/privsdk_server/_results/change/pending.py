"""Bringing summaries up to date, apart from the uploads.

An upload only marks its participant. Whoever reads a summary catches up first, and a thread does so for
phones that have gone quiet, so that a reader seldom has to. A backlog is thus judged only once.
"""

import json
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from privsdk_server._results.change.others import others_share
from privsdk_server._results.change.summary import IN_TIME_ORDER, summarise
from privsdk_server._store.database import Database
from privsdk_server._store.schema import participants, session_records
from privsdk_server._studies.days import DAY_SECONDS
from privsdk_server._studies.models import PinnedMeasures, read_model
from privsdk_server._studies.study import find_study

_QUIET_SECONDS = 30
_log = logging.getLogger("privsdk")


def catch_up(database: Database, study: str, participant: str | None = None) -> None:
    """For all of a study's participants, or for one."""
    for waiting in _pending(database, participants.c.study_id == study):
        if participant in (None, waiting):
            _summarise(database, waiting)


@contextmanager
def summarising(database: Database) -> Iterator[None]:
    """Keep catching up during the block."""
    stop = threading.Event()

    def run() -> None:
        while not stop.wait(_QUIET_SECONDS):
            try:
                quiet = participants.c.heartbeat_at <= int(time.time()) - _QUIET_SECONDS
                for participant in _pending(database, quiet):
                    if not stop.is_set():
                        _summarise(database, participant)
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


def _summarise(database: Database, participant: str) -> None:
    columns = [column for column in session_records.c if column.name != "content"]
    with database.read() as connection:
        person = connection.execute(participants.select().filter_by(id=participant)).first()
        if not person or not person.pending:
            return
        study = find_study(connection, person.study_id, None)
        card = read_model(connection, study.model_id)
        query = sa.select(*columns).filter_by(participant_id=participant).order_by(*IN_TIME_ORDER)
        rows = connection.execute(query).all()
        listened = [row.baseline for row in rows if not row.task]
        others = others_share(connection, participant, listened[-1]) if listened else None
    assert isinstance(card, PinnedMeasures)
    summary, lasting = summarise(rows, study, card, person.enrolled_at // DAY_SECONDS)
    summary.others = others
    texts = ((row, json.dumps(lasting[row.id])) for row in rows if row.id in lasting)
    changed = [{"key": row.id, "lasting": text} for row, text in texts if text != row.lasting]
    with database.write() as connection:
        # Another upload or a withdrawal has changed the mark, and then this result is of no use.
        unchanged = participants.update().filter_by(id=participant, pending=person.pending)
        done = connection.execute(unchanged.values(summary=summary.model_dump_json(), pending=None))
        if done.rowcount and changed:
            each = session_records.update().filter_by(participant_id=participant, id=sa.bindparam("key"))
            connection.execute(each, changed)
