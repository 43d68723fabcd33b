"""A request that the server turns down."""

from typing import Any, Self

from pydantic import ValidationError

from privsdk._core import PrivsdkError


class Refusal(PrivsdkError):
    """Carries its HTTP status, the protocol's code, and any further fields of the error body."""

    def __init__(
        self, status: int, code: str, message: str, *, retry_after: int | None = None, **fields: Any
    ) -> None:
        super().__init__(message)
        self.status = status
        self.headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
        if retry_after is not None:
            self.headers["Retry-After"] = str(retry_after)
        self.body = {"error": code, "message": message, **fields}


class InvalidField(PrivsdkError):
    """A wrong value. The message has the field's name, and a page puts the field's label before `cause`."""

    def __init__(self, field: str, cause: str, *, task: int | None = None) -> None:
        super().__init__(f"{f'task {task}: ' if task else ''}{field} is invalid ({cause})")
        self.field, self.cause, self.task = field, cause, task

    @classmethod
    def first_of(cls, error: ValidationError) -> Self:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ").removeprefix("Input ").partition(", unable")[0]
        return cls(str(first["loc"][0]), cause)


def not_found(what: str) -> Refusal:
    return Refusal(404, "not_found", f"there is no such {what}")
