"""How much of the speech that a phone overhears it leaves out as other people's, and whether that rises."""

from statistics import fmean

import sqlalchemy as sa
from pydantic import BaseModel

from privsdk._protocol import SessionRecord
from privsdk_server._store.schema import session_records

_FIRST_SESSIONS, _LATEST_SESSIONS = 7, 5
_RISE_POINTS = 20


class OthersShare(BaseModel):
    """Mean percentages. A rise is more company, or a voice that has changed past what the phone knows."""

    at_first: float
    lately: float

    @property
    def has_risen(self) -> bool:
        return self.lately - self.at_first >= _RISE_POINTS


def others_share(connection: sa.Connection, participant: str, baseline: str) -> OthersShare | None:
    """Compare the first and the latest listening sessions of one baseline, which is one phone's."""
    columns = session_records.c
    query = sa.select(columns.content).filter_by(participant_id=participant, task="", baseline=baseline)
    query = query.where(columns.content.contains('"others_percent"'))

    def mean_percent(sessions: int, *order: sa.ColumnElement) -> float | None:
        contents = connection.scalars(query.order_by(*order).limit(sessions))
        percents = [SessionRecord.model_validate_json(content).others_percent or 0 for content in contents]
        return fmean(percents) if percents else None

    at_first = mean_percent(_FIRST_SESSIONS, columns.day, columns.position, columns.id)
    lately = mean_percent(_LATEST_SESSIONS, columns.day.desc(), columns.position.desc(), columns.id.desc())
    return None if at_first is None or lately is None else OthersShare(at_first=at_first, lately=lately)
