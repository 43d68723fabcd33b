"""What a researcher decides about a study, and the designs that are refused."""

import json
import math
from typing import Annotated, Any, Self, cast, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from privsdk._change import FALSE_FLAG_BUDGET, MAX_BUDGET, MIN_BUDGET
from privsdk._core import Model, count, load_measures
from privsdk._protocol import (
    CHANGE_CLIP,
    Budget,
    ChangeLevel,
    Clip,
    Endpoint,
    Epsilon,
    Level,
    PeriodHours,
    Preview,
    StudyTask,
    preview,
    preview_change,
    records_within,
)
from privsdk_server._studies.days import DAY_SECONDS
from privsdk_server._studies.endpoints import check_endpoints, named, parse_endpoints
from privsdk_server._studies.errors import InvalidField
from privsdk_server._studies.models import Pinned, check_model
from privsdk_server._studies.tasks import default_tasks
from privsdk_server._studies.text import clean_label, clean_paragraphs

CHANGE_LEVELS = get_args(ChangeLevel)
EDITABLE = "name", "consent", "contact", "baseline_sessions", "tasks", "endpoints", "false_flags"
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
    endpoints: str = ""
    """Lines of `MEASURE:TASK`."""
    false_flags: float = FALSE_FLAG_BUDGET
    """The share of people whom chance may flag in `BUDGET_DAYS`, over all their tasks and measures."""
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
        if self.endpoints and not self.has_sessions:
            raise InvalidField("endpoints", "they need the level change or measures, without noise")
        if not MIN_BUDGET <= self.false_flags <= MAX_BUDGET:
            raise InvalidField("false_flags", f"give a share from {MIN_BUDGET} to {MAX_BUDGET}, such as 0.05")
        if self.false_flags != FALSE_FLAG_BUDGET and not self.has_sessions:
            raise InvalidField("false_flags", "only a study of change without noise has flags; leave it out")
        return self

    @property
    def has_sessions(self) -> bool:
        """Whether the server learns of each one."""
        return self.follows_change and self.epsilon is None

    @property
    def named_endpoints(self) -> list[Endpoint]:
        return named(self.endpoints)

    @property
    def follows_change(self) -> bool:
        return self.level in CHANGE_LEVELS

    @property
    def schedule(self) -> dict[str, int]:
        """The days between the sessions of each task. Without tasks, listening is due daily, as ""."""
        return {task.name: task.every_days for task in self.tasks} or {"": 1}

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
    given["endpoints"] = parse_endpoints(str(given.get("endpoints", "")), cast(list, given.get("tasks", [])))
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        raise InvalidField.first_of(error) from error


def check_design(settings: Settings, model: Pinned, *, allow_unsealed: bool = False) -> None:
    """Refuse a new study that could give no result, or that collects what amounts to audio unasked."""
    settings.preview(model)
    if not isinstance(model, Model):
        check_baseline_fits(settings)
        check_endpoints(settings.named_endpoints, settings.tasks, settings.listening, load_measures().card)
        return
    check_model(model)
    if not model.card.sealing and not allow_unsealed:
        raise InvalidField(
            "model",
            f"{model.card.id} is not sealed, so its vectors give away the speaker and some words, as audio "
            "does; take a sealed one, or allow this with --allow-unsealed or the form's box",
        )


def check_baseline_fits(settings: Settings) -> None:
    """Nothing is compared until a baseline is full."""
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
