"""Rate limits and counts that all workers share, because they are counted in the database."""

import time

import sqlalchemy as sa

from privsdk_server._store.database import Database, upsert
from privsdk_server._store.schema import rates
from privsdk_server._studies.errors import Refusal

_WINDOW_SECONDS = 60


def count_one(connection: sa.Connection, key: str) -> int:
    """Return how many events `key` has had, with this one."""
    first = upsert(connection, rates).values(key=key, since=int(time.time()), events=1)
    connection.execute(
        first.on_conflict_do_update(index_elements=["key"], set_={"events": rates.c.events + 1})
    )
    return connection.scalars(sa.select(rates.c.events).filter_by(key=key)).one()


def take_count(connection: sa.Connection, key: str) -> int:
    """Return how many events `key` has had, and forget them."""
    events = connection.scalar(sa.select(rates.c.events).filter_by(key=key).with_for_update())
    connection.execute(rates.delete().filter_by(key=key))
    return events or 0


def spend(database: Database, key: str, per_minute: int, what: str) -> None:
    """Count one event for `key`, and refuse it if the minute that began at the first one is full."""
    now = int(time.time())
    expired = ~rates.c.since.between(now - _WINDOW_SECONDS + 1, now + _WINDOW_SECONDS)
    update = {
        "since": sa.case((expired, now), else_=rates.c.since),
        "events": sa.case((expired, 1), else_=rates.c.events + 1),
    }
    with database.write() as connection:
        first = upsert(connection, rates).values(key=key, since=now, events=1)
        connection.execute(first.on_conflict_do_update(index_elements=["key"], set_=update))
        # Not RETURNING, which SQLite lacks before 3.35.
        since, events = connection.execute(sa.select(rates.c.since, rates.c.events).filter_by(key=key)).one()
    if events > per_minute:
        wait = since + _WINDOW_SECONDS - now
        message = f"more than {per_minute} {what} in a minute; try again in {wait} s"
        raise Refusal(429, "rate_limited", message, retry_after=wait)
