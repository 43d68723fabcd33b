"""The table that `privsdk change` writes: the one that it read, and each row's verdict."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from privsdk._change.cohort import Cohort
from privsdk._change.verdicts import Verdicts
from privsdk._change.wording import Wording, in_words
from privsdk._core.files import FileKind
from privsdk._core.measures import in_real_units, load_measures
from privsdk._tables.spreadsheet import Copied, write_table
from privsdk._tables.titles import added_titles

CHANGES = FileKind("a table of change", rb"[^\n]*,(privsdk_)*lasting_in\r?\n")

_ADDED = (
    "distance",
    "unusual",
    "conditions_changed",
    "lasting",
    "lasting_words",
    "lasting_outlook",
    "lasting_in",
)


def wording(cohort: Cohort, directions: Mapping[str, int]) -> Wording:
    """Another program's measure may run the other way than ours of that name, so it gets no outlook."""
    if cards := list(cohort.cards.values()):
        ordered = {name: directions[name] for name in cohort.names if name in directions}
        return in_words(ordered, [measure for card in cards for measure in card.measures])
    return in_words({cohort.table.titles[name]: way for name, way in directions.items()}, [])


def write_changes(path: Path, verdicts: Verdicts) -> tuple[list[str], list[str]]:
    """Return the names of the columns that it added, and the titles that they got."""
    cohort, table = verdicts.cohort, verdicts.cohort.table
    places = {number: place for place, number in enumerate(cohort.row_numbers)}
    endpoints, baselines = dict(_endpoints(verdicts)), _baselines(cohort)
    numbers = np.column_stack([verdicts.changes, *endpoints.values(), verdicts.distances])
    changes = [f"{table.titles[name]}_change" for name in cohort.names]
    added = [*["baseline"] * bool(baselines), *changes, *endpoints, *_ADDED]
    titles = added_titles(added, table.titles.values())
    header = [*table.titles.values(), *titles]

    @lru_cache(1024)
    def said(lasting: frozenset[tuple[str, int]]) -> list[object]:
        ways = dict(lasting)
        listed = [
            f"{table.titles[name]} {'up' if ways[name] > 0 else 'down'}"
            for name in cohort.names
            if name in ways
        ]
        ordered = {name: ways[name] for name in cohort.names if name in ways}
        return [True, *wording(cohort, ordered), ", ".join(listed)] if ways else [False, None, None, None]

    def rows() -> Iterator[list[object]]:
        for number, row in table.rows():
            place = places.get(number, -1)
            cells: list[object] = [Copied(row.get(name, "")) for name in table.titles]
            cells += [baselines.get(place)] * bool(baselines)
            if place < 0 or np.isnan(distance := verdicts.distances[place]):
                yield cells + [None] * (len(header) - len(cells))
            else:
                marks = bool(distance > 1), bool(verdicts.conditions_changed[place])
                lasting = frozenset(verdicts.lasting.get(place, {}).items())
                yield [
                    *cells,
                    *(None if x != x else x for x in numbers[place].tolist()),
                    *marks,
                    *said(lasting),
                ]

    write_table(path, header, rows())
    return added, titles


def _endpoints(verdicts: Verdicts) -> Iterator[tuple[str, NDArray]]:
    """Yield each measure's change in real units. One of which nothing is known gets both that can hold."""
    cohort, card = verdicts.cohort, load_measures().card
    for name, usual in zip(cohort.names, verdicts.usual.T, strict=True):
        values = cohort.columns[name]
        units = [card.measure(name).endpoint_unit] if name in card.names else ["difference"]
        if name not in card.names and not (values <= 0).any():
            units.insert(0, "percent")
        for unit in units:
            yield f"{cohort.table.titles[name]}_{unit}", in_real_units(values.astype(np.float32), usual, unit)


def _baselines(cohort: Cohort) -> dict[int, str]:
    """Return each session's version of the measures, if anyone has a baseline in each of two."""
    lines = Counter((line.speaker, line.task) for line in cohort.lines)
    if len(cohort.cards) < 2 or max(lines.values()) < 2:
        return {}
    return {place: line.measures_id or "" for line in cohort.lines for place in line.sessions.tolist()}
