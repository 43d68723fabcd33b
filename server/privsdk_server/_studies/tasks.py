"""What a study of change asks its participants to say."""

import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import BaseModel, ValidationError

from privsdk._core import PrivsdkError, load_measures, read_toml
from privsdk._protocol import StudyTask
from privsdk._tables import clean_name
from privsdk_server._studies.errors import InvalidField
from privsdk_server._studies.text import clean_label, clean_paragraphs

MAX_TASKS = 20
LISTENING = "listening"
"""What pages and exports call the sessions that have no task."""
_DEFAULT_TASKS = 3
"""A study that names no tasks gets so many of the card's first kinds."""


class KnownTask(BaseModel):
    """A task that a study has or has had. Phones keep its baseline under its name."""

    task: StudyTask
    asked_from: int = 0
    """The day after it was last added."""


def check_unchanged(task: StudyTask, before: StudyTask, number: int) -> None:
    """Refuse an edit after which new sessions would be compared with a baseline of other words."""
    way_out = "give the task a new name, which starts a new baseline"
    if task.kind != before.kind:
        raise InvalidField("kind", f"phones hold baselines of the old one; {way_out}", task=number)
    if _words(task.prompt) != _words(before.prompt):
        cause = f"other words would show as a change in everyone; keep the old ones, or {way_out}"
        raise InvalidField("prompt", cause, task=number)


def _words(prompt: str) -> str:
    kept = (char for char in clean_name(prompt).casefold() if unicodedata.category(char)[0] in "LMN")
    return "".join(kept)


def parse_tasks(entries: Iterable[Mapping[str, object]]) -> list[StudyTask]:
    """Only the kind is needed: it gives the name, the time and an English prompt. A task is daily."""
    tasks: dict[str, StudyTask] = {}
    for number, entry in enumerate(entries, 1):
        try:
            task = _parse_task(entry)
            if task.name.casefold() in (*tasks, LISTENING):
                raise InvalidField("name", f"{task.name} is taken; give each task a name of its own")
        except InvalidField as error:
            raise InvalidField(error.field, error.cause, task=number) from error
        tasks[task.name.casefold()] = task
    if len(tasks) > MAX_TASKS:
        raise InvalidField("tasks", f"give at most {MAX_TASKS}")
    return list(tasks.values())


def default_tasks() -> list[StudyTask]:
    return parse_tasks({"kind": kind} for kind in load_measures().card.kinds[:_DEFAULT_TASKS])


def read_tasks(path: Path) -> list[StudyTask]:
    """Read a TOML file of `[[task]]` tables."""
    content = read_toml(path)
    entries = content.pop("task", [])
    if content or not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise PrivsdkError(f"{path}: holds something else than tasks; start each with the line [[task]]")
    try:
        return parse_tasks(entries)
    except InvalidField as error:
        raise PrivsdkError(f"{path}: {error}") from error


def _parse_task(entry: Mapping[str, object]) -> StudyTask:
    if unknown := sorted(set(entry) - set(StudyTask.model_fields)):
        raise InvalidField(unknown[0], f"a task has only {', '.join(StudyTask.model_fields)}")
    given = {key: value for key, value in entry.items() if str(value).strip()}
    kind = str(given.get("kind", "")).strip().lower()
    if kind not in (card := load_measures().card).kinds:
        raise InvalidField("kind", f"give one of {', '.join(card.kinds)}")
    texts = {
        "kind": kind,
        "name": clean_label(str(given.get("name", kind)), "name"),
        "prompt": clean_paragraphs(str(given.get("prompt", card.task(kind).prompt)), "prompt", 4000),
        "language": str(given.get("language", "en")).strip().replace("_", "-"),
    }
    try:
        defaults = {"every_days": 1, "seconds": card.task(kind).seconds}
        return StudyTask.model_validate(defaults | given | texts, strict=False)
    except ValidationError as error:
        invalid = InvalidField.first_of(error)
        if invalid.field == "language":
            invalid = InvalidField("language", "give a language tag, such as en or pt-BR")
        raise invalid from error
