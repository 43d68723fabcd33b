"""From a table of measures to who changed, when, in which measure and direction."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import groupby, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from privsdk._change.baseline import Change, compare_rows
from privsdk._change.columns import MAX_COLUMNS, ColumnsTrend, Rows, UsualVariation
from privsdk._change.measure_table import MEASURED_AS, MEASURED_WITH, SECONDS
from privsdk._change.task_names import kind_of_task
from privsdk._change.trend import Trend
from privsdk._core.errors import PrivsdkError
from privsdk._core.files import FileKind
from privsdk._core.measures import DEFAULT_KIND, MeasuresCard, is_talk, load_measures
from privsdk._tables.cells import Column, read_numbers
from privsdk._tables.dates import read_dates
from privsdk._tables.names import Spellings, clean_name
from privsdk._tables.reading import Table, is_missing
from privsdk._tables.spreadsheet import Copied, write_table

MAX_ROWS = 200_000
CHANGES = FileKind("a table of change", rb"[^\n]*,lasting_in\r?\n")

_MAX_VALUES = 4_000_000
_ABOUT = ("speaker", "task", MEASURED_AS, "date")
_NO_VECTOR = np.empty(0, np.float32)
_ADDED = ("distance", "unusual", "conditions_changed", "lasting", "lasting_in")
# For a table that does not say how much speech each row has.
_ASSUMED_SECONDS = 10


@dataclass
class Visit:
    """One row of the table, and its verdict once it has one."""

    number: int
    speaker: str
    task: str
    kind: str
    time: datetime
    values: list[float | None]
    """Of the chosen measures."""
    row: list[float | None]
    """What a baseline keeps of it."""
    in_baseline: bool = False
    change: Change | None = None
    band: NDArray | None = None
    """`[3, measures]`: the usual value and the two ends of its band."""
    lasting: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Cohort:
    table: Table
    names: list[str]
    card: MeasuresCard | None
    """None if the measures were made elsewhere."""
    visits: list[Visit]
    """In the table's order."""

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

    def by_person(self) -> dict[tuple[str, str], list[Visit]]:
        """Return each speaker's visits of each task, in order of time."""
        people = defaultdict(list)
        for visit in sorted(self.visits, key=lambda visit: visit.time):
            people[visit.speaker, visit.task].append(visit)
        return people

    def describe(self, lasting: dict[str, int]) -> str:
        titles = self.table.titles
        return ", ".join(
            f"{titles[name]} {'up' if lasting[name] > 0 else 'down'}"
            for name in self.names
            if name in lasting
        )


def read_cohort(path: Path, wanted: Sequence[str] | None, max_rows: int = MAX_ROWS) -> Cohort:
    newest = load_measures().card
    asked = list(dict.fromkeys(clean_name(name).lower() for name in wanted or ()))
    table = Table(path, ["speaker", "date"], ["task", *(asked or newest.names)])
    # Another program's `jitter` has our name, but not our unit or our usual variation.
    card = _card(table) if {MEASURED_WITH, MEASURED_AS, SECONDS} & table.titles.keys() else None
    names = asked or [name for name in (card or newest).names if name in table.titles]
    _check_names(table, names)
    card = card if card and {*names} <= {*card.names} else None

    kept = [*card.names, *card.conditions, SECONDS] if card else names
    numeric = [name for name in kept if name in table.titles and (name in names or name not in newest.names)]
    texts = _read_columns(table, [*_ABOUT, *numeric], min(max_rows, _MAX_VALUES // len(names)))
    columns = {name: read_numbers(texts.pop(name)) for name in numeric}
    values = [[columns[name][index] for name in names] for index in range(len(texts["date"].cells))]
    # A form's export has a row for each person that is no session.
    sessions = [
        index
        for index, (speaker, date) in enumerate(zip(texts["speaker"].cells, texts["date"].cells, strict=True))
        if any(value is not None for value in values[index]) or (speaker[1] and not is_missing(date[1]))
    ]
    if not sessions:
        raise PrivsdkError(f"{path}: there are no rows below the header; add one for each session")
    times = read_dates(Column(table, "date", [texts["date"].cells[index] for index in sessions]))
    speakers, tasks, visits = Spellings(), dict[str, str](), []
    for index, time in zip(sessions, times, strict=True):
        (number, speaker), (_, task), (_, kind) = (texts[name].cells[index] for name in _ABOUT[:3])
        if not (speaker := speakers.clean(speaker, table.where(number))):
            raise PrivsdkError(f"{table.where(number)}: speaker is empty; fill it in or remove the row")
        row = [columns[name][index] if name in columns else None for name in kept]
        if card:
            row[-1] = row[-1] or _ASSUMED_SECONDS
        task = (kind if is_missing(task) else task).lower()
        task = tasks.setdefault(re.sub(r"[\s_-]", "", task), task)
        kind = kind_of_task(kind or task) or DEFAULT_KIND
        visits.append(
            Visit(number, speaker, task, DEFAULT_KIND if is_talk(kind) else kind, time, values[index], row)
        )
    return Cohort(table, names, card, visits)


def _read_columns(table: Table, names: list[str], max_rows: int) -> dict[str, Column]:
    # Counting first refuses a table that is too large before it has filled the memory.
    if next(islice(table.rows(), max_rows, None), None):
        raise PrivsdkError(f"{table.path}: has more than {max_rows:,} rows; split the table by person")
    columns = {name: Column(table, name, []) for name in names}
    for number, row in table.rows():
        for name, column in columns.items():
            column.cells.append((number, clean_name(row.get(name, ""))))
    return columns


def _card(table: Table) -> MeasuresCard:
    rows = islice(table.rows(), MAX_ROWS if MEASURED_WITH in table.titles else 0)
    used, newest = set(), load_measures().card
    for number, row in rows:
        if MEASURED_WITH in row:
            used.add(row[MEASURED_WITH].lower())
        elif not all(is_missing(row.get(name, "")) for name in newest.names):
            raise PrivsdkError(
                f"{table.where(number)}: {MEASURED_WITH} is empty, so these measures may be on other scales; "
                "measure the recording with privsdk, or remove the row"
            )
    if len(used) > 1:
        raise PrivsdkError(
            f"{table.path}: mixes {' and '.join(sorted(used))}; measure all rows with one release"
        )
    return load_measures(used.pop()).card if used else newest


def _check_names(table: Table, names: list[str]) -> None:
    if not names:
        raise PrivsdkError(
            f"{table.path}: has none of the columns that `privsdk measure` writes; give --measures"
        )
    if missing := [name for name in names if name not in table.titles]:
        raise PrivsdkError(f"{table.path}: there is no column named {missing[0]!r}; check --measures")
    if len(names) > MAX_COLUMNS:
        raise PrivsdkError(f"{table.path}: {len(names)} measures are too many; choose up to {MAX_COLUMNS}")
    table.refuse_columns([*(f"{table.titles[name]}_change" for name in names), *_ADDED])


@dataclass
class _Person:
    baseline: Rows = field(default_factory=list)
    days: set[object] = field(default_factory=set)
    trend: Trend | None = None


def judge(cohort: Cohort, sessions: int) -> Iterator[Visit]:
    """Give each visit its verdict, from no later row, and yield it."""
    people: dict[tuple[str, str, str], _Person] = defaultdict(_Person)
    usual: dict[str, UsualVariation] = defaultdict(lambda: UsualVariation(cohort.names))
    # Sorting is stable, so sessions of one day without a time keep the table's order.
    for _, together in groupby(sorted(cohort.visits, key=lambda visit: visit.time), lambda visit: visit.time):
        due = []
        for visit in together:
            person = people[visit.speaker, visit.task, visit.kind]
            if all(value is None for value in visit.values):
                yield visit
            elif person.trend:
                due.append((visit, person.baseline, person.trend))
            else:
                visit.in_baseline = True
                person.baseline.append(visit.row)
                person.days.add(visit.time.date())
                if len(person.baseline) == sessions and cohort.card:
                    person.trend = Trend(len(person.days))
                elif len(person.baseline) == sessions:
                    person.trend = ColumnsTrend(len(person.days), usual[visit.task])
                    usual[visit.task].learn(person.baseline)
                yield visit
        for visit, baseline, trend in due:
            if card := cohort.card:
                visit.change, band = compare_rows(baseline, visit.row, visit.kind, card.id)
                visit.band = band[:, [card.names.index(name) for name in cohort.names]]
            else:
                visit.change, visit.band = usual[visit.task].compare(baseline, visit.row)
            visit.change = replace(visit.change, vector=_NO_VECTOR)  # Most of a visit's memory, and not used.
            changed = visit.change.conditions_changed
            visit.lasting = trend.add(visit.change.values, conditions_changed=changed, day=visit.time.date())
            yield visit


def write_changes(path: Path, cohort: Cohort) -> None:
    table = cohort.table
    visits = {visit.number: visit for visit in cohort.visits}

    def added(visit: Visit | None) -> list[object]:
        if visit is None or (change := visit.change) is None:
            return [None] * (len(cohort.names) + len(_ADDED))
        verdict = [change.distance, change.unusual, change.conditions_changed, bool(visit.lasting)]
        return [*map(change.values.get, cohort.names), *verdict, cohort.describe(visit.lasting)]

    header = [*table.titles.values(), *(f"{table.titles[name]}_change" for name in cohort.names), *_ADDED]
    rows = (
        [*(Copied(row.get(name, "")) for name in table.titles), *added(visits.get(number))]
        for number, row in table.rows()
    )
    write_table(path, header, rows)
