"""A table of scores, as researchers type one and as REDCap exports one."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from privsdk._core import PrivsdkError
from privsdk._tables import Column, Table, clean_name, is_missing, read_dates, read_numbers
from privsdk_server._results.analysis.reading import listed
from privsdk_server._results.analysis.strays import missing_code
from privsdk_server._studies.days import day_number, today
from privsdk_server._studies.enrolment_table import column_name
from privsdk_server._studies.identifiers import why_identifying
from privsdk_server._studies.pseudonyms import is_total

MAX_ROWS, MAX_CELLS, MAX_SCORES = 100_000, 5_000_000, 30
_MOST_UNASKED = 5
_LONGEST_NAME = 26
"""With `score_` before it, Stata's limit."""
_IDS = ("pseudonym", "speaker", "participant_id", "subject_id", "study_id", "record_id", "participant", "id")
_SCALES, _VALUES = ("scale", "instrument", "questionnaire", "measure", "test"), ("value", "score")
_DATE = re.compile(r"(^|_)(date|datetime|dt|timestamp)(_|\d|$)|date$")
_OTHER_DATE = re.compile(
    "birth|dob|consent|enrol|random|injur|onset|diagnos(?!tic)|death|admi(?!n)|discharg|withdraw"
)
_BOOKKEEPING = re.compile(r"redcap_.*|.*_?complete|repeat_instance|site|visit|week|day|age|sex|gender")
# RAND-36 is a questionnaire.
_ALLOCATION = re.compile(
    r"(.*_)?(arm|group|grp|alloc\w*|assign\w*|random\w*|rand(?!_?\d)|treatment|trt|tx|intervention|placebo"
    r"|dose|dosage)(_.*)?"
)


@dataclass(frozen=True)
class Entry:
    where: str
    pseudonym: str
    name: str
    day: int
    value: float


@dataclass(frozen=True)
class ScoreTable:
    entries: list[Entry]
    dated_by: dict[str, str]
    """The title of the column that dates each score."""
    unused: Sequence[str] = ()
    """The titles of columns that were neither asked for nor taken."""


def read_scores(
    path: Path, wanted: Sequence[str], id_column: str | None, date_column: str | None, source: str
) -> ScoreTable:
    """Read a column for each score, or a `value` whose score is named in a column such as `scale`."""
    ids = [clean_name(id_column).lower()] if id_column else _IDS
    table = Table(path, [], [*ids, "date"])
    if not (who := next((name for name in ids if name in table.titles), None)):
        named = id_column or "pseudonym or record_id"
        raise PrivsdkError(f"{path}: there is no column named {named}; say which holds the pseudonyms")
    people, columns = _read_columns(table, who)
    dates = _date_columns(table, columns, date_column)
    scores = _score_columns(table, {name: one for name, one in columns.items() if name not in dates}, wanted)
    entries, dated_by = [], {}
    for name, column in scores.items():
        values = _numbers(column)
        dated = _dating(name, set(values), dates)
        dated_by[name] = table.titles[dated.name]
        for number, day in _days(dated, list(values)).items():
            if number not in people:
                raise PrivsdkError(f"{table.where(number)}: has no pseudonym; give one, or remove the row")
            entries.append(Entry(f"{source}, row {number}", people[number], name, day, values[number]))
    used = {*dates, *(column.name for column in scores.values()), *_SCALES}
    return ScoreTable(
        entries, dated_by, [table.titles[name] for name in columns if not wanted and name not in used]
    )


def _read_columns(table: Table, who: str) -> tuple[dict[int, str], dict[str, Column]]:
    """Return each row's pseudonym, and the cells that hold something, by the column's plain name."""
    people, columns, cells = {}, dict[str, Column](), 0
    for index, (number, row) in enumerate(table.rows()):
        if index == MAX_ROWS or (cells := cells + len(row)) > MAX_CELLS:
            raise PrivsdkError(f"{table.path}: has over {MAX_ROWS:,} rows or {MAX_CELLS:,} values; split it")
        if is_total(row.get(who, "")):
            continue
        if who in row:
            people[number] = clean_name(row.pop(who))
        for name, cell in row.items():
            if not is_missing(cell):
                columns.setdefault(name, Column(table, name, [])).cells.append((number, clean_name(cell)))
    if not columns:
        raise PrivsdkError(f"{table.path}: has no scores; give a row for each person and date")
    return people, {name: columns[name] for name in table.titles if name in columns}


def _date_columns(table: Table, columns: dict[str, Column], given: str | None) -> dict[str, Column]:
    dates = {
        name: column
        for name, column in columns.items()
        if (
            column_name(name) == column_name(given)
            if given
            else _DATE.search(column_name(name)) and not _OTHER_DATE.search(name)
        )
    }
    if not dates:
        raise PrivsdkError(f"{table.path}: no column named {given or 'date'} has dates; say which holds them")
    return dates


def _score_columns(table: Table, columns: dict[str, Column], wanted: Sequence[str]) -> dict[str, Column]:
    """An export holds much that is no score, so only a short table is taken whole."""
    scale = next((columns[name] for name in _SCALES if name in columns), None)
    value = next((columns[name] for name in _VALUES if name in columns), None)
    found: dict[str, list[Column]] = defaultdict(list)
    if scale and value:
        scales, cells = dict(scale.cells), defaultdict(list)
        for number, cell in value.cells:
            if number not in scales:
                raise scale.refusal(number, "", "say which score this is")
            cells[column_name(scales[number])].append((number, cell))
        found |= {name: [Column(table, value.name, theirs)] for name, theirs in cells.items()}
    else:
        for name, column in columns.items():
            found[column_name(name)].append(column)
    offered = [
        name
        for name, (column, *_) in found.items()
        if _holds_numbers(column) and not (_BOOKKEEPING.fullmatch(name) or _why_not(name, column))
    ]
    choice = f"name the scores to take, of {listed(offered)}" if offered else "it has no column of numbers"
    names = list(dict.fromkeys(map(column_name, wanted))) or offered
    if not names or (not wanted and len(names) > _MOST_UNASKED):
        raise PrivsdkError(f"{table.path}: {choice}")
    for name in names:
        if name not in found:
            raise PrivsdkError(f"{table.path}: has no values under {name!r}; {choice}")
        if len(found[name]) > 1:
            raise PrivsdkError(f"{table.path}: two columns would both be named {name}; rename one")
        if why := _why_not(name, found[name][0]):
            raise PrivsdkError(f"{table.path}: {name!r} cannot be taken, as {why}; rename it or leave it out")
        if len(name) > _LONGEST_NAME:
            raise PrivsdkError(f"{table.path}: {name} is longer than {_LONGEST_NAME} characters; shorten it")
    return {name: found[name][0] for name in names}


def _holds_numbers(column: Column) -> bool:
    """Mostly, so that one mistyped cell is refused by its row, and hides no score."""
    numbers = sum(bool(re.fullmatch(r"\W?[\d.,' ]+([eE][-+]?\d+)?\W?", cell)) for _, cell in column.cells)
    return 2 * numbers >= len(column.cells)


def _why_not(name: str, column: Column) -> str | None:
    if not name:
        return "it needs a name in the letters a to z"
    if _ALLOCATION.fullmatch(name):
        return "it may tell the arm, and those who are blinded see scores"
    return why_identifying(name, [cell for _, cell in column.cells], is_group=True)


def _numbers(column: Column) -> dict[int, float]:
    values = np.array(read_numbers(column), float)
    if (coded := missing_code(values)) is not None:
        raise column.refusal(*column.cells[coded], "that looks like a code for a missing value; empty it")
    return {number: value for (number, _), value in zip(column.cells, values.tolist(), strict=True)}


def _dating(score: str, rows: set[int], dates: dict[str, Column]) -> Column:
    """Each of REDCap's forms has its own date, and often begins its fields alike."""

    def fit(name: str) -> tuple[bool, ...]:
        filled, plain = {number for number, _ in dates[name].cells}, column_name(name)
        alike = plain.split("_")[0] == score.split("_")[0]
        return bool(rows & filled), alike, plain == "date", "timestamp" not in plain, rows <= filled

    fits = {name: fit(name) for name in dates}
    best, *tied = (name for name in dates if fits[name] == max(fits.values()))
    if tied:
        path = dates[best].table.path
        raise PrivsdkError(f"{path}: {score} may be dated by any of {listed([best, *tied])}; say which")
    return dates[best]


def _days(dates: Column, rows: list[int]) -> dict[int, int]:
    """All of the column is read, since one date can settle the order of another's day and month."""
    known = dict(dates.cells)
    if undated := [number for number in rows if number not in known]:
        raise dates.refusal(undated[0], "", "give the score's date")
    days = {number: day_number(time.date()) for number, time in zip(known, read_dates(dates), strict=True)}
    if ahead := [number for number in rows if days[number] > today() + 1]:
        raise dates.refusal(ahead[0], known[ahead[0]], "write a date as 2026-03-31, and not in the future")
    return {number: days[number] for number in rows}
