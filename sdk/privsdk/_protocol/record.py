"""The record: the one thing that leaves the device. `docs/reference/records.md` specifies it."""

import base64
import json
from typing import Annotated, Literal, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from privsdk._core.errors import PrivsdkError, describe_invalid
from privsdk._core.windows import DIMENSIONS

FORMAT_VERSION = 1
NEWEST_VERSION = 3
"""Of both kinds of record. A device writes it only for a server that takes it."""
RECORD_VERSIONS = (1, 2, NEWEST_VERSION)
MAX_RECORD_BYTES = 1_000_000
MAX_DATA_BYTES = 600_000
MAX_ROWS = 5120
MAX_VALUE = 1e6
HOUR_SECONDS = 3600

Level = Literal["ordered", "unordered", "pooled"]
# Where a period has several reasons, the last of them here is given.
Missing = Literal[
    "too short",
    "paused",
    "no permission",
    "microphone busy",
    "no signal",
    "no speech",
    "too little speech",
    "wrong task",
    "too noisy",
]
NEW_REASONS = ("wrong task", "too noisy")
"""Those of version 3."""


def reason_in(version: int, reason: str | None) -> str | None:
    """Return what a record of that version says for `reason`."""
    return "too little speech" if reason in NEW_REASONS and version < NEWEST_VERSION else reason


class RecordError(PrivsdkError):
    """A record that must not be stored. The message never repeats its content."""


def thousandths(epsilon: float) -> int:
    """Return ε as a whole number, so that no sum of them is rounded in anyone's favour."""
    return round(epsilon * 1000)


def in_thousandths(epsilon: float) -> float:
    if thousandths(epsilon) / 1000 != epsilon:
        raise ValueError("give at most three decimals")
    return epsilon


Epsilon = Annotated[float, Field(ge=0.001, le=100), AfterValidator(in_thousandths)]
Clip = Annotated[float, Field(ge=0.001, le=1000)]
PeriodHours = Annotated[int, Field(ge=1, le=744)]
TaskName = Annotated[str, Field(min_length=1, max_length=64, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")]
Id = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
ModelId = Annotated[str, Field(min_length=1, max_length=128, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")]
ModelHash = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
_Format = TypeVar("_Format", bound=BaseModel)


class Strict(BaseModel):
    model_config = ConfigDict(
        frozen=True, strict=True, extra="forbid", allow_inf_nan=False, protected_namespaces=()
    )


def _decode(text: str, size: int, name: str) -> bytes:
    data = base64.b64decode(text, validate=True)
    if len(data) != size:
        raise ValueError(f"{name} holds {len(data)} bytes, and its shape needs {size}")
    if base64.b64encode(data).decode() != text:
        raise ValueError(f"{name} is not canonical base64")
    return data


class Matrix(Strict):
    """`rows` by `width` numbers, packed row by row with the most significant bit first, in base64."""

    encoding: Annotated[str, Field(pattern=r"^(uint([1-9]|1[0-6])|int32|float32)$")]
    rows: int = Field(ge=1, le=MAX_ROWS)
    width: int = Field(ge=1, le=DIMENSIONS)
    data: str = Field(max_length=MAX_DATA_BYTES // 3 * 4)

    @classmethod
    def pack(cls, values: NDArray, encoding: str) -> Self:
        if encoding.startswith("uint"):
            shifts = np.arange(bits_of(encoding))[::-1]
            data = np.packbits((values.astype(np.int64)[..., None] >> shifts) & 1).tobytes()
        else:
            data = values.astype(np.dtype(encoding).newbyteorder(">")).tobytes()
        rows, width = values.shape
        return cls(encoding=encoding, rows=rows, width=width, data=base64.b64encode(data).decode())

    def unpack(self) -> NDArray:
        bits, count = bits_of(self.encoding), self.rows * self.width
        data = _decode(self.data, (count * bits + 7) // 8, "data")
        if not self.encoding.startswith("uint"):
            return np.frombuffer(data, np.dtype(self.encoding).newbyteorder(">")).reshape(self.rows, -1)
        stream = np.unpackbits(np.frombuffer(data, np.uint8))
        if stream[count * bits :].any():
            raise ValueError("data ends in spare bits that are not zero")
        return stream[: count * bits].reshape(self.rows, self.width, bits) @ (1 << np.arange(bits)[::-1])

    @model_validator(mode="after")
    def _is_readable(self) -> Self:
        values = self.unpack()
        if self.encoding == "float32" and not (np.abs(values) <= MAX_VALUE).all():
            raise ValueError("data holds NaN, infinity or a number beyond a million")
        return self


def bits_of(encoding: str) -> int:
    return int(encoding[4:]) if encoding.startswith("uint") else 32


def max_rows(encoding: str, width: int) -> int:
    return min(MAX_ROWS, MAX_DATA_BYTES * 8 // (bits_of(encoding) * width))


class Noise(Strict):
    epsilon: Epsilon
    clip: Clip
    """The radius, in L1, to which the pooled coefficients were clipped."""


class Record(Strict):
    format_version: int = Field(ge=FORMAT_VERSION, le=NEWEST_VERSION)
    id: Id
    model_id: ModelId
    model_hash: ModelHash
    period_start: int = Field(ge=0, lt=2**32)
    """In seconds since 1970, UTC."""
    period_hours: PeriodHours
    level: Level
    task: TaskName | None = None
    speech_seconds: float | None = Field(default=None, ge=0, le=1e8)
    reason: Missing | None = None
    vectors: Matrix | None = None
    gaps: str | None = Field(default=None, max_length=2 * MAX_ROWS)
    noise: Noise | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        vectors = self.vectors
        if self.format_version not in (FORMAT_VERSION, NEWEST_VERSION):
            raise ValueError("version 2 holds no vectors")
        if self.reason != reason_in(self.format_version, self.reason):
            raise ValueError("this reason needs version 3")
        if self.period_start % (self.period_hours * HOUR_SECONDS):
            raise ValueError("period_start is not a multiple of the period")
        if (vectors is None) == (self.reason is None):
            raise ValueError("a record has either vectors or a reason")
        if (self.gaps is not None) != (self.level == "ordered" and vectors is not None):
            raise ValueError("gaps belong with ordered vectors, and only there")
        if (self.noise is None) == (self.speech_seconds is None):
            raise ValueError("a record has either noise or speech_seconds")
        if (self.noise is not None) != (vectors is not None and vectors.encoding == "int32"):
            raise ValueError("noise belongs with int32 vectors, and only there")
        if self.noise and (self.level != "pooled" or self.task is not None):
            raise ValueError("a record with noise is pooled and names no task")
        if vectors and self.level == "pooled" and (vectors.rows != 1 or vectors.encoding.startswith("uint")):
            raise ValueError("a pooled record has one row of float32 or int32")
        self.skipped_windows()
        return self

    def skipped_windows(self) -> NDArray[np.uint8] | None:
        """Return how many windows without speech came before each row, if the record is ordered."""
        if self.gaps is None or self.vectors is None:
            return None
        return np.frombuffer(_decode(self.gaps, self.vectors.rows, "gaps"), np.uint8)

    def to_json(self) -> str:
        return self.model_dump_json(exclude_none=True)


def parse_record(source: object) -> Record:
    """Read JSON text or bytes, or what a JSON parser made of them. Raises only `RecordError`."""
    return validate_fields(Record, read_fields(source))


def read_fields(source: object) -> object:
    if isinstance(source, str | bytes):
        if len(source) > MAX_RECORD_BYTES:
            raise RecordError(f"the record is larger than {MAX_RECORD_BYTES} bytes")
        try:
            source = json.loads(source)
        except (ValueError, RecursionError) as error:
            raise RecordError("the record is not JSON") from error
    version = source.get("format_version") if isinstance(source, dict) else None
    if isinstance(version, int) and version > NEWEST_VERSION:
        raise RecordError(f"the record's format version is newer than {NEWEST_VERSION}; upgrade privsdk")
    return source


def validate_fields(kind: type[_Format], source: object) -> _Format:
    unknown_field = RecordError("the record has a field that its format version lacks")
    # Pydantic would build an error for every one of them, which takes a kilobyte of memory each.
    parts = [source, *source.values()] if isinstance(source, dict) else []
    if any(isinstance(part, dict) and len(part) > len(kind.model_fields) for part in parts):
        raise unknown_field
    try:
        return kind.model_validate(source)
    except ValidationError as error:
        if error.errors()[0]["type"] == "extra_forbidden":
            raise unknown_field from error
        raise RecordError(f"the record's {describe_invalid(error)}") from error
