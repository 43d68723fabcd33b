"""What a device checks before it joins a study or takes a setting."""

from typing import Any

from pydantic import TypeAdapter, ValidationError

from privsdk._core.errors import PrivsdkError
from privsdk._core.model import Model, describe_model, load_model
from privsdk._core.records.link import Budget, Link
from privsdk._core.records.record import Epsilon, Task

_RENEWABLE = {"server", "token", "name", "consent", "listen", "every", "budget"}
_ADAPTERS: dict[str, TypeAdapter[Any]] = {
    "task": TypeAdapter(Task | None),
    "epsilon": TypeAdapter(Epsilon | None),
    "budget": TypeAdapter(Budget | None),
}


class ModelMissing(PrivsdkError):
    """The model that the study pins is not where it was."""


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


def validate_settings(**settings: object) -> None:
    for name, value in settings.items():
        try:
            _ADAPTERS[name].validate_python(value)
        except ValidationError as error:
            rule = "give 1 to 64 printable characters" if name == "task" else error.errors()[0]["msg"]
            raise PrivsdkError(f"--{name} {value} is invalid ({rule})") from error
