"""The study that a device has joined, and what it checks before it joins one or takes a setting."""

from contextlib import suppress
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from privsdk._core.errors import PrivsdkError
from privsdk._core.measures import MeasuresCard, load_measures
from privsdk._core.model import Model, describe_model, load_model
from privsdk._device.store import Store
from privsdk._protocol.description import StudyDescription, StudyTask
from privsdk._protocol.link import Budget, Link, parse_link
from privsdk._protocol.record import HOUR_SECONDS, Epsilon, Task

_RENEWABLE = {"server", "token", "name", "consent", "listen", "every", "budget", "unsealed"}
_ADAPTERS: dict[str, TypeAdapter[Any]] = {
    "task": TypeAdapter(Task | None),
    "epsilon": TypeAdapter(Epsilon | None),
    "budget": TypeAdapter(Budget | None),
}


class ModelMissing(PrivsdkError):
    """The model that the study pins is not where it was."""


class Enrolment:
    """The store's one row about the study."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._load_model = lru_cache(1)(pinned_model)

    @property
    def model_folder(self) -> Path:
        """Where a model that was fetched from the study is kept."""
        return self._store.path.with_name("study-model")

    @property
    def is_enrolled(self) -> bool:
        return self._enrolment("link") is not None

    @property
    def link(self) -> Link:
        if (text := self._enrolment("link")) is None:
            raise PrivsdkError(f"{self._store.path.parent}: not enrolled; run `privsdk study enrol LINK`")
        return parse_link(text)

    @property
    def model(self) -> Model:
        return self._load_model(self.link, self._enrolment("model"))

    @property
    def description(self) -> StudyDescription | None:
        """As last fetched. Only a study that follows change needs one."""
        text = self._enrolment("description")
        return StudyDescription.model_validate_json(text) if text else None

    @property
    def name(self) -> str:
        return (self.description or self.link).name

    @property
    def epsilon(self) -> float | None:
        return self._enrolment("epsilon")

    @property
    def is_withdrawing(self) -> bool:
        return bool(self._enrolment("withdrawing"))

    @property
    def is_closed(self) -> bool:
        return bool(self._enrolment("closed"))

    @property
    def last_day(self) -> date | None:
        """Of the participant's time in the study, by their own calendar."""
        text = self._enrolment("last_day")
        return date.fromisoformat(text) if text else None

    @property
    def last_contact(self) -> float | None:
        return self._enrolment("last_contact")

    @property
    def not_before(self) -> float:
        """Until when the server has asked to be left alone."""
        return self._enrolment("not_before")

    @property
    def period_seconds(self) -> int:
        return self.link.period_hours * HOUR_SECONDS

    def period_start(self, moment: float) -> int:
        return int(moment - moment % self.period_seconds)

    def describe(self, study: StudyDescription) -> None:
        text = study.model_dump_json() if self.link.follows_change else None
        update = "UPDATE enrolment SET description = ?, closed = ?, last_day = ?"
        self._store.run(update, text, study.closed, study.last_day and str(study.last_day))

    def note_closed(self, is_closed: bool) -> None:
        self._store.run("UPDATE enrolment SET closed = ?", is_closed)

    def is_finished(self, day: date) -> bool:
        return day > (self.last_day or day)

    def holds(self, link: Link) -> bool:
        """Whether `link` is one of this enrolment's, older or newer."""
        return self.is_enrolled and is_renewal(link, self.link)

    def has_model(self, link: Link) -> bool:
        with suppress(ModelMissing):
            return bool(self._load_model(link, self._enrolment("model") or link.model))
        return False

    def admit(self, link: Link) -> None:
        """Raise unless the device is free to take `link`."""
        if self.is_withdrawing:
            if self.holds(link):
                # The old token may be revoked, and then only this one can finish the withdrawal.
                self._store.run("UPDATE enrolment SET link = ?", link.format())
            raise PrivsdkError(
                f"not enrolled, as the withdrawal from {self.link.name} is unfinished; "
                "run `privsdk study withdraw`, and then ask for a new link"
            )
        if self.is_enrolled and not self.holds(link):
            raise PrivsdkError(
                f"already enrolled in {self.link.name}; "
                "first run `privsdk study leave` or `privsdk study withdraw`"
            )

    def _enrolment(self, column: str) -> Any:
        return self._store.value(f"SELECT {column} FROM enrolment")


def is_renewal(link: Link, current: Link) -> bool:
    return link.model_dump(exclude=_RENEWABLE) == current.model_dump(exclude=_RENEWABLE)


def pinned_model(link: Link, source: str) -> Model:
    wanted = f"the study uses the model {describe_model(link.model, link.hash)}"
    way_out = "enrol with --model and the folder that the study gave you"
    try:
        model = load_model(source)
    except PrivsdkError as error:
        raise ModelMissing(f"{wanted}, which is missing or damaged; {way_out}") from error
    if (model.card.id, model.card.hash) != (link.model, link.hash):
        raise ModelMissing(f"{wanted}, not {describe_model(model.card.id, model.card.hash)}; {way_out}")
    return model


def pinned_measures(link: Link) -> MeasuresCard:
    with suppress(PrivsdkError):
        if (card := load_measures(link.model).card).hash == link.hash:
            return card
    raise ModelMissing(
        f"the study uses the measures {describe_model(link.model, link.hash)}, which this release lacks; "
        "upgrade privsdk"
    )


def find_task(study: StudyDescription, name: str | None) -> StudyTask | None:
    if name is None:
        return None
    for task in study.tasks:
        if task.name.lower() == name.strip().lower():
            return task
    names = ", ".join(task.name for task in study.tasks)
    raise PrivsdkError(
        f"{study.name} has no task {name}; " + (f"give one of: {names}" if names else "leave --task out")
    )


def validate_settings(**settings: object) -> None:
    for name, value in settings.items():
        try:
            _ADAPTERS[name].validate_python(value)
        except ValidationError as error:
            rule = "give 1 to 64 printable characters" if name == "task" else error.errors()[0]["msg"]
            raise PrivsdkError(f"--{name} {value} is invalid ({rule})") from error
