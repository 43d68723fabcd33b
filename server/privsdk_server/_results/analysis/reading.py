"""From a table, the server's export or anyone's, to one endpoint's series."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from privsdk._core import PrivsdkError, bundled_measures, count, load_measures
from privsdk._tables import (
    PREFIX,
    Column,
    Spellings,
    Table,
    added_column,
    clean_name,
    is_missing,
    read_dates,
    read_numbers,
)
from privsdk_server._results.analysis.series import Numbers, Series
from privsdk_server._results.analysis.strays import missing_code, stray_date, stray_value
from privsdk_server._studies.text import loose_key, names_an_arm, natural_key

MAX_ROWS = 1_000_000
MAX_ARMS = 12
_WHO, _WHEN = ("pseudonym", "speaker"), ("date", "period_start")
_MADE_WITH = ("model_id", "measured_with")
# If a manifest had a column of such a name, privsdk gave its own a prefix.
_ADDED = ("baseline", "conditions_changed", *_MADE_WITH)
_ABOUT = (*_WHO, *_WHEN, "arm", "task", "week", *_ADDED)
_YES = {"1", "1.0", "true", "yes"}


@dataclass
class Trial:
    endpoint: str
    """The column's title."""
    task: str | None
    arms: list[str]
    """By person."""
    series: Series
    against: str | None
    scores: Series | None
    notes: list[str] = field(default_factory=list)
    """What was left out or looks odd."""


def read_trial(path: Path, endpoint: str, task: str | None = None, against: str | None = None) -> Trial:
    asked = [clean_name(name).lower() for name in (endpoint, against) if name is not None]
    table = Table(path, ["arm"], [*_ABOUT, *asked])
    added = {name: added_column(name, table.titles) for name in _ADDED}
    table.rename(added | {column: name for name, column in added.items()})
    who, when = _one_of(table, _WHO), _one_of(table, _WHEN)
    _check_asked(table, asked)
    columns = _read_columns(table, asked, who)
    values, *scores = (_numbers(columns[name]) for name in asked)
    person, arms = _people(columns[who], columns["arm"])

    notes: list[str] = []
    task = _keep_task(values, columns["task"], task, table.titles[asked[0]])
    _leave_out_unsound(values, columns, asked[0], notes)
    dated = np.flatnonzero(np.isfinite([values, *scores]).any(axis=0))
    if not np.isfinite(values).any():
        raise PrivsdkError(f"{path}: no value of {table.titles[asked[0]]} can be used: {notes[0]}")
    day = np.zeros(len(values), np.int64)
    times = read_dates(Column(table, when, [columns[when].cells[index] for index in dated]))
    day[dated] = [time.toordinal() for time in times]

    present = np.flatnonzero(np.isfinite(values))
    if (
        not _has_checked_dates(table, asked[0])
        and (stray := stray_date(person[present], day[present])) is not None
    ):
        advice = "that is far from the person's other dates, and would decide their slope; correct it"
        raise columns[when].refusal(*columns[when].cells[int(present[stray])], f"{advice} or remove the row")
    for name, numbers in zip(asked, (values, *scores), strict=True):
        if (stray := stray_value(person, numbers)) is not None:
            number, cell = columns[name].cells[stray]
            notes.append(
                f"{table.titles[name]} is {cell} in row {number}, far from the person's other values"
            )
    if any(arms) and (unassigned := sum(not arms[one] for one in set(person[present].tolist()))):
        notes.append(f"left out {count(unassigned, 'participant')} without an arm")
    if "noise_deviation" in table.titles and when == "period_start":
        notes.append("with noise, periods without a session and clipping pull a slope towards 0")
    return Trial(
        endpoint=table.titles[asked[0]],
        task=task,
        arms=arms,
        series=Series.of(person, _baselines(columns["baseline"], person, present), day, values),
        against=table.titles[asked[1]] if scores else None,
        scores=Series.of(person, 0 * person, day, scores[0]) if scores else None,
        notes=notes,
    )


def find_name(wanted: str, names: Iterable[str]) -> str | None:
    """Return the arm or task that `wanted` spells."""
    return next((name for name in names if loose_key(name) == loose_key(wanted)), None)


def listed(names: Iterable[str]) -> str:
    shown = [repr(name[:40]) for name in names]
    return ", ".join(shown[:MAX_ARMS]) + ", ..." * (len(shown) > MAX_ARMS)


def _has_checked_dates(table: Table, endpoint: str) -> bool:
    """The server's export gives no week to a session outside the person's time in the study.

    A score from before or after that time still counts.
    """
    return {"record_id", "week", "model_id"} <= table.titles.keys() and not endpoint.startswith("score_")


def _one_of(table: Table, names: tuple[str, str]) -> str:
    if found := [name for name in names if name in table.titles]:
        return found[0]
    wanted = "date" if names == _WHEN else "speaker or pseudonym"
    raise PrivsdkError(f"{table.path}: there is no column named {wanted}; add it to the header")


def _check_asked(table: Table, asked: list[str]) -> None:
    for name, option in zip(asked, ("--endpoint", "--against"), strict=False):
        if name in _ABOUT:
            raise PrivsdkError(f"{table.path}: {name} says which session a row is; give {option} an outcome")
        if name not in table.titles:
            others = [other for other in table.titles if other not in _ABOUT]
            near = [other for other in others if name and name in other]
            near = (near or difflib.get_close_matches(name, others))[:3]
            hint = (
                f"did you mean {' or '.join(table.titles[one] for one in near)}?"
                if near
                else f"check {option}"
            )
            raise PrivsdkError(f"{table.path}: there is no column named {name!r}; {hint}")
    if len(set(asked)) < len(asked):
        raise PrivsdkError(f"{table.path}: --against names the endpoint itself; give it a clinical score")


def _read_columns(table: Table, asked: list[str], who: str) -> dict[str, Column]:
    """A row without a value counts if it names a person, since it may be the one that gives their arm."""
    columns = {name: Column(table, name, []) for name in (*_ABOUT, *asked)}
    kept = [column for name, column in columns.items() if name in table.titles]
    seen: dict[str, str] = {}
    for number, row in table.rows():
        if who in row or not all(is_missing(row.get(name, "")) for name in asked):
            for column in kept:
                cell = clean_name(row.get(column.name, ""))
                column.cells.append((number, cell if column.name in asked else seen.setdefault(cell, cell)))
            if len(kept[0].cells) > MAX_ROWS:
                raise PrivsdkError(f"{table.path}: has more than {MAX_ROWS:,} rows; keep only one task's")
    if not kept[0].cells:
        raise PrivsdkError(f"{table.path}: there are no rows below the header; add one for each session")
    return columns


def _numbers(column: Column) -> Numbers:
    values = np.array(read_numbers(column), float)
    if not np.isfinite(values).any():
        raise PrivsdkError(f"{column.table.path}: {column.table.titles[column.name]} is empty in every row")
    if (coded := missing_code(values)) is not None:
        raise column.refusal(
            *column.cells[coded], "that looks like a code for a missing value; empty the cell"
        )
    return values


def _people(who: Column, arm: Column) -> tuple[np.ndarray, list[str]]:
    """Return each row's person, and each person's arm, which any one of their rows may give."""
    spellings, places, arms, names = Spellings(), dict[str, int](), list[str](), dict[str, str]()
    firsts: dict[tuple[str, str], int] = {}
    for (number, name), (_, cell) in zip(who.cells, arm.cells, strict=True):
        firsts.setdefault((name, cell), number)
    for (name, cell), number in firsts.items():
        if is_missing(name):
            raise who.refusal(number, name, "say whose session it is")
        if places.setdefault(spellings.clean(name, who.table.where(number)), len(arms)) == len(arms):
            arms.append("")
        if names_an_arm(cell):
            given = names.setdefault(loose_key(cell), cell)
            if arms[places[name]] not in ("", given):
                advice = f"{name} is also in {arms[places[name]]!r}; give each person one arm and one id"
                raise arm.refusal(number, cell, advice)
            arms[places[name]] = given
    if len(names) > MAX_ARMS:
        raise PrivsdkError(
            f"{arm.table.path}: has {len(names)} arms, and the limit is {MAX_ARMS}; check the column arm"
        )
    return np.array([places[name] for _, name in who.cells]), arms


def _keep_task(values: Numbers, column: Column, wanted: str | None, endpoint: str) -> str | None:
    """Blank the values of other tasks, which are on other scales, and return the task's name."""
    path = column.table.path
    if not column.cells:
        if wanted is not None:
            raise PrivsdkError(f"{path}: there is no column named task; leave out --task")
        return None
    names: dict[str, str] = {}
    spelled = {
        cell: "" if is_missing(cell) else names.setdefault(loose_key(cell), cell)
        for cell in dict.fromkeys(cell for _, cell in column.cells)
    }
    of_row = np.array([spelled[cell] for _, cell in column.cells], object)
    tasks = Counter(of_row[np.isfinite(values)])
    if "" in tasks and len(tasks) > 1:
        first = int(((of_row == "") & np.isfinite(values)).argmax())
        raise column.refusal(*column.cells[first], "other values have a task; fill it in")
    if wanted is None and len(tasks) > 1:
        raise PrivsdkError(
            f"{path}: {endpoint} has values in the tasks {listed(tasks)}; choose one with --task"
        )
    task = next(iter(tasks)) if wanted is None else find_name(wanted, tasks)
    if task is None:
        way_out = "leave out --task" if "" in tasks else f"give --task one of {listed(tasks)}"
        raise PrivsdkError(f"{path}: {endpoint} has no value in a task {wanted!r}; {way_out}")
    values[of_row != task] = np.nan
    return task or None


def _leave_out_unsound(values: Numbers, columns: dict[str, Column], endpoint: str, notes: list[str]) -> None:
    """Blank what the page Arms leaves out too."""

    def leave_out(marks: list[bool], why: str) -> None:
        if sessions := int(np.isfinite(values[marks]).sum()):
            values[marks] = np.nan
            notes.append(f"left out {count(sessions, 'session')} {why}")

    table = columns[endpoint].table
    if _has_checked_dates(table, endpoint):
        outside = [is_missing(cell) for _, cell in columns["week"].cells]
        leave_out(outside, "dated outside the person's time in the study")
    plain = re.sub(f"^({PREFIX})+", "", endpoint)
    # Beside `privsdk_hoarseness`, `hoarseness` is a clinician's rating, which no room moves.
    if added_column(plain, table.titles) != endpoint:
        return
    measure = re.sub("_(change|percent|difference)$", "", plain)
    used = {cell for name in _MADE_WITH for _, cell in columns[name].cells} & {*bundled_measures()}
    card = load_measures(max(used, key=natural_key, default=None)).card
    is_sensitive = any(one.sensitive and one.name == measure for one in card.measures)
    if is_sensitive and (marks := columns["conditions_changed"].cells):
        changed = [cell.lower() in _YES for _, cell in marks]
        leave_out(changed, "with another room or microphone, which can move this measure")


def _baselines(column: Column, person: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Return each row's baseline as a number. An empty cell between filled ones could belong to either."""
    places = {"": 0}
    numbered = {
        cell: places.setdefault("" if is_missing(cell) else loose_key(cell), len(places))
        for cell in dict.fromkeys(cell for _, cell in column.cells)
    }
    baseline = np.array([numbered[cell] for _, cell in column.cells]) if column.cells else 0 * person
    has_one = np.isin(person[present], person[present][baseline[present] > 0])
    if len(unknown := present[has_one & (baseline[present] == 0)]):
        raise column.refusal(
            *column.cells[int(unknown[0])], "the person's other rows name a baseline; fill it in"
        )
    return baseline
