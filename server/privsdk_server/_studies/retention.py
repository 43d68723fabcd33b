"""The date on which a study is deleted, and the thread that keeps it."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

import sqlalchemy as sa

from privsdk._core import PrivsdkError
from privsdk._tables import clean_name
from privsdk_server._store.schema import studies
from privsdk_server._store.trail import note
from privsdk_server._store.withdrawals import Withdrawals
from privsdk_server._studies.days import date_of, day_number, today
from privsdk_server._studies.errors import InvalidField
from privsdk_server._studies.study import Study, lock_study

NEVER = "never"
_ROUND_SECONDS = 60
_log = logging.getLogger("privsdk")


def parse_deletion_day(typed: str) -> int | None:
    """Only one spelling is taken, since a day that was misread as a month would delete early."""
    if (text := clean_name(typed).lower()) in ("", NEVER):
        return None
    try:
        day = day_number(date.fromisoformat(text))
    except ValueError:
        raise InvalidField("delete_on", f"give year-month-day, such as {date_of(today() + 365)}") from None
    if day <= today():
        raise InvalidField("delete_on", f"give a day after {date_of(today())}, or delete the study now")
    return day


def set_deletion_day(connection: sa.Connection, study: Study, day: int | None) -> None:
    study = lock_study(connection, study)
    if day != study.delete_on:
        set_at = max(time.time_ns() // 1000, study.delete_set_at + 1)
        connection.execute(
            studies.update().filter_by(id=study.id).values(delete_on=day, delete_set_at=set_at)
        )
        before, after = (date_of(one) if one else NEVER for one in (study.delete_on, day))
        note(connection, study.id, "set the date of deletion", "", f"{after}; was {before}")


@contextmanager
def keeping_dates(withdrawals: Withdrawals) -> Iterator[None]:
    """During the block, delete what is due, and give the folder what commands and other machines did."""
    stop = threading.Event()

    def run() -> None:
        while not stop.wait(_ROUND_SECONDS):
            try:
                withdrawals.check()
                withdrawals.delete_expired()
                withdrawals.complete_folder()
            except (PrivsdkError, sa.exc.SQLAlchemyError) as error:
                # A driver's own message may quote a row.
                cause = error if isinstance(error, PrivsdkError) else type(error).__name__
                _log.error("cannot delete the studies that are due, or update the folder (%s)", cause)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
