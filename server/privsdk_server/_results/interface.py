"""What the server asks of a study, whatever its kind."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from privsdk._core import Card, Measure
from privsdk_server._results.arms import Arms
from privsdk_server._results.notes import read_notes
from privsdk_server._results.person import Person, select_people
from privsdk_server._results.table import Column, Source
from privsdk_server._store.database import Database
from privsdk_server._store.schema import participants, records
from privsdk_server._studies.models import Pinned, PinnedMeasures
from privsdk_server._studies.study import Study

_RECORDS_AT_ONCE = 100

View = dict[str, object]
"""The values for one page's blocks in the kind's template."""


class Vectors(NamedTuple):
    """One record's, for an export. A vector is a row of `coefficients` times the study's basis."""

    epsilon: float | None
    skipped_windows: list[int | None]
    coefficients: NDArray[np.float32]


@dataclass(frozen=True)
class Results(ABC):
    """One study's records: how they are checked, summed up, shown and exported.

    What is written here suits a study that gets one record a period, and keeps no summary.
    """

    database: Database
    study: Study
    model: Pinned

    template: ClassVar[str]
    """It fills the blocks that the pages of a study leave to its kind."""
    people_per_page: ClassVar = 200
    table: ClassVar = records
    time_order: ClassVar[tuple[sa.Column, ...]] = records.c.period_start, records.c.id
    person_type: ClassVar = Person

    @abstractmethod
    def check(self, item: dict[str, object]) -> dict[str, Any]:
        """Return an uploaded record's row of `table`, or raise a `Refusal` or a `RecordError`."""

    def is_late(self, row: dict[str, Any], enrolled_at: int, ends_at: int) -> bool:
        return row["period_start"] >= ends_at

    def note_upload(self, connection: sa.Connection, participant: str, rows: list[dict[str, Any]]) -> None:  # noqa: B027
        """Runs in the transaction that has stored new records."""

    def catch_up(self, participant: str | None = None) -> None:  # noqa: B027
        """Bring everyone's summary up to date with their uploads, or one person's."""

    def people(self, connection: sa.Connection, now: int, participant: str | None = None) -> list[Person]:
        """Return all who have not withdrawn, or only that one, as the study's `access` lets them be seen."""
        whose = (participants.c.study_id == self.study.id) & participants.c.withdrawn_at.is_(None)
        if participant:
            whose &= participants.c.id == participant
        access = self.study.access
        notes = read_notes(connection, whose, blinded=access.blinded)
        everyone = connection.execute(select_people(self.study, now).where(whose))
        rows = (row for row in everyone if access.covers(row.site))
        return [self.person_type(row, self.study, notes.get(row.id, []), now) for row in rows]

    def records_of(self, person: Person) -> Iterator[sa.Row]:
        """In time order. Transactions are short, so a slow download holds no connection or withdrawn data."""
        query = rest = self.table.select().filter_by(participant_id=person.id).order_by(*self.time_order)
        while True:
            with self.database.read() as connection:
                rows = connection.execute(rest.limit(_RECORDS_AT_ONCE)).all()
            yield from rows
            if len(rows) < _RECORDS_AT_ONCE:
                return
            last = tuple(rows[-1]._mapping[column] for column in self.time_order)
            rest = query.where(sa.tuple_(*self.time_order) > last)

    @property
    def card(self) -> Card | PinnedMeasures:
        """Of the model, or of the measures that the study is on now."""
        return self.model.card

    def measures(self) -> dict[str, Measure]:
        """Those that a flag can name."""
        return {}

    def study_view(
        self, connection: sa.Connection, people: list[Person], shown: list[Person], days: range
    ) -> View:
        return {}

    def person_view(self, connection: sa.Connection, person: Person, task: str | None) -> View:
        return {}

    @abstractmethod
    def arms_view(
        self, connection: sa.Connection, arms: Arms, control: str, task: str | None, now: int
    ) -> View:
        """Return `comparisons`, and the `endpoints` among them apart."""

    @abstractmethod
    def export_table(self, source: Source) -> tuple[list[Column], Iterator[list[object]]]: ...

    @abstractmethod
    def basis(self) -> list[list[float]] | None:
        """None if the coefficients are the vectors themselves."""

    @abstractmethod
    def vectors(self, row: sa.Row) -> Vectors | None: ...
