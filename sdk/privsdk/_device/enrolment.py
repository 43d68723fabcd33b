"""The study that a device has joined, and what it checks before it joins one or takes a setting."""

from datetime import date, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, TypeAdapter, ValidationError

from privsdk._core.database import Database
from privsdk._core.errors import PrivsdkError
from privsdk._protocol.description import StudyDescription
from privsdk._protocol.link import Budget, Link, parse_link
from privsdk._protocol.record import Epsilon, TaskName

_RENEWABLE = {"server", "token", "name", "consent", "listen", "every", "budget", "unsealed", "endpoints"}
_ADAPTERS: dict[str, TypeAdapter[Any]] = {
    "task": TypeAdapter(TaskName | None),
    "epsilon": TypeAdapter(Epsilon | None),
    "budget": TypeAdapter(Budget | None),
}


class Agreement(BaseModel):
    """The body of `POST /v1/consent`."""

    version: str
    with_text: bool
    agreed_at: datetime


class Enrolment:
    """The database's one row about the study."""

    def __init__(self, database: Database) -> None:
        self.database = database

    @property
    def model_folder(self) -> Path:
        """Where a model that was fetched from the study is kept."""
        return self.database.path.with_name("study-model")

    @property
    def is_enrolled(self) -> bool:
        return self._enrolment("link") is not None

    @property
    def link(self) -> Link:
        if (text := self._enrolment("link")) is None:
            raise PrivsdkError(f"{self.database.path.parent}: not enrolled; run `privsdk study enrol LINK`")
        return parse_link(text)

    @property
    def model_source(self) -> str | None:
        """A bundled id, or a folder."""
        return self._enrolment("model")

    @property
    def joining_id(self) -> str:
        """Random, and new each time that the device joins a study."""
        return self._enrolment("joining_id")

    @property
    def description(self) -> StudyDescription | None:
        """As last fetched. A study of vectors can be joined without it."""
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
    def has_stopped(self) -> bool:
        """Whether the participant has stopped for good, and left the study what it has."""
        return bool(self._enrolment("stopped"))

    @property
    def is_stop_due(self) -> bool:
        """Whether the server is still to be told so."""
        return bool(self._enrolment("stop_due"))

    @property
    def agreement(self) -> Agreement | None:
        """What the participant last agreed to on this device."""
        text = self._enrolment("agreement")
        return Agreement.model_validate_json(text) if text else None

    @property
    def is_agreement_due(self) -> bool:
        return bool(self._enrolment("agreement_due"))

    def note_told(self, of: Literal["agreement", "stop"]) -> None:
        self.database.run(f"UPDATE enrolment SET {of}_due = 0")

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

    def note_closed(self, is_closed: bool) -> None:
        self.database.run("UPDATE enrolment SET closed = ?", is_closed)

    def is_finished(self, day: date) -> bool:
        return day > (self.last_day or day)

    def holds(self, link: Link) -> bool:
        """Whether `link` is one of this enrolment's, older or newer."""
        return self.is_enrolled and is_renewal(link, self.link)

    def admit(self, link: Link) -> None:
        """Raise unless the device is free to take `link`."""
        if self.is_withdrawing:
            if self.holds(link):
                self._withdraw_with(link)
            raise PrivsdkError(
                f"not enrolled, as the withdrawal from {self.link.name} is unfinished; "
                "run `privsdk study withdraw`, and then ask for a new link"
            )
        if self.has_stopped and self.holds(link):
            raise PrivsdkError(
                f"you have stopped taking part in {self.name}, and that is final; ask the study"
            )
        if self.is_enrolled and not self.holds(link):
            raise PrivsdkError(
                f"already enrolled in {self.link.name}; "
                "first run `privsdk study leave` or `privsdk study withdraw`"
            )

    def use_spare_link(self) -> bool:
        """Go back to the link that was held before a refused one. Return False if there is none."""
        with self.database.transaction():
            if spares := (self._enrolment("spare_links") or "").split():
                self.database.run(
                    "UPDATE enrolment SET link = ?, spare_links = ?", spares[0], " ".join(spares[1:])
                )
            return bool(spares)

    def _withdraw_with(self, link: Link) -> None:
        """Keep the link so far as a spare, since only the server knows which of them still works."""
        update = "UPDATE enrolment SET spare_links = link || ' ' || spare_links, link = ? WHERE link != ?"
        self.database.run(update, link.format(), link.format())

    def _enrolment(self, column: str) -> Any:
        return self.database.value(f"SELECT {column} FROM enrolment")


def is_renewal(link: Link, current: Link) -> bool:
    return link.model_dump(exclude=_RENEWABLE) == current.model_dump(exclude=_RENEWABLE)


def validate_settings(**settings: object) -> None:
    for name, value in settings.items():
        try:
            _ADAPTERS[name].validate_python(value)
        except ValidationError as error:
            rule = "give 1 to 64 printable characters" if name == "task" else error.errors()[0]["msg"]
            raise PrivsdkError(f"--{name} {value} is invalid ({rule})") from error
