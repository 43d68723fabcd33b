"""Storing scores, and reading them for the pages and the export."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import sqlalchemy as sa

from privsdk._core import PrivsdkError, count
from privsdk._tables import Copied, twin_key
from privsdk_server._results.analysis.reading import listed
from privsdk_server._results.analysis.strays import stray_date
from privsdk_server._results.arms import Arms, Comparison, Outcomes, compare_arms
from privsdk_server._results.clinical.reading import MAX_SCORES, Entry, ScoreTable
from privsdk_server._results.interface import Results
from privsdk_server._results.person import Person
from privsdk_server._results.table import Column, Source, number, timestamp
from privsdk_server._store.database import upsert
from privsdk_server._store.schema import clinical_scores, participants
from privsdk_server._store.secrets import digest
from privsdk_server._store.trail import note
from privsdk_server._studies.days import DAY_SECONDS, date_of
from privsdk_server._studies.enrolment_table import column_name
from privsdk_server._studies.pseudonyms import match_pseudonym
from privsdk_server._studies.study import Study, lock_study

_MOST_DAYS_BEFORE = 3650

Scores = dict[str, dict[int, float]]
"""One person's values by the score's name and the day, both in order."""


@dataclass(frozen=True)
class Imported:
    added: int
    replaced: int
    unchanged: int
    left_out: list[str]
    """The first row of each pseudonym that is not enrolled. It may be a name, so it is not repeated."""
    table: ScoreTable

    def lines(self) -> Iterator[str]:
        took = ", ".join(f"{name} (dated by {title})" for name, title in self.table.dated_by.items())
        added = count(self.added, "new value")
        yield f"Took {took}: {added}, {self.replaced} replaced, {self.unchanged} unchanged."
        if self.table.unused:
            yield f"Left out the columns {listed(self.table.unused)}."
        if self.left_out:
            whose = count(len(self.left_out), "pseudonym")
            yield f"Left out {whose} of nobody who is enrolled, the first in {self.left_out[0]}."


def import_scores(connection: sa.Connection, study: Study, table: ScoreTable) -> Imported:
    """All or nothing. A value replaces that of the same person, score and day."""
    study = lock_study(connection, study)
    query = sa.select(*participants.c["id", "pseudonym", "site", "enrolled_at"])
    # The lock makes a withdrawal wait for the commit, and so delete these rows too.
    query = query.filter_by(study_id=study.id, withdrawn_at=None).order_by(participants.c.id)
    rows = connection.execute(query.with_for_update(key_share=True))
    people = {row.pseudonym: row for row in rows if study.access.covers(row.site)}
    values, left_out = _assign(table.entries, people)
    if not values:
        raise PrivsdkError(
            f"{left_out[0]}: neither this pseudonym nor any other is enrolled; check the column"
        )
    stored = {tuple(row[:3]): row.value for row in connection.execute(_of_study(study))}
    if len({name for _, name, _ in (*stored, *values)}) > MAX_SCORES:
        raise PrivsdkError(f"a study has at most {MAX_SCORES} scores; take fewer, or remove some")
    changed = {key: value for key, value in values.items() if stored.get(key) != value}
    if changed:
        insert = upsert(connection, clinical_scores)
        connection.execute(
            insert.on_conflict_do_update(
                index_elements=list(clinical_scores.primary_key), set_={"value": insert.excluded.value}
            ),
            [
                dict(zip(clinical_scores.c.keys(), (*key, value), strict=True))
                for key, value in changed.items()
            ],
        )
    replaced = len(changed.keys() & stored.keys())
    note(connection, study.id, "imported scores", "", f"{len(changed) - replaced} new, {replaced} replaced")
    return Imported(len(changed) - replaced, replaced, len(values) - len(changed), left_out, table)


def _assign(entries: list[Entry], people: dict[str, sa.Row]) -> tuple[dict[tuple, float], list[str]]:
    twins, matched = {*map(twin_key, people)}, dict[str, sa.Row | None]()
    values, left_out = dict[tuple, float](), list[str]()
    for entry in entries:
        if entry.pseudonym not in matched:
            is_known = twin_key(entry.pseudonym) in twins
            try:
                matched[entry.pseudonym] = (
                    people[match_pseudonym(entry.pseudonym, people)] if is_known else None
                )
            except PrivsdkError as error:
                raise PrivsdkError(f"{entry.where}: {error}") from error
            left_out += [] if is_known else [entry.where]
        if not (person := matched[entry.pseudonym]):
            continue
        if entry.day < person.enrolled_at // DAY_SECONDS - _MOST_DAYS_BEFORE:
            raise PrivsdkError(f"{entry.where}: the date is over ten years before enrolment; correct it")
        if values.setdefault((person.id, entry.name, entry.day), entry.value) != entry.value:
            raise PrivsdkError(
                f"{entry.where}: an earlier row gives {entry.pseudonym} another {entry.name} on "
                f"{date_of(entry.day)}; keep one"
            )
    return values, left_out


def remove_score(connection: sa.Connection, study: Study, name: str) -> int:
    """Delete all its values, and return their number."""
    theirs = clinical_scores.c.participant_id.in_(sa.select(participants.c.id).filter_by(study_id=study.id))
    if not (
        removed := connection.execute(
            clinical_scores.delete().filter_by(name=column_name(name)).where(theirs)
        ).rowcount
    ):
        raise PrivsdkError(f"the study has no score named {name[:40]!r}; check the spelling")
    note(connection, study.id, "removed a score", "", count(removed, "value"))
    return removed


def _of_study(study: Study) -> sa.Select:
    return sa.select(clinical_scores).join(participants).where(participants.c.study_id == study.id)


def scores_of(connection: sa.Connection, study: Study, people: list[Person]) -> dict[str, Scores]:
    """By the id of each of `people`."""
    found: dict[str, Scores] = {person.id: {} for person in people}
    query = _of_study(study).order_by(clinical_scores.c.name, clinical_scores.c.day)
    for row in connection.execute(
        query.where(participants.c.id == people[0].id) if len(people) == 1 else query
    ):
        if row.participant_id in found:
            found[row.participant_id].setdefault(row.name, {})[row.day] = row.value
    return found


def names_in(scores: dict[str, Scores]) -> list[str]:
    return sorted({name for theirs in scores.values() for name in theirs})


def compare_scores(arms: Arms, control: str, scores: dict[str, Scores]) -> list[Comparison]:
    """Scores from any date count, so one with a mistyped year could decide a slope. `analyse` refuses it."""
    names, people = names_in(scores), [person for group in arms.values() for person in group]

    def checked(found: Comparison) -> Comparison:
        series = found.analysis.series
        if (place := stray_date(series.person, series.day)) is None:
            return found
        return replace(found, stray=(people[series.person[place]], int(series.day[place])))

    def outcomes(person: Person) -> Outcomes:
        theirs = scores[person.id]
        days = sorted({day for values in theirs.values() for day in values})
        values = [[theirs.get(name, {}).get(day) for name in names] for day in days]
        return Outcomes(
            np.array(days, int), [""] * len(days), np.array(values, float).reshape(len(days), len(names))
        )

    return list(
        map(checked, compare_arms(arms, control, outcomes, {f"score_{name}": name for name in names}))
    )


def with_scores(
    columns: list[Column], rows: Iterable[list[object]], source: Source, results: Results
) -> tuple[list[Column], Iterator[list[object]]]:
    """Add a column for each score, and a row for each person and day that has any.

    A score seldom falls on the day of a session, and a day can have several, so it gets its own row.
    """

    def read(people: list[Person]) -> dict[str, Scores]:
        with results.database.read() as connection:
            return scores_of(connection, results.study, people)

    names = names_in(read(source.people))
    label = "The clinical score {}, as imported. A day's scores have a row of their own, without a session"
    columns = [*columns, *(Column(f"score_{name}", label.format(name), "number") for name in names)]

    def all_rows() -> Iterator[list[object]]:
        yield from (row + [None] * len(names) for row in rows)
        for person in source.people if names else ():
            # Read again, so that a slow download holds nothing of someone who has withdrawn meanwhile.
            days: dict[int, dict[str, object]] = defaultdict(dict)
            for name, values in read([person])[person.id].items():
                for day, value in values.items():
                    days[day][f"score_{name}"] = number(value)
            for day in sorted(days):
                cells = days[day] | _about(source, person, day)
                yield [cells.get(column.name) for column in columns]

    return columns, all_rows()


def _about(source: Source, person: Person, day: int) -> dict[str, object]:
    groups = zip(source.group_columns(), source.group_cells(person), strict=True)
    return {column.name: cell for column, cell in groups} | {
        "record_id": digest(f"{person.id} {day}")[:32],
        "pseudonym": person.row.pseudonym,
        "date": Copied(date_of(day)),
        "period_start": timestamp(day * DAY_SECONDS),
        "status": "score",
        "week": person.week_of(day),
    }
