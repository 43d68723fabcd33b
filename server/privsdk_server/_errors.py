"""A request that the server turns down."""

from typing import Any

from privsdk._core import PrivsdkError


class Refusal(PrivsdkError):
    """Carries its HTTP status, the code of docs/protocol.md, and any further fields of the error body."""

    def __init__(
        self, status: int, code: str, message: str, *, retry_after: int | None = None, **fields: Any
    ) -> None:
        super().__init__(message)
        self.status = status
        self.headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
        if retry_after is not None:
            self.headers["Retry-After"] = str(retry_after)
        self.body = {"error": code, "message": message, **fields}


def not_found(what: str) -> Refusal:
    return Refusal(404, "not_found", f"there is no such {what}")
