"""The enrolment link, as `docs/reference/protocol.md` specifies it."""

import re
from ipaddress import ip_address
from typing import Annotated, NamedTuple, Self, get_args
from urllib.parse import parse_qsl, urlencode, urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from privsdk._core.errors import PrivsdkError, describe_invalid
from privsdk._protocol.change import MAX_ENDPOINTS, ChangeLevel
from privsdk._protocol.record import HOUR_SECONDS, Clip, Epsilon, Level, in_thousandths

_VERSIONS = ("1", "2")
_SEPARATOR = "/join#"
_ENDPOINT = re.compile(r"[a-z][a-z0-9_]{0,47}:[^\x00-\x1f\x7f-\x9f]{0,64}")
MAX_LINK_LENGTH = 8192
_WAY_OUT = "copy the whole link, in quotes, or ask the study for a new one"

Budget = Annotated[float, Field(ge=0.001, le=1e6), AfterValidator(in_thousandths)]


class Endpoint(NamedTuple):
    """A measure whose change is also sent in real units."""

    measure: str
    task: str
    """Empty for unprompted listening."""


class Link(BaseModel):
    """A study's settings and one participant's token. The fields have the names that they have in a link."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    server: str
    study: str = Field(pattern=r"^[0-9a-f]{32}$")
    participant: str = Field(pattern=r"^[0-9a-f]{32}$")
    name: str
    model: str = Field(min_length=1)
    hash: str = Field(pattern=r"^[0-9a-f]{64}$")
    level: Level | ChangeLevel
    listen: int = Field(ge=1, lt=2**31)
    every: int = Field(ge=1, lt=2**31)
    epsilon: Epsilon | None = None
    period: int | None = Field(default=None, ge=HOUR_SECONDS, le=744 * HOUR_SECONDS, multiple_of=HOUR_SECONDS)
    budget: Budget | None = None
    clip: Clip | None = None
    unsealed: bool = False
    """Whether the study's vectors give away as much as audio does."""
    endpoints: str | None = None
    """One line of `MEASURE:TASK` for each."""
    consent: str = Field(min_length=1)
    token: str = Field(pattern=r"^[A-Za-z0-9_-]{43}$", repr=False)

    @field_validator("server")
    @classmethod
    def check_server(cls, server: str) -> str:
        parts = urlsplit(server)
        if not parts.hostname or parts.port == 0 or not server.isprintable() or set(server) & set("@?#\\ "):
            raise ValueError("it is not a web address")
        if parts.scheme != "https" and not (parts.scheme == "http" and is_loopback(parts.hostname)):
            raise ValueError("it must use HTTPS, unless it is on this machine")
        return server.rstrip("/")

    @field_validator("endpoints")
    @classmethod
    def _check_endpoints(cls, endpoints: str | None) -> str | None:
        lines = [] if endpoints is None else endpoints.split("\n")
        if (
            len({*lines}) < len(lines)
            or len(lines) > MAX_ENDPOINTS
            or not all(map(_ENDPOINT.fullmatch, lines))
        ):
            raise ValueError(f"it is not up to {MAX_ENDPOINTS} different lines of MEASURE:TASK")
        return endpoints

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.listen > self.every:
            raise ValueError("listen is longer than every")
        if not (self.epsilon is None) == (self.period is None) == (self.budget is None):
            raise ValueError("epsilon, period and budget go together")
        if self.epsilon is not None and self.level not in ("pooled", "change"):
            raise ValueError("epsilon needs the level pooled or change")
        if self.follows_change and (self.epsilon is None) != (self.clip is None):
            raise ValueError("epsilon and clip go together")
        if self.endpoints and (self.epsilon or not self.follows_change):
            raise ValueError("endpoints need a study of change without noise")
        return self

    @property
    def named_endpoints(self) -> list[Endpoint]:
        return (
            [Endpoint(*line.split(":", 1)) for line in self.endpoints.split("\n")] if self.endpoints else []
        )

    @property
    def follows_change(self) -> bool:
        """Whether `model` and `hash` pin the measures, and not an extractor."""
        return self.level in get_args(ChangeLevel)

    @property
    def version(self) -> str:
        """The lowest that can say it, so that earlier releases can join the studies that they know."""
        return _VERSIONS[self.follows_change]

    @property
    def period_hours(self) -> int:
        return self.period // HOUR_SECONDS if self.period else 24

    @property
    def period_seconds(self) -> int:
        return self.period_hours * HOUR_SECONDS

    def period_start(self, moment: float) -> int:
        """Return when the period that holds `moment` began. Both are in seconds since 1970."""
        return int(moment - moment % self.period_seconds)

    def format(self) -> str:
        fields = self.model_dump(exclude={"server", "unsealed"}, exclude_none=True)
        if self.unsealed:
            # Before the token, so that a link which is cut short cannot lose it.
            fields = {"unsealed": 1} | fields
        return self.server + _SEPARATOR + urlencode({"v": self.version} | fields)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def parse_link(text: str) -> Link:
    """Read a link as mail delivers it: wrapped, quoted or in brackets. No error repeats the token."""
    text = "".join(text.split()).strip("\ufeff<>\"'\u201c\u201d\u2018\u2019().").replace("&amp;", "&")
    server, separator, fragment = text.partition(_SEPARATOR)
    if not separator or len(text) > MAX_LINK_LENGTH:
        raise PrivsdkError(f"this is not an enrolment link; {_WAY_OUT}")
    fields = dict(parse_qsl(fragment, keep_blank_values=True))
    if fields.get("v") not in _VERSIONS:
        raise PrivsdkError(f"the link's version is not 1 or 2; upgrade privsdk, or {_WAY_OUT}")
    try:
        link = Link.model_validate(fields | {"server": server})
    except ValidationError as error:
        raise PrivsdkError(f"the link's {describe_invalid(error)}; {_WAY_OUT}") from None
    if fields["v"] != link.version:
        raise PrivsdkError(f"the link's version does not fit its level; {_WAY_OUT}")
    return link
