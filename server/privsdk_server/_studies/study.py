"""Studies, and who may see them."""

import json
import time

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, field_validator

from privsdk_server._store.schema import (
    members,
    models,
    participants,
    researchers,
    session_records,
    studies,
)
from privsdk_server._store.secrets import digest, is_id, new_id
from privsdk_server._store.trail import note
from privsdk_server._studies.consent import check_has_text
from privsdk_server._studies.days import DAY_SECONDS, MOST_BEHIND_SECONDS, today
from privsdk_server._studies.endpoints import check_endpoints
from privsdk_server._studies.errors import InvalidField, not_found
from privsdk_server._studies.models import Pinned, PinnedMeasures, card_of, known_kinds, store_model
from privsdk_server._studies.roles import FULL, Access
from privsdk_server._studies.settings import EDITABLE, Settings, check_baseline_fits, parse_settings
from privsdk_server._studies.tasks import KnownTask, check_unchanged


class Moved(BaseModel):
    measures: PinnedMeasures
    day: int


class Study(Settings):
    model_config = ConfigDict(protected_namespaces=())

    id: str
    closed_at: int | None
    model_id: str
    """The key of its model in the database."""
    model_name: str
    model_hash: str
    """With `model_name`, what its links pin for good."""
    moves: list[Moved]
    task_history: list[KnownTask]
    delete_on: int | None
    delete_set_at: int
    access: Access = FULL
    """That of the researcher for whom it was found. `Results.people` shows only what it allows."""

    @field_validator("tasks", "task_history", "moves", mode="before")
    @classmethod
    def _read_lists(cls, stored: str) -> object:
        return json.loads(stored)

    @property
    def measures_id(self) -> str:
        """Of the measures that it is on now, or of its model."""
        return self.moves[-1].measures.id if self.moves else self.model_name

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


def add_study(connection: sa.Connection, researcher: str, settings: Settings, model: Pinned) -> str:
    """The design has passed `check_design`."""
    study, pinned = new_id(), store_model(connection, model)
    connection.execute(studies.insert().values(id=study, model_id=pinned, **settings.row()))
    owner = {"researcher_id": researcher, "role": "owner", "grant_id": new_id()}
    connection.execute(members.insert().values(study_id=study, **owner))
    name = connection.scalar(sa.select(researchers.c.name).filter_by(id=researcher))
    note(connection, study, "created the study", "", f"level {settings.level}; owner {name}")
    return study


def add_study_once(connection: sa.Connection, researcher: str, settings: Settings, model: Pinned) -> str:
    """A form that is sent twice creates one study. Another design under the same name is refused."""
    form_hash = digest(f"{model.card.model_dump_json()} {settings.model_dump_json()}")
    connection.execute(sa.select(researchers.c.id).filter_by(id=researcher).with_for_update(key_share=True))
    if twin := connection.execute(_visible(researcher).where(studies.c.name == settings.name)).first():
        if twin.form_hash != form_hash or twin.closed_at:
            raise InvalidField("name", "you have a study of this name; open that one, or take another name")
        return twin.id
    study = add_study(connection, researcher, settings, model)
    connection.execute(studies.update().filter_by(id=study).values(form_hash=form_hash))
    return study


def lock_study(connection: sa.Connection, study: Study) -> Study:
    """Return the study as it is now. Other edits and enrolments wait for the commit, and uploads do not."""
    connection.execute(sa.select(studies.c.id).filter_by(id=study.id).with_for_update(key_share=True))
    return find_study(connection, study.id, None).model_copy(update={"access": study.access})


def edited(study: Study, **fields: object) -> Settings:
    changes = {key: fields[key] for key in EDITABLE if fields.get(key) is not None}
    return parse_settings(**dict(study) | changes)


def removed_tasks(connection: sa.Connection, study: Study, settings: Settings) -> list[str]:
    """Return those that participants would no longer be asked for."""
    removed = [task.name for task in study.tasks if task.name not in settings.schedule]
    return removed if _has_participants(connection, study) else []


def edit_study(connection: sa.Connection, study: Study, **fields: object) -> None:
    """Only later links carry a new consent version. Earlier tokens keep the one that was agreed to."""
    study = lock_study(connection, study)
    settings = edited(study, **fields)
    if settings.consent != study.consent:
        check_has_text(connection, study.id, settings.consent)
    for number, task in enumerate(settings.tasks, 1):
        if task.kind not in known_kinds(study.measures_id):
            cause = f"{study.measures_id} has no {task.kind}; first move the study to newer measures"
            raise InvalidField("kind", cause, task=number)
    is_new_plan = (settings.schedule, settings.baseline_sessions) != (study.schedule, study.baseline_sessions)
    if is_new_plan and study.follows_change:
        check_baseline_fits(settings)
    _check_new_endpoints(connection, study, settings)
    if (settings.false_flags, len(settings.tasks)) != (study.false_flags, len(study.tasks)):
        # The budget is shared among the tasks, so everyone is judged again.
        judged = (
            participants.update().filter_by(study_id=study.id).where(participants.c.heartbeat_at.is_not(None))
        )
        connection.execute(judged.values(pending=new_id()))
    history = _task_history(connection, study, settings) if _has_participants(connection, study) else []
    text = json.dumps([known.model_dump() for known in history])
    connection.execute(studies.update().filter_by(id=study.id).values(task_history=text, **settings.row()))
    if changes := [
        _change(key, study, settings) for key in EDITABLE if dict(study)[key] != dict(settings)[key]
    ]:
        note(connection, study.id, "changed the settings", "", "; ".join(changes))


def _check_new_endpoints(connection: sa.Connection, study: Study, settings: Settings) -> None:
    """People have agreed to the endpoints in their link, and their phones go on sending those."""
    before, after = study.named_endpoints, settings.named_endpoints
    added = after
    if _has_participants(connection, study):
        added = [one for one in after if one not in before]
        if gone := [one for one in before if one not in after]:
            raise InvalidField("endpoints", f"phones send {gone[0].measure} already, so keep it among them")
        if added and settings.consent == study.consent:
            raise InvalidField(
                "endpoints", "people have not agreed to it; give a new consent version with it"
            )
    if added:
        check_endpoints(added, settings.tasks, settings.listening, card_of(study.measures_id))


def _change(key: str, before: Settings, after: Settings) -> str:
    """The trail outlives the study, so it gets no free text."""
    if key in ("consent", "baseline_sessions", "false_flags"):
        return f"{key} from {getattr(before, key)} to {getattr(after, key)}"
    return key


def _task_history(connection: sa.Connection, study: Study, settings: Settings) -> list[KnownTask]:
    """Phones keep a baseline under its task's name, so a name that is used again must be the same task."""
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
    if closed != bool(study.closed_at):
        note(connection, study.id, "closed the study" if closed else "reopened the study")


def list_studies(connection: sa.Connection, researcher: str | None) -> list[Study]:
    """`researcher` is None for the operator, who sees all."""
    rows = connection.execute(_visible(researcher).order_by(studies.c.name, studies.c.id))
    return list(map(_read, rows))


def find_study(connection: sa.Connection, study: str, researcher: str | None) -> Study:
    """Another researcher's study is refused just as one that does not exist."""
    row = is_id(study) and connection.execute(_visible(researcher).where(studies.c.id == study)).first()
    if not row:
        raise not_found("study")
    return _read(row)


def _read(row: sa.Row) -> Study:
    fields = row._asdict()
    access = Access(row.member, row.role, row.site, row.blinded) if "member" in fields else FULL
    return Study.model_validate(fields | {"access": access})


def _visible(researcher: str | None) -> sa.Select:
    model = models.c.name.label("model_name"), models.c.hash.label("model_hash")
    query = sa.select(studies, *model).join_from(studies, models)
    if researcher is None:
        return query
    query = query.add_columns(researchers.c.name.label("member"), *members.c["role", "site", "blinded"])
    return (
        query.join_from(studies, members)
        .join_from(members, researchers)
        .where(researchers.c.id == researcher)
    )
