"""The manifest: one CSV row for each recording, with whatever is known about it."""

import os
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from privsdk._core.errors import PrivsdkError
from privsdk._core.windows import SAMPLE_RATE
from privsdk._tables.cells import Column, read_numbers
from privsdk._tables.names import Spellings, clean_name
from privsdk._tables.reading import Row, Table, is_missing, read_table

END_SLACK_SECONDS = 0.25
"""People round a file's length up, and encoders pad."""

_SEXES = {"female": "f", "male": "m"}
_MAY_BE_UNKNOWN = {"sex", "age", "session", "matched", "start", "end", "track", "channel", "site"}


def _with_decimal_point(value: object) -> object:
    return clean_name(value).replace(",", ".") if isinstance(value, str) else value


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
    site: str | None = None
    task: Annotated[str, BeforeValidator(str.lower)] | None = None
    ratings: tuple[float | None, ...] = ()
    """Its numbers in the columns that `read_manifest` was asked for."""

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
        samples = _decode(self.source, state and (state.st_ctime_ns, state.st_size))
        seconds = len(samples) / SAMPLE_RATE
        if (self.start and self.start >= seconds) or (self.end or 0) > seconds + END_SLACK_SECONDS:
            raise PrivsdkError(
                f"{self.path}: ends at {seconds:.1f} s, before a row's start or end; give them in seconds"
            )
        return samples[self.span].copy()


@lru_cache(maxsize=1)
def _decode(source: tuple[Path, int | None, int | None], _changed_at: object) -> np.ndarray:
    """Rows that are turns of one long file come together, and it is decoded once."""
    from privsdk._audio.file import read_audio

    return read_audio(*source)


def read_manifest(
    path: Path,
    required: Collection[str] = ("speaker",),
    spellings: Spellings | None = None,
    rated: Sequence[str] = (),
) -> list[Recording]:
    """Return the rows, having checked that each has the `required` cells and that its audio exists.

    Manifests that are used together share `spellings`, so that one person cannot have two. The
    `rated` columns must exist, and give each row its `ratings`.
    """
    columns, spellings = ["path", *required], spellings or Spellings()
    recordings = []
    rated = [clean_name(name).lower() for name in rated]
    ratings = _read_ratings(path, columns, rated)
    for number, row in read_table(path, columns):
        where = f"{path}, row {number}"
        if speaker := spellings.clean(row.pop("speaker", ""), where):
            row["speaker"] = speaker
        recording = parse_recording(row, path, number, columns)
        recordings.append(recording.model_copy(update={"ratings": ratings[number]}) if rated else recording)
        if not os.path.isfile(audio := recordings[-1].path):  # noqa: PTH113 - Path.is_file raises on long names
            raise PrivsdkError(
                f"{where}: there is no file {str(audio)!r}; paths are relative to the manifest"
            )
    if not recordings:
        raise PrivsdkError(f"{path}: there are no rows below the header; add one for each recording")
    return recordings


def _read_ratings(path: Path, columns: list[str], rated: list[str]) -> dict[int, tuple[float | None, ...]]:
    """Return each row's numbers, by the row's own number."""
    if not rated:
        return {}
    table = Table(path, [*columns, *rated])
    rows = dict(table.rows())
    cells = ([(number, row.get(name, "")) for number, row in rows.items()] for name in rated)
    numbers = [read_numbers(Column(table, name, own)) for name, own in zip(rated, cells, strict=True)]
    return dict(zip(rows, zip(*numbers, strict=True), strict=True))


def parse_recording(
    row: Row, manifest: Path, number: int, required: Collection[str] = ("path",)
) -> Recording:
    where = f"{manifest}, row {number}"
    known = {name: cell for name, cell in row.items() if not (name in _MAY_BE_UNKNOWN and is_missing(cell))}
    for name in ("start", "end"):
        # Taken for a blank, it would have another part of the file measured.
        if row.get(name, "").startswith("#") and row[name].endswith("!"):
            raise PrivsdkError(f"{where}: {name} is {row[name]!r}: mend its formula, or empty the cell")
    if empty := [name for name in required if name not in known]:
        raise PrivsdkError(f"{where}: {empty[0]} is empty; fill it in or remove the row")
    path = manifest.parent / known["path"].replace("\\", "/")
    try:
        return Recording.model_validate(known | {"path": path, "ratings": ()})
    except ValidationError as error:
        problem = error.errors()[0]
        cell = "".join(f"{name} is {row[str(name)]!r}: " for name in problem["loc"][:1])
        raise PrivsdkError(f"{where}: {cell}{problem['msg'].lower()}") from None
