"""A table of measures, read as people's sessions."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from privsdk._change.columns import MAX_COLUMNS
from privsdk._change.measure_table import MEASURED_AS, MEASURED_WITH, SECONDS
from privsdk._change.task_names import kind_of_task
from privsdk._core.errors import PrivsdkError
from privsdk._core.measures import DEFAULT_KIND, MeasuresCard, bundled_measures, is_talk, load_measures
from privsdk._tables.cells import Column, read_numbers
from privsdk._tables.dates import read_dates
from privsdk._tables.names import Spellings, clean_name
from privsdk._tables.reading import Table, is_missing
from privsdk._tables.titles import added_column

MAX_ROWS = 200_000

_MAX_VALUES = 6_000_000
_ABOUT = ("speaker", "task", MEASURED_AS, MEASURED_WITH, "date")
# No title can give this name, as those are in lower case.
_USERS = "User's {}"
_ROWS_AT_ONCE = 2000
_PLAIN_NUMBERS = re.compile(r"[-+\d.eE\0]*", re.ASCII)
_LARGEST_PLAIN = 1e12


@dataclass(frozen=True, eq=False)
class Line:
    """One person's sessions of one task, from one version of the measures. They share a baseline."""

    speaker: str
    task: str
    kind: str
    measures_id: str | None
    """None if the measures were made elsewhere."""
    sessions: NDArray[np.intp]
    """Their places in the cohort, in order of time."""


@dataclass(frozen=True, eq=False)
class Cohort:
    table: Table
    names: list[str]
    """Of the measures that are followed."""
    row_numbers: list[int]
    times: list[datetime]
    columns: dict[str, NDArray[np.float64]]
    """The measures and their conditions, with NaN for an empty cell. All are in the table's order."""
    lines: list[Line]

    @cached_property
    def cards(self) -> dict[str, MeasuresCard]:
        """By id, in the order of their first sessions. Empty if the measures were made elsewhere."""
        ids = dict.fromkeys(line.measures_id for line in self.lines)
        return {name: load_measures(name).card for name in ids if name}

    @property
    def unfollowed(self) -> list[str]:
        """The titles of other columns that hold fractions, as measures do."""
        others = self.table.titles.keys() - {*self.names, *_ABOUT}
        rows = [row for _, row in islice(self.table.rows(), 100)]
        return [
            title
            for name, title in self.table.titles.items()
            if name in others and any(re.fullmatch(r"-?\d*[.,]\d+", row.get(name, "")) for row in rows)
        ]

    def values(self, sessions: NDArray[np.intp], names: Sequence[str] | None = None) -> NDArray[np.float64]:
        """Return `[sessions, names]`, by default of the followed measures."""
        absent = np.full(len(sessions), np.nan)
        found = [
            self.columns[name][sessions] if name in self.columns else absent for name in names or self.names
        ]
        return np.stack(found, axis=1)


def read_cohort(path: Path, wanted: Sequence[str] | None, max_rows: int = MAX_ROWS) -> Cohort:
    newest = load_measures().card
    asked = list(dict.fromkeys(clean_name(name).lower() for name in wanted or ()))
    table = Table(path, ["speaker", "date"], [*_ABOUT, SECONDS, *newest.conditions, *(asked or newest.names)])
    renamed = _tell_columns_apart(table)
    names = [renamed.get(name, name) for name in asked] or [
        name for name in newest.names if name in table.titles
    ]
    _check_names(table, names)
    # Another program's `jitter` has our name, but not our unit or our usual variation.
    is_own = bool({MEASURED_WITH, MEASURED_AS, SECONDS} & table.titles.keys())
    has_cards = is_own and {*names} <= {*newest.names}
    numeric = names + [name for name in (*newest.conditions, SECONDS) if has_cards and name in table.titles]
    texts = _Texts(table, [*_ABOUT, *numeric], min(max_rows, _MAX_VALUES // len(names)))
    columns = {name: texts.numbers(name) for name in numeric}
    has_values = np.any([np.isfinite(columns[name]) for name in names], axis=0)
    speakers, tasks, kinds, versions, dates = map(texts.clean, _ABOUT)
    # A form's export has a row for each person that is no session.
    kept = [
        index
        for index, (speaker, date) in enumerate(zip(speakers, dates, strict=True))
        if has_values[index] or (speaker and not is_missing(date))
    ]
    if not kept:
        raise PrivsdkError(f"{path}: there are no rows below the header; add one for each session")
    numbers = [texts.row_numbers[index] for index in kept]
    if is_own:
        versions = _versions(table, versions, has_values, texts.row_numbers)
    times = read_dates(Column(table, "date", [(texts.row_numbers[index], dates[index]) for index in kept]))
    about = [(speakers[at], tasks[at], kinds[at], versions[at] if is_own else "") for at in kept]
    lines = _lines(table, about, numbers, times, has_cards)
    return Cohort(
        table, names, numbers, times, {name: column[kept] for name, column in columns.items()}, lines
    )


def _tell_columns_apart(table: Table) -> dict[str, str]:
    """Leave the names that `privsdk measure` adds to its own columns. Return each new name by the old one.

    A manifest's `hoarseness` stands beside `privsdk_hoarseness`, or in a table of measures that lack it.
    """
    oldest, newest = (load_measures(each).card for each in (bundled_measures()[0], None))
    own = {MEASURED_AS, MEASURED_WITH, SECONDS, *newest.names, *newest.conditions}
    renamed = {column: name for name in own if (column := added_column(name, table.titles)) != name}
    renamed |= {name: _USERS.format(name) for name in renamed.values()}
    table.rename(renamed)
    unmeasured = table.titles.keys() & {*newest.names, *newest.conditions} - {
        *oldest.names,
        *oldest.conditions,
    }
    if not (unmeasured and MEASURED_WITH in table.titles):
        return renamed
    seen = {""}
    for _, row in table.rows():
        if (version := clean_name(row.get(MEASURED_WITH, "")).lower()) not in seen:
            seen.add(version)
            card = load_measures(version).card
            if not (unmeasured := unmeasured - {*card.names, *card.conditions}):
                break
    users = {name: _USERS.format(table.titles[name]) for name in unmeasured}
    table.rename(users)
    return users | {old: users.get(new, new) for old, new in renamed.items()}


class _Texts:
    """Some columns' cells. They are joined, as a string for each would take ten times the memory."""

    def __init__(self, table: Table, names: list[str], max_rows: int) -> None:
        self._table, self._parts = table, {name: list[str]() for name in names}
        self.row_numbers: list[int] = []
        rows = table.rows()
        while some := list(islice(rows, _ROWS_AT_ONCE)):
            self.row_numbers += [number for number, _ in some]
            if len(self.row_numbers) > max_rows:
                raise PrivsdkError(
                    f"{table.path}: has more than {max_rows:,} rows; split the table by person"
                )
            for name, parts in self._parts.items():
                cells = [row.get(name, "") for _, row in some]
                if (part := "\0".join(cells)).count("\0") >= len(cells):
                    part = "\0".join(map(clean_name, cells))
                parts.append(part)

    def clean(self, name: str) -> list[str]:
        return list(map(cache(clean_name), self._cells(name)))

    def numbers(self, name: str) -> NDArray[np.float64]:
        if all(map(_PLAIN_NUMBERS.fullmatch, self._parts[name])):
            with suppress(ValueError):
                numbers = np.array([float(cell or "nan") for cell in self._cells(name)])
                if not (abs(numbers) > _LARGEST_PLAIN).any():
                    return numbers
        cells = list(zip(self.row_numbers, map(clean_name, self._cells(name)), strict=True))
        return np.array(read_numbers(Column(self._table, name, cells)), float)

    def _cells(self, name: str) -> Iterator[str]:
        return (cell for part in self._parts[name] for cell in part.split("\0"))


def _versions(table: Table, stated: list[str], has_values: NDArray, row_numbers: list[int]) -> list[str]:
    """Return the id of each row's measures. Without that column, the oldest that have the table's columns."""
    cards = [load_measures(each).card for each in bundled_measures()]
    present = table.titles.keys() & {*cards[-1].names, *cards[-1].conditions}
    oldest = next(card.id for card in cards if present <= {*card.names, *card.conditions})
    if (
        MEASURED_WITH in table.titles
        and (unknown := np.flatnonzero(has_values & ~np.array(stated, bool))).size
    ):
        raise PrivsdkError(
            f"{table.where(row_numbers[unknown[0]])}: {MEASURED_WITH} is empty, so these measures may be on "
            "other scales; measure the recording with privsdk, or remove the row"
        )
    otherwise = next(filter(None, stated), oldest)
    return list(map(cache(lambda name: load_measures((name or otherwise).lower()).id), stated))


def _lines(
    table: Table,
    about: list[tuple[str, str, str, str]],
    numbers: list[int],
    times: list[datetime],
    has_cards: bool,
) -> list[Line]:
    """`about` has each session's speaker, task, kind and version, as they were typed."""
    speakers, tasks = Spellings(), dict[str, str]()
    known: dict[tuple[str, str, str, str], tuple[str, str, str, str]] = {}
    kinds: dict[tuple[str, str, str, str], str] = {}
    find_kind = cache(kind_of_task)
    for typed, number in zip(about, numbers, strict=True):
        if typed in known:
            continue
        speaker, task, kind, version = typed
        if not (speaker := speakers.clean(speaker, table.where(number))):
            raise PrivsdkError(f"{table.where(number)}: speaker is empty; fill it in or remove the row")
        task = (kind if is_missing(task) else task).lower()
        task = tasks.setdefault(re.sub(r"[\s_-]", "", task), task)
        kind = find_kind(kind or task) or DEFAULT_KIND
        if version and kind not in load_measures(version).card.kinds:
            kind = DEFAULT_KIND
        # The kinds of talk are measured alike, so one task may hold both.
        known[typed] = speaker, task, DEFAULT_KIND if is_talk(kind) else kind, version
        kinds.setdefault(known[typed], kind)
    sessions = defaultdict(list)
    # Sorting is stable, so sessions of one day without a time keep the table's order.
    for index in sorted(range(len(times)), key=times.__getitem__):
        sessions[known[about[index]]].append(index)
    return [
        Line(key[0], key[1], kinds[key], key[3] if has_cards else None, np.array(places))
        for key, places in sessions.items()
    ]


def _check_names(table: Table, names: list[str]) -> None:
    if not names:
        raise PrivsdkError(
            f"{table.path}: has none of the columns that `privsdk measure` writes; give --measures"
        )
    if missing := [name for name in names if name not in table.titles]:
        raise PrivsdkError(f"{table.path}: there is no column named {missing[0]!r}; check --measures")
    if len(names) > MAX_COLUMNS:
        raise PrivsdkError(f"{table.path}: {len(names)} measures are too many; choose up to {MAX_COLUMNS}")
