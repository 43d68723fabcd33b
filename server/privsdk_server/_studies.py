"""Studies, and who may see them."""

from typing import Annotated, Self

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from privsdk._core import (
    Budget,
    Card,
    Clip,
    Epsilon,
    Level,
    Model,
    PeriodHours,
    Preview,
    PrivsdkError,
    describe_invalid,
    preview,
    records_within,
)
from privsdk_server._database import upsert
from privsdk_server._errors import not_found
from privsdk_server._models import check_model, store_model
from privsdk_server._schema import members, models, studies
from privsdk_server._secrets import is_id, new_id
from privsdk_server._text import clean_label

DAY_SECONDS = 86_400
_Seconds = Annotated[int, Field(ge=1, le=DAY_SECONDS)]


class Settings(BaseModel):
    """What a researcher decides. Only `consent` can change later."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    name: str
    consent: str
    level: Level
    listen: _Seconds = 60
    every: _Seconds = 600
    epsilon: Epsilon | None = None
    period_hours: PeriodHours = 24
    budget: Budget | None = None
    clip: Clip | None = None
    cohort: int = Field(default=50, ge=1, le=10**7)
    """The planned number of participants. It only enters the expected error."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.listen > self.every:
            raise PrivsdkError(f"cannot listen for {self.listen} s out of {self.every}; shorten listen")
        if (self.epsilon is None) != (self.budget is None):
            raise PrivsdkError("epsilon and budget go together; give both or neither")
        if self.epsilon is None and (self.clip is not None or self.period_hours != 24):
            raise PrivsdkError("the period and the clip belong to differential privacy; give an epsilon too")
        if self.epsilon is not None and self.level != "pooled":
            raise PrivsdkError("differential privacy needs the level pooled")
        return self

    def preview(self, card: Card) -> Preview | None:
        if self.epsilon is None or self.budget is None:
            return None
        return preview(card, self.epsilon, records_within(self.budget, self.epsilon), self.cohort, self.clip)


class Study(Settings):
    model_config = ConfigDict(protected_namespaces=())

    id: str
    model_id: str
    """The key of its model in the database."""
    model_name: str
    model_hash: str


def parse_settings(**fields: object) -> Settings:
    """Read a form or a command line. An empty field takes its default."""
    given = {key: value for key, value in fields.items() if value not in (None, "")}
    given.setdefault("level", "pooled" if "epsilon" in given else "unordered")
    given |= {key: clean_label(str(given.get(key, "")), key) for key in ("name", "consent")}
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        raise PrivsdkError(describe_invalid(error)) from error


def add_study(connection: sa.Connection, researcher: str, settings: Settings, model: Model) -> str:
    check_model(model)
    settings.preview(model.card)
    study = new_id()
    pinned = store_model(connection, model)
    connection.execute(studies.insert().values(id=study, model_id=pinned, **settings.model_dump()))
    share(connection, study, researcher)
    return study


def share(connection: sa.Connection, study: str, researcher: str) -> None:
    member = upsert(connection, members).values(study_id=study, researcher_id=researcher)
    connection.execute(member.on_conflict_do_nothing())


def set_consent(connection: sa.Connection, study: str, consent: str) -> None:
    """Only later links carry the new version. Earlier tokens keep the one that was agreed to."""
    connection.execute(
        studies.update().where(studies.c.id == study).values(consent=clean_label(consent, "consent"))
    )


def list_studies(connection: sa.Connection, researcher: str | None) -> list[Study]:
    """`researcher` is None for the operator, who sees all."""
    rows = connection.execute(_visible(researcher).order_by(studies.c.name, studies.c.id))
    return [Study.model_validate(row, from_attributes=True) for row in rows]


def find_study(connection: sa.Connection, study: str, researcher: str | None) -> Study:
    """Another researcher's study is refused just as one that does not exist."""
    row = is_id(study) and connection.execute(_visible(researcher).where(studies.c.id == study)).first()
    if not row:
        raise not_found("study")
    return Study.model_validate(row, from_attributes=True)


def _visible(researcher: str | None) -> sa.Select:
    model = models.c.name.label("model_name"), models.c.hash.label("model_hash")
    query = sa.select(studies, *model).join_from(studies, models)
    if researcher is None:
        return query
    return query.join_from(studies, members).where(members.c.researcher_id == researcher)
