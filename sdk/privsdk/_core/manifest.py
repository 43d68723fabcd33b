"""The manifest: one CSV row for each recording, with whatever is known about it."""

from collections.abc import Collection
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from privsdk._core.errors import PrivsdkError
from privsdk._core.names import Spellings, clean_name
from privsdk._core.tables import Row, is_missing, read_table
from privsdk._core.windows import SAMPLE_RATE

_SEXES = {"female": "f", "male": "m"}
_MAY_BE_UNKNOWN = {"sex", "age", "session", "matched", "start", "end", "track", "channel"}


def _with_decimal_point(value: object) -> object:
    return value.replace(",", ".") if isinstance(value, str) else value


def _sex_letter(value: object) -> object:
    return _SEXES.get(value.lower(), value.lower()) if isinstance(value, str) else value


def _whole_number(value: object) -> object:
    """Undo a data frame's habit of saving 1 as 1.0 in a column with gaps."""
    return value.removesuffix(".0").removesuffix(",0") if isinstance(value, str) else value


_Number = Annotated[float, Field(ge=0), BeforeValidator(_with_decimal_point)]
_Choice = Annotated[int, Field(ge=1), BeforeValidator(_whole_number)]


class Recording(BaseModel):
    """A manifest's row. `start` and `end` are seconds into the file. Tracks and channels count from 1."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    path: Path
    speaker: str | None = None
    label: Annotated[str, BeforeValidator(lambda label: clean_name(label).lower())] | None = None
    text: str | None = None
    sex: Annotated[Literal["f", "m"] | None, BeforeValidator(_sex_letter)] = None
    age: _Number | None = None
    session: Annotated[str | None, BeforeValidator(_whole_number)] = None
    matched: Annotated[bool | None, BeforeValidator(_whole_number)] = None
    start: _Number | None = None
    end: _Number | None = None
    track: _Choice | None = None
    channel: _Choice | None = None

    @model_validator(mode="after")
    def _ends_after_it_starts(self) -> Self:
        if self.end is not None and self.end <= (self.start or 0):
            raise ValueError("end must be after start")
        return self

    @property
    def group(self) -> str:
        """What a split keeps together: the speaker, or for a sound without one, its class."""
        return self.speaker or self.label or clean_name(self.path.name)

    @property
    def source(self) -> tuple[Path, int | None, int | None]:
        return self.path, self.track, self.channel

    @property
    def span(self) -> slice:
        """The recording's samples within its file, at 16 kHz."""
        stop = None if self.end is None else round(self.end * SAMPLE_RATE)
        return slice(round((self.start or 0) * SAMPLE_RATE), stop)

    def read(self) -> np.ndarray:
        """Return mono float32 samples at 16 kHz, exactly as the runtime hears them."""
        state = self.path.stat() if self.path.exists() else None
        return _decode(self.source, state and (state.st_ctime_ns, state.st_size))[self.span].copy()


@lru_cache(maxsize=1)
def _decode(source: tuple[Path, int | None, int | None], _changed_at: object) -> np.ndarray:
    """Rows that are turns of one long file come together, and it is decoded once."""
    from privsdk._core.audio import read_audio

    return read_audio(*source)


def read_manifest(
    path: Path, required: Collection[str] = ("speaker",), spellings: Spellings | None = None
) -> list[Recording]:
    """Return the rows, having checked that each has the `required` cells and that its audio exists.

    Manifests that are used together share `spellings`, so that one person cannot have two.
    """
    columns, spellings = ["path", *required], spellings or Spellings()
    recordings = []
    for line, row in read_table(path, columns):
        where = f"{path}, line {line}"
        if speaker := spellings.clean(row.pop("speaker", ""), where):
            row["speaker"] = speaker
        recordings.append(parse_recording(row, path, line, columns))
        if not (audio := recordings[-1].path).is_file():
            raise PrivsdkError(
                f"{where}: there is no file {str(audio)!r}; paths are relative to the manifest"
            )
    if not recordings:
        raise PrivsdkError(f"{path}: there are no rows below the header; add one for each recording")
    return recordings


def parse_recording(row: Row, manifest: Path, line: int, required: Collection[str] = ("path",)) -> Recording:
    where = f"{manifest}, line {line}"
    known = {name: cell for name, cell in row.items() if not (name in _MAY_BE_UNKNOWN and is_missing(cell))}
    if empty := [name for name in required if name not in known]:
        raise PrivsdkError(f"{where}: {empty[0]} is empty; fill it in or remove the row")
    try:
        return Recording.model_validate(known | {"path": manifest.parent / known["path"].replace("\\", "/")})
    except ValidationError as error:
        problem = error.errors()[0]
        cell = "".join(f"{name} is {row[str(name)]!r}: " for name in problem["loc"][:1])
        raise PrivsdkError(f"{where}: {cell}{problem['msg'].lower()}") from None
