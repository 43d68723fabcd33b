"""Searching and sorting a study's participants."""

from collections.abc import Callable
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from fastapi import Query
from pydantic import BaseModel, Field

from privsdk._change import in_words
from privsdk._core import Measure
from privsdk._tables import clean_name
from privsdk_server._results.person import Person
from privsdk_server._studies.text import natural_key

Order = Literal["call", "pseudonym", "arm", "lasting", "state", "adherence", "last"]
Group = Literal["all", "call", "lasting", "better", "stopped"]
TaskQuery = Annotated[str | None, Query(max_length=64)]
_SIGNS = {"up": 1, "down": -1}

GROUPS: dict[Group, Callable[[Person], bool]] = {
    "all": lambda person: True,
    "call": lambda person: person.needs_call,
    "lasting": lambda person: bool(person.current_flags),
    "better": lambda person: bool(person.improvements),
    "stopped": lambda person: person.has_stopped,
}


def _by_lasting(person: Person) -> tuple[object, ...]:
    """Open flags first. Of those, the worse ones, and the ones that go on in the most tasks and measures."""
    flags = person.open_flags or person.current_flags
    ongoing = sum(len(flag.directions) for flag in flags if flag.ongoing)
    is_worse = any(flag.ongoing and flag.outlook == "worse" for flag in flags)
    return not person.open_flags, not flags, not is_worse, -ongoing, not person.improvements


def _by_call(person: Person) -> tuple[object, ...]:
    """Those who need a call come first, and those with a recent note last."""
    if person.needs_call:
        return 0, _by_lasting(person) if person.open_flags else (True,)
    return (2 if person.was_noted else 1,)


# Each puts first what a coordinator looks for.
_ORDERS: dict[Order, Callable[[Person], Any]] = {
    "call": _by_call,
    "pseudonym": lambda person: natural_key(person.row.pseudonym),
    "arm": lambda person: (not person.row.arm, natural_key(person.row.arm or "")),
    "lasting": _by_lasting,
    "state": lambda person: (not person.has_stopped, person.state == "active", person.state),
    "adherence": lambda person: (not (done := person.adherence(recent=True)).due, done.share or 0),
    "last": lambda person: person.last_day or 0,
}


class Listing(BaseModel):
    """What the address of the study page asks for."""

    search: str = Field("", max_length=200)
    show: Group = "all"
    sort: Order = "call"
    reverse: bool = False
    days: int = Field(90, ge=7, le=1000)
    page: int = Field(1, ge=1)

    def select(self, people: list[Person], measures: dict[str, Measure]) -> list[Person]:
        """Every word must be in the pseudonym, arm, site or state, or in a flag or its measures' names."""
        words = clean_name(self.search).casefold().split()
        found = [one for one in people if GROUPS[self.show](one) and _mentions(one, words, measures)]
        return sorted(sorted(found, key=_ORDERS["pseudonym"]), key=_ORDERS[self.sort], reverse=self.reverse)

    def query(self, **changes: object) -> str:
        """Return the query of another view, from its first page unless that is among the changes."""
        view = self.model_copy(update={"page": 1} | changes)
        return "?" + urlencode(view.model_dump(exclude_defaults=True))


def _mentions(person: Person, words: list[str], measures: dict[str, Measure]) -> bool:
    if not words:
        return True
    # In "pitch down", the direction is pitch's own, and not that of another chip.
    names = [name.casefold() for name in (person.row.pseudonym, person.row.arm, person.row.site) if name]
    signs = {_SIGNS[word] for word in words if word in _SIGNS and word not in " ".join(names).split()}
    flags = person.current_flags + person.improvements
    chips = [pair for flag in flags for pair in flag.directions.items()]
    said = [measures[name].title for name, sign in chips if sign in signs or not signs]
    said += [in_words(flag.directions, measures.values()).words for flag in flags if not signs]
    said += ["worse" if flag.has_faded else flag.outlook for flag in flags]
    state = f"{person.state} stopped" if person.has_stopped else person.state
    text = " ".join([*names, state, *said]).casefold()
    return signs <= {sign for _, sign in chips} and all(word in text for word in words if word not in _SIGNS)
