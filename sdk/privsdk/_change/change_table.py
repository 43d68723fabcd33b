"""From a table of measures to who changed, when, in which measure and direction."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby
from pathlib import Path

from numpy.typing import NDArray

from privsdk._change.baseline import Change, compare_rows
from privsdk._change.columns import MAX_COLUMNS, ColumnsTrend, Rows, UsualVariation
from privsdk._change.measure_table import MEASURED_AS, MEASURED_WITH, SECONDS
from privsdk._change.trend import Trend
from privsdk._core.cells import read_dates, read_numbers
from privsdk._core.errors import PrivsdkError
from privsdk._core.measures import NEWEST_MEASURES, MeasuresCard, load_measures
from privsdk._core.names import Spellings, clean_name
from privsdk._core.spreadsheet import Copied, write_table
from privsdk._core.tables import Table, load_table

_ADDED = ("distance", "unusual", "conditions_changed", "lasting", "lasting_in")
# For a table that does not say how much speech each row has.
_ASSUMED_SECONDS = 10


@dataclass
class Visit:
    """One row of the table, and its verdict once it has one."""

    speaker: str
    task: str
    is_vowel: bool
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


def read_cohort(path: Path, wanted: Sequence[str] | None) -> Cohort:
    table = load_table(path, ["speaker", "date"])
    if not table.rows:
        raise PrivsdkError(f"{path}: there are no rows below the header; add one for each session")
    card = _card(table) if wanted is None or MEASURED_WITH in table.titles else None
    names = list(dict.fromkeys(clean_name(name).lower() for name in wanted or ()))
    if card and wanted is None:
        names = [name for name in card.names if name in table.titles]
    _check_names(table, names)
    card = card if card and {*names} <= {*card.names} else None

    kept = [*card.names, *card.conditions, SECONDS] if card else names
    read = {*names, *(card.conditions if card else ()), SECONDS} & table.titles.keys()
    columns = {name: read_numbers(table, name) for name in kept if name in read}
    speakers, visits = Spellings(), []
    for index, ((line, cells), time) in enumerate(zip(table.rows, read_dates(table, "date"), strict=True)):
        if not (speaker := speakers.clean(cells.get("speaker", ""), f"{path}, line {line}")):
            raise PrivsdkError(f"{path}, line {line}: speaker is empty; fill it in or remove the row")
        row = [columns[name][index] if name in columns else None for name in kept]
        if card:
            row[-1] = row[-1] or _ASSUMED_SECONDS
        task, kind = (clean_name(cells.get(name, "")).lower() for name in ("task", MEASURED_AS))
        values = [columns[name][index] for name in names]
        visits.append(Visit(speaker, task or kind, (kind or task) == "vowel", time, values, row))
    return Cohort(table, names, card, visits)


def _card(table: Table) -> MeasuresCard:
    used = {row[MEASURED_WITH].lower() for _, row in table.rows if MEASURED_WITH in row} or {NEWEST_MEASURES}
    if len(used) > 1:
        raise PrivsdkError(
            f"{table.path}: mixes {' and '.join(sorted(used))}; measure all rows with one release"
        )
    return load_measures(used.pop()).card


def _check_names(table: Table, names: list[str]) -> None:
    if not names:
        raise PrivsdkError(
            f"{table.path}: has none of the columns that `privsdk measure` writes; give --measures"
        )
    if missing := [name for name in names if name not in table.titles]:
        raise PrivsdkError(f"{table.path}: there is no column named {missing[0]!r}; check --measures")
    if len(names) > MAX_COLUMNS:
        raise PrivsdkError(f"{table.path}: {len(names)} measures are too many; choose up to {MAX_COLUMNS}")
    table.refuse_columns([*(f"{name}_change" for name in names), *_ADDED])


@dataclass
class _Person:
    baseline: Rows = field(default_factory=list)
    days: set[object] = field(default_factory=set)
    trend: Trend | None = None


def judge(cohort: Cohort, sessions: int) -> Iterator[Visit]:
    """Give each visit its verdict, from no later row, and yield it."""
    people: dict[tuple[str, str, bool], _Person] = defaultdict(_Person)
    usual: dict[str, UsualVariation] = defaultdict(lambda: UsualVariation(cohort.names))
    # Sorting is stable, so sessions of one day without a time keep the table's order.
    for _, together in groupby(sorted(cohort.visits, key=lambda visit: visit.time), lambda visit: visit.time):
        due = []
        for visit in together:
            person = people[visit.speaker, visit.task, visit.is_vowel]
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
                visit.change, band = compare_rows(
                    baseline, visit.row, "vowel" if visit.is_vowel else "speech", card.id
                )
                visit.band = band[:, [card.names.index(name) for name in cohort.names]]
            else:
                visit.change, visit.band = usual[visit.task].compare(baseline, visit.row)
            changed = visit.change.conditions_changed
            visit.lasting = trend.add(visit.change.values, conditions_changed=changed, day=visit.time.date())
            yield visit


def write_changes(path: Path, cohort: Cohort) -> None:
    table = cohort.table

    def added(visit: Visit) -> list[object]:
        if (change := visit.change) is None:
            return [None] * (len(cohort.names) + len(_ADDED))
        verdict = [change.distance, change.unusual, change.conditions_changed, bool(visit.lasting)]
        return [*map(change.values.get, cohort.names), *verdict, cohort.describe(visit.lasting)]

    header = [*table.titles.values(), *(f"{table.titles[name]}_change" for name in cohort.names), *_ADDED]
    rows = zip(table.rows, cohort.visits, strict=True)
    write_table(path, header, ([*map(Copied, table.cells(row)), *added(visit)] for (_, row), visit in rows))
