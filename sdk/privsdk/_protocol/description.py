"""What a device and its server tell each other beside records, as in `docs/reference/protocol.md`."""

from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from privsdk._core.card import CARD_FILE, EXTRACTOR_FILE, HEAD_FILE
from privsdk._core.errors import PrivsdkError, describe_invalid
from privsdk._protocol.record import NEWEST_VERSION, ModelHash, ModelId, TaskName

STATE_HEADER = "Privsdk-State"
MODEL_FILES = (CARD_FILE, EXTRACTOR_FILE, HEAD_FILE)
MAX_MODEL_FILE_BYTES = 64 * 2**20
_FORMAT_VERSION = 1

DeviceState = Literal["active", "paused", "no permission", "budget spent"]


class StudyTask(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: TaskName
    kind: str = Field(pattern=r"^[a-z_]{1,32}$")
    prompt: str = Field(min_length=1, max_length=4000)
    language: str = Field(default="en", max_length=35, pattern=r"^[A-Za-z]{2,8}(-[A-Za-z0-9]{1,8})*$")
    every_days: int = Field(default=1, ge=1, le=365)
    seconds: int = Field(default=60, ge=3, le=600)
    """When a guided recording stops by itself."""


def _names_differ(tasks: list[StudyTask]) -> list[StudyTask]:
    if len({task.name.lower() for task in tasks}) < len(tasks):
        raise ValueError("two tasks have the same name")
    return tasks


_Tasks = Annotated[list[StudyTask], Field(max_length=20), AfterValidator(_names_differ)]


class Move(BaseModel):
    """Newer measures that a running study has moved to, and the tasks of a device that has them."""

    model_config = ConfigDict(frozen=True)

    model: ModelId
    hash: ModelHash
    tasks: _Tasks = []


class Consent(BaseModel):
    model_config = ConfigDict(frozen=True)

    version: str
    text: str | None = Field(default=None, max_length=50_000)
    agreed_at: datetime | None = None


class StudyDescription(BaseModel):
    """What a study may change after its links are out. All that bears on privacy is in the link."""

    model_config = ConfigDict(frozen=True)

    format_version: int = Field(default=_FORMAT_VERSION, ge=_FORMAT_VERSION, le=_FORMAT_VERSION)
    name: str = Field(min_length=1, max_length=200)
    contact: str = Field(default="", max_length=500)
    closed: bool = False
    last_day: date | None = None
    """Of this participant's time in the study, by their own calendar."""
    started: bool = False
    """Whether the study has heard from this participant, on any device."""
    unsealed: bool = False
    baseline_sessions: int = Field(default=7, ge=3, le=100)
    listening: bool = False
    """Whether the study asks for unprompted listening."""
    tasks: _Tasks = []
    """Those that the link's measures know."""
    moves: list[Move] = Field(default=[], max_length=20)
    record_versions: list[int] = Field(default=[1, 2], max_length=100)
    consent: Consent | None = None
    """None from a server that records no consent."""
    days: int | None = None
    """How long each person takes part."""
    delete_on: date | None = None
    can_stop: bool = False
    stopped: bool = False


def record_version(study: StudyDescription | None, older: int) -> int:
    """Return the version to write for this study's server: the newest if it takes that, or else `older`."""
    return NEWEST_VERSION if study and NEWEST_VERSION in study.record_versions else older


def parse_description(fields: dict[str, object]) -> StudyDescription:
    if isinstance(version := fields.get("format_version"), int) and version > _FORMAT_VERSION:
        raise PrivsdkError("the study's description is newer than this release reads; upgrade privsdk")
    try:
        return StudyDescription.model_validate(fields)
    except ValidationError as error:
        raise PrivsdkError(f"the study's {describe_invalid(error)}; tell the study") from error
