"""Studies, and who may see them."""

import json
import time
from typing import Annotated, Any, Self, get_args

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from privsdk._core import (
    CHANGE_CLIP,
    Budget,
    ChangeLevel,
    Clip,
    Epsilon,
    Level,
    Model,
    PeriodHours,
    Preview,
    StudyTask,
    preview,
    preview_change,
    records_within,
)
from privsdk_server._database import upsert
from privsdk_server._days import DAY_SECONDS
from privsdk_server._errors import InvalidField, not_found
from privsdk_server._models import Pinned, check_model, store_model
from privsdk_server._schema import (
    members,
    models,
    participants,
    records,
    researchers,
    session_records,
    studies,
)
from privsdk_server._secrets import digest, is_id, new_id
from privsdk_server._tasks import default_tasks
from privsdk_server._text import clean_label, clean_paragraphs

CHANGE_LEVELS = get_args(ChangeLevel)
EDITABLE = "name", "consent", "contact", "baseline_sessions", "tasks"
_Seconds = Annotated[int, Field(ge=1, le=DAY_SECONDS)]


class Settings(BaseModel):
    """What a researcher decides. Only the `EDITABLE` fields can change later."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    name: str
    consent: str
    contact: str = ""
    level: Level | ChangeLevel
    tasks: list[StudyTask] = []
    baseline_sessions: int = Field(default=7, ge=3, le=100)
    days: int | None = Field(default=None, ge=1, le=36_500)
    """How long each participant takes part."""
    listening: bool = True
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
            raise InvalidField("listen", f"cannot listen for {self.listen} s out of {self.every}")
        if self.follows_change and not (self.tasks or self.listening):
            raise InvalidField("tasks", "give at least one, or let the study listen")
        if self.tasks and not self.follows_change:
            raise InvalidField("level", "tasks need the level change or measures")
        if (self.epsilon is None) != (self.budget is None):
            absent = "budget" if self.budget is None else "epsilon"
            raise InvalidField(
                absent, "each period's epsilon and the total go together; give both or neither"
            )
        if self.epsilon is None and (self.clip is not None or self.period_hours != 24):
            raise InvalidField("epsilon", "a period or a clip is set, and those belong to noise; give one")
        if self.epsilon is not None and self.level not in ("pooled", "change"):
            raise InvalidField("level", "noise needs change, or one pooled vector")
        return self

    @property
    def follows_change(self) -> bool:
        return self.level in CHANGE_LEVELS

    @property
    def has_sessions(self) -> bool:
        """With noise, a study of change gets one record a period, and learns nothing of any session."""
        return self.follows_change and self.epsilon is None

    @property
    def table(self) -> sa.Table:
        return session_records if self.has_sessions else records

    @property
    def noisy_records(self) -> int | None:
        """How many a phone sends before its budget is spent, or the study is over."""
        if self.epsilon is None or self.budget is None:
            return None
        return records_within(self.budget, self.epsilon, self.days, self.period_hours)

    def preview(self, model: Pinned) -> Preview | None:
        if self.epsilon is None or self.noisy_records is None:
            return None
        if isinstance(model, Model):
            return preview(model.card, self.epsilon, self.noisy_records, self.cohort, self.clip)
        return preview_change(self.epsilon, self.noisy_records, self.cohort, self.clip)

    def row(self) -> dict[str, Any]:
        values = self.model_dump()
        return values | {"tasks": json.dumps(values["tasks"])}


class Study(Settings):
    model_config = ConfigDict(protected_namespaces=())

    id: str
    closed_at: int | None
    model_id: str
    """The key of its model in the database."""
    model_name: str
    model_hash: str

    @field_validator("tasks", mode="before")
    @classmethod
    def _read_tasks(cls, stored: str) -> object:
        return json.loads(stored)


def parse_settings(**fields: object) -> Settings:
    """Read a form or a command line. An empty field takes its default."""
    given = {key: value for key, value in fields.items() if value not in (None, "")}
    level = given.setdefault("level", "pooled" if "epsilon" in given else "unordered")
    if level not in (levels := (*CHANGE_LEVELS, *get_args(Level))):
        raise InvalidField("level", f"give one of {', '.join(levels)}")
    if level in CHANGE_LEVELS:
        defaults = {"tasks": default_tasks(), "listening": "listen" in given or "every" in given}
        given = defaults | ({"clip": CHANGE_CLIP} if "epsilon" in given else {}) | given
    given |= {key: clean_label(str(given.get(key, "")), key) for key in ("name", "consent")}
    given["contact"] = clean_paragraphs(" ".join(str(given.get("contact", "")).split()), "contact", 500)
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        raise InvalidField.first_of(error) from error


def add_study(
    connection: sa.Connection, researcher: str, settings: Settings, model: Pinned, form_key: str | None = None
) -> str:
    """The same settings with the same `form_key` give the study that they gave before."""
    if isinstance(model, Model):
        check_model(model)
    settings.preview(model)
    form_hash = form_key and digest(f"{researcher} {form_key} {settings.model_dump_json()}")
    connection.execute(sa.select(researchers.c.id).filter_by(id=researcher).with_for_update(key_share=True))
    if form_hash and (twin := connection.scalar(sa.select(studies.c.id).filter_by(form_hash=form_hash))):
        return twin
    study, pinned = new_id(), store_model(connection, model)
    connection.execute(
        studies.insert().values(id=study, model_id=pinned, form_hash=form_hash, **settings.row())
    )
    share(connection, study, researcher)
    return study


def share(connection: sa.Connection, study: str, researcher: str) -> None:
    member = upsert(connection, members).values(study_id=study, researcher_id=researcher)
    connection.execute(member.on_conflict_do_nothing())


def edit_study(connection: sa.Connection, study: Study, **fields: object) -> None:
    """Only later links carry a new consent version. Earlier tokens keep the one that was agreed to."""
    changes = {key: fields[key] for key in EDITABLE if fields.get(key) is not None}
    settings = parse_settings(**dict(study) | changes)
    kinds = {task.name: task.kind for task in study.tasks}
    used = sa.select(session_records.c.id).join(participants).where(participants.c.study_id == study.id)
    for number, task in enumerate(settings.tasks, 1):
        if kinds.get(task.name, task.kind) != task.kind:
            raise InvalidField("kind", "phones hold baselines of the old one; take a new name", task=number)
        if task.name not in kinds and connection.scalar(
            used.where(session_records.c.task == task.name).limit(1)
        ):
            raise InvalidField("name", "an earlier task had it; take another", task=number)
    connection.execute(studies.update().filter_by(id=study.id).values(settings.row()))


def set_closed(connection: sa.Connection, study: Study, closed: bool) -> None:
    closed_at = (study.closed_at or int(time.time())) if closed else None
    connection.execute(studies.update().filter_by(id=study.id).values(closed_at=closed_at))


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
