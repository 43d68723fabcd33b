"""A table's dates. A column is read as a whole, since one cell can be ambiguous."""

import re
from collections import defaultdict
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import pairwise

from privsdk._tables.cells import Column

_DAY_FIRST, _MONTH_FIRST, _YEAR_FIRST = "the day", "the month", "the year"
# Each order's whole formats. Any punctuation counts as a space, and a month's name is cut to three letters.
_FORMATS = {
    _DAY_FIRST: ("%d %m %Y", "%d %m %y", "%d %b %Y", "%d %b %y"),
    _MONTH_FIRST: ("%m %d %Y", "%m %d %y", "%b %d %Y", "%b %d %y"),
    _YEAR_FIRST: ("%Y %m %d", "%y %m %d", "%Y %b %d", "%y %b %d"),
}
_YEARS = range(1900, 2100)
_MAX_CHARACTERS = 80
# The zone is dropped: the time on the person's own clock gives their day.
_TIME = re.compile(
    r"(?:(?<=\d)t|[ _](?:at )?)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?:(?P<half>[ap])\.?m\b\.?)? ?(?:z|utc|gmt|[a-z]{1,3}t\b)? ?(?:[-+]\d\d(?::?\d\d)?)?(?: \(.*\))?"
)
_COMPACT_TIME = re.compile(r"(^\d{8}|^\d{4}-\d\d-\d\d)[t_ -]?(\d\d)[-.]?(\d\d)[-.]?(\d\d)?(?![\d:])")
_WEEKDAY = re.compile(
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b|\bof\b|[年月日년월일]"
)
_MONTH = re.compile(
    r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:(?:t?em|o)ber|r?uary|ust|ch|il|[eyt])?"
)
_DAY_NUMBER = re.compile(r"-?\d{1,6}([.,]\d+)?")
# Read the wrong way round, the days of one month are the years of three decades.
_STUDY_YEARS, _UNLIKELY_YEARS = 2, 7
# Where a column of day numbers starts. No real date is near it.
_DAY_ZERO = datetime(6000, 1, 1)
_WAY_OUT = "write a date as 2026-03-31"


def read_dates(column: Column) -> list[datetime]:
    """Return a column as local times. Plain numbers are days, since any start."""
    first_rows = {cell: number for number, cell in reversed(column.cells)}
    cells = sorted(first_rows, key=first_rows.__getitem__)
    if all(map(_DAY_NUMBER.fullmatch, cells)) and not _are_short_dates(cells):
        return [_DAY_ZERO + timedelta(days=float(cell.replace(",", "."))) for _, cell in column.cells]
    # One way of typing settles nothing about another: `26-03-20` may stand beside `21/03/2026`.
    alike: dict[str, dict[str, dict[str, datetime]]] = defaultdict(dict)
    for cell in cells:
        day, time = _split_time(cell.lower())
        if not (readings := _readings(day)):
            raise column.refusal(first_rows[cell], cell, _WAY_OUT)
        shape = re.sub(r"[a-z]+", "a", re.sub(r"(?<!\d)\d\d?(?!\d)|\s", "", day))
        alike[re.sub(r"\d+", "0", shape)][cell] = {order: date + time for order, date in readings.items()}
    times = {cell: time for group in alike.values() for cell, time in _settle(group, column, first_rows)}
    return [times[cell] for _, cell in column.cells]


def describe_day(ordinal: int) -> str:
    """Return the `toordinal` of a date of `read_dates` as ISO 8601, or as the day's number."""
    time = datetime.fromordinal(ordinal)
    return f"day {(time - _DAY_ZERO).days}" if time.year > 3000 else time.date().isoformat()


def _are_short_dates(numbers: list[str]) -> bool:
    """Whether these are such as 200326, which may have lost a leading zero, or 20.03, which lacks a year."""
    if all(re.fullmatch(r"\d\d?\.\d\d?", number) for number in numbers):
        return all(_readings(f"{number}.2024") for number in numbers)
    if any(len(number) == 6 and number.isdigit() and _readings(number) for number in numbers):
        return True
    one_year = len({number[-2:] for number in numbers}) <= _STUDY_YEARS < len(numbers)
    return one_year and all(number.isdigit() and _readings(number) for number in numbers)


def _split_time(cell: str) -> tuple[str, timedelta]:
    if len(cell) > _MAX_CHARACTERS:
        return "", timedelta()
    cell = _COMPACT_TIME.sub(lambda found: f"{found[1]} {found[2]}:{found[3]}:{found[4] or '00'}", cell)
    time = timedelta()
    if found := _TIME.search(cell):
        hour, minute = int(found["hour"]), int(found["minute"])
        if hour > 23 or minute > 59:
            return "", time
        if found["half"] and hour <= 12:
            hour = hour % 12 + 12 * (found["half"] == "p")
        time = timedelta(
            hours=hour, minutes=minute, seconds=float((found["second"] or "0").replace(",", "."))
        )
        cell = f"{cell[: found.start()]} {cell[found.end() :]}"
    return _WEEKDAY.sub(" ", cell).strip(" ,."), time


@lru_cache(maxsize=4096)
def _readings(day: str) -> dict[str, datetime]:
    """Return what `day` means in each order that it fits."""
    readings = {}
    for order, formats in _FORMATS.items():
        spaced = " ".join(re.split(r"[-/., _]+", _MONTH.sub(r" \1 ", day))).strip()
        if re.fullmatch(r"\d{5,8}", day):
            digits = day.zfill(len(day) + len(day) % 2)
            cut = len(digits) - 4 if order == _YEAR_FIRST else 2
            spaced = f"{digits[:cut]} {digits[cut : cut + 2]} {digits[cut + 2 :]}"
        for pattern in formats:
            with suppress(ValueError):
                if (date := datetime.strptime(spaced, pattern)).year in _YEARS:
                    readings[order] = date
    return readings


def _settle(
    readings: dict[str, dict[str, datetime]], column: Column, rows: dict[str, int]
) -> list[tuple[str, datetime]]:
    """Return each cell's time, in the one order that fits them all."""
    orders = list(_FORMATS)
    for cell, fitting in readings.items():
        if not (orders := [order for order in orders if order in fitting]):
            raise column.refusal(
                rows[cell], cell, f"other rows have their parts in another order; {_WAY_OUT}"
            )
    if len(orders) > 1:
        cells = [cell for _, cell in column.cells if cell in readings]
        orders = _likely({order: [readings[cell][order] for cell in cells] for order in orders}, cells[0])
    for cell, fitting in readings.items():
        if len({fitting[order] for order in orders}) > 1:
            raise column.refusal(rows[cell], cell, f"{' or '.join(orders)} may come first; {_WAY_OUT}")
    return [(cell, fitting[orders[0]]) for cell, fitting in readings.items()]


def _likely(times: dict[str, list[datetime]], example: str) -> list[str]:
    """Return the orders that remain when two digits may be a year or a day."""
    spans = {order: max(found).year - min(found).year for order, found in times.items()}
    likely = [
        order for order in times if spans[order] < _UNLIKELY_YEARS or min(spans.values()) > _STUDY_YEARS
    ]
    if _MONTH.search(example.lower()):
        likely = likely[:1]  # 05-Jan-26 is Excel's own format.
    # Yearly visits look like one month's days, but their rows run in order only when read rightly.
    steps_back = {order: sum(a > b for a, b in pairwise(found)) for order, found in times.items()}
    if 2 * min(steps_back.values()) < min(steps_back[order] for order in likely):
        return list(times)
    return likely
