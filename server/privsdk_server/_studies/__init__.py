"""Studies, and who may see them."""

import json
import math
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
    count,
    preview,
    preview_change,
    records_within,
)
from privsdk_server._store.database import upsert
from privsdk_server._store.schema import (
    members,
    models,
    participants,
    records,
    researchers,
    session_records,
    studies,
)
from privsdk_server._store.secrets import digest, is_id, new_id
from privsdk_server._studies.days import DAY_SECONDS, MOST_BEHIND_SECONDS, today
from privsdk_server._studies.errors import InvalidField, not_found
from privsdk_server._studies.models import Pinned, card_of, check_model, store_model
from privsdk_server._studies.tasks import KnownTask, check_unchanged, default_tasks
from privsdk_server._studies.text import clean_label, clean_paragraphs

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
    def schedule(self) -> dict[str, int]:
        """How many days lie between the sessions of each task. Listening counts only where it is all."""
        return {task.name: task.every_days for task in self.tasks} or {"": 1}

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
    task_history: list[KnownTask]

    @field_validator("tasks", "task_history", mode="before")
    @classmethod
    def _read_tasks(cls, stored: str) -> object:
        return json.loads(stored)

    def asked_from(self, task: str) -> int:
        return next((known.asked_from for known in self.task_history if known.task.name == task), 0)

    def last_day(self, enrolled_at: int) -> int | None:
        """Of a participant's time, by their own calendar. The day of enrolment comes on top of `days`."""
        return self.days and enrolled_at // DAY_SECONDS + self.days

    def ends_at(self, enrolled_at: int) -> int | None:
        """When the study was closed, or else when a participant's last day is over in every time zone."""
        last_day = self.last_day(enrolled_at)
        ends = self.closed_at, last_day and (last_day + 1) * DAY_SECONDS + MOST_BEHIND_SECONDS
        return min(filter(None, ends), default=None)

    def is_over(self, enrolled_at: int) -> bool:
        end = self.ends_at(enrolled_at)
        return bool(self.closed_at) or (end is not None and end <= time.time())


def parse_settings(**fields: object) -> Settings:
    """Read a form or a command line. An empty field takes its default. A `model` asks for vectors."""
    given = {key: value for key, value in fields.items() if value not in (None, "")}
    of_vectors = "pooled" if "epsilon" in given else "unordered"
    level = given.setdefault("level", of_vectors if given.pop("model", None) else "change")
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


def check_design(settings: Settings, model: Pinned, *, allow_unsealed: bool = False) -> None:
    """Refuse a new study that could give no result, or that collects what amounts to audio unasked."""
    settings.preview(model)
    if not isinstance(model, Model):
        _check_baseline_fits(settings)
        return
    check_model(model)
    if not model.card.sealing and not allow_unsealed:
        raise InvalidField(
            "model",
            f"{model.card.id} is not sealed, so its vectors give away the speaker and some words, as audio "
            "does; take a sealed one, or allow this with --allow-unsealed or the form's box",
        )


def _check_baseline_fits(settings: Settings) -> None:
    """Nothing is compared until a baseline is full."""
    if not settings.follows_change:
        return
    needed = settings.baseline_sessions * max(settings.schedule.values()) + 1
    way_out = f"and the first comparison takes {count(needed, 'day')}; give more, or a shorter baseline"
    if settings.days and settings.days < needed:
        raise InvalidField("days", f"the study ends inside the baseline, {way_out}")
    if (
        settings.noisy_records
        and (days := math.ceil(settings.noisy_records * settings.period_hours / 24)) < needed
    ):
        raise InvalidField(
            "budget", f"it is spent inside the baseline, after {count(days, 'day')}, {way_out}"
        )


def add_study(connection: sa.Connection, researcher: str, settings: Settings, model: Pinned) -> str:
    """The design has passed `check_design`."""
    study, pinned = new_id(), store_model(connection, model)
    connection.execute(studies.insert().values(id=study, model_id=pinned, **settings.row()))
    share(connection, study, researcher)
    return study


def add_study_once(connection: sa.Connection, researcher: str, settings: Settings, model: Pinned) -> str:
    """A form that comes again gives the study that it gave before, and never a twin of the same name."""
    form_hash = digest(f"{card_of(model).model_dump_json()} {settings.model_dump_json()}")
    connection.execute(sa.select(researchers.c.id).filter_by(id=researcher).with_for_update(key_share=True))
    if twin := connection.execute(_visible(researcher).where(studies.c.name == settings.name)).first():
        if twin.form_hash != form_hash or twin.closed_at:
            raise InvalidField("name", "you have a study of this name; open that one, or take another name")
        return twin.id
    study = add_study(connection, researcher, settings, model)
    connection.execute(studies.update().filter_by(id=study).values(form_hash=form_hash))
    return study


def share(connection: sa.Connection, study: str, researcher: str) -> None:
    member = upsert(connection, members).values(study_id=study, researcher_id=researcher)
    connection.execute(member.on_conflict_do_nothing())


def lock_study(connection: sa.Connection, study: str) -> Study:
    """Return the study as it is now. Other edits and enrolments wait for the commit, and uploads do not."""
    connection.execute(sa.select(studies.c.id).filter_by(id=study).with_for_update(key_share=True))
    return find_study(connection, study, None)


def edited(study: Study, **fields: object) -> Settings:
    changes = {key: fields[key] for key in EDITABLE if fields.get(key) is not None}
    return parse_settings(**dict(study) | changes)


def removed_tasks(connection: sa.Connection, study: Study, settings: Settings) -> list[str]:
    """Return those that participants would no longer be asked for."""
    removed = [task.name for task in study.tasks if task.name not in settings.schedule]
    return removed if _has_participants(connection, study) else []


def edit_study(connection: sa.Connection, study: Study, **fields: object) -> None:
    """Only later links carry a new consent version. Earlier tokens keep the one that was agreed to."""
    study = lock_study(connection, study.id)
    settings = edited(study, **fields)
    if (settings.schedule, settings.baseline_sessions) != (study.schedule, study.baseline_sessions):
        _check_baseline_fits(settings)
    history = _task_history(connection, study, settings) if _has_participants(connection, study) else []
    text = json.dumps([known.model_dump() for known in history])
    connection.execute(studies.update().filter_by(id=study.id).values(task_history=text, **settings.row()))


def _task_history(connection: sa.Connection, study: Study, settings: Settings) -> list[KnownTask]:
    """A task that comes back under its old name meets its old baselines, so it must be the same one."""
    known = {task.name: KnownTask(task=task) for task in study.tasks}
    known |= {one.task.name: one for one in study.task_history}
    used = sa.select(session_records.c.id).join(participants).where(participants.c.study_id == study.id)
    for number, task in enumerate(settings.tasks, 1):
        if task.name in known:
            check_unchanged(task, known[task.name].task, number)
        elif connection.scalar(used.where(session_records.c.task == task.name).limit(1)):
            raise InvalidField("name", "an earlier task had it, whose words were not kept", task=number)
        asked_from = study.asked_from(task.name) if task.name in study.schedule else today() + 1
        known[task.name] = KnownTask(task=task, asked_from=asked_from)
    return list(known.values())


def _has_participants(connection: sa.Connection, study: Study) -> bool:
    query = sa.select(participants.c.id).filter_by(study_id=study.id, withdrawn_at=None)
    return connection.scalar(query.limit(1)) is not None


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
