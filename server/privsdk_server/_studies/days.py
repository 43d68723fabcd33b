"""Days as numbers, counted from 1 January 1970."""

import time
from datetime import date, timedelta

DAY_SECONDS = 86_400
WEEK_DAYS = 7
MOST_AHEAD_SECONDS, MOST_BEHIND_SECONDS = 14 * 3600, 12 * 3600
"""How far a time zone can be from UTC."""
_FIRST = date(1970, 1, 1)


def today() -> int:
    """In UTC."""
    return int(time.time()) // DAY_SECONDS


def day_number(day: date) -> int:
    return (day - _FIRST).days


def date_of(day: int) -> date:
    return _FIRST + timedelta(days=day)
