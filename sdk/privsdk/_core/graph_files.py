"""Reading a folder's graphs: as ONNX, or in ORT format from a folder that `privsdk mobile` converted.

A converted folder keeps the original's card, id and hash. Conversion does not give the same bytes twice, so
that hash cannot prove an `.ort` file: `mobile.json` only states which original it came from. Such a folder
is as trustworthy as the app that holds it, and is never taken from a study's server.
"""

import hashlib
import os
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from privsdk._core.documents import read_json
from privsdk._core.errors import PrivsdkError, describe_invalid, refuse_newer
from privsdk._core.files import read_limited

BUNDLED = Path(__file__).parents[1] / "models"
CONVERSION_FILE = "mobile.json"
MOBILE_VARIABLE = "PRIVSDK_MOBILE"

_MAX_GRAPH_BYTES = 256 * 2**20
_WAY_OUT = "run `privsdk mobile` again"


class Converted(BaseModel):
    source_sha256: str = Field(pattern="^[0-9a-f]{64}$")
    sha256: str


class Conversion(BaseModel):
    """`mobile.json`."""

    format_version: Literal[1]
    id: str
    onnxruntime: str
    graphs: dict[str, Converted]
    """By the name of the original file."""


class GraphFile(NamedTuple):
    content: bytes
    sha256: str
    """Of the ONNX file, also where `content` was converted from it."""
    path: Path

    @property
    def is_converted(self) -> bool:
        return self.path.suffix == ".ort"


def read_graph(folder: Path, name: str) -> GraphFile:
    """Return the graph whose original is the file `name`. The caller checks `sha256` against its card."""
    if folder.parent == BUNDLED:
        folder = _stand_in(folder.name) or folder
    if (conversion := read_conversion(folder)) is None:
        content = read_limited(folder / name, _MAX_GRAPH_BYTES)
        return GraphFile(content, hashlib.sha256(content).hexdigest(), folder / name)
    content = read_limited(path := (folder / name).with_suffix(".ort"), _MAX_GRAPH_BYTES)
    if name not in conversion.graphs or hashlib.sha256(content).hexdigest() != conversion.graphs[name].sha256:
        raise PrivsdkError(f"{path}: does not match its hash in {CONVERSION_FILE}; {_WAY_OUT}")
    return GraphFile(content, conversion.graphs[name].source_sha256, path)


def read_conversion(folder: Path) -> Conversion | None:
    if not os.path.lexists(path := folder / CONVERSION_FILE):
        return None
    refuse_newer(fields := read_json(path, _WAY_OUT), 1, path)
    try:
        return Conversion.model_validate(fields)
    except ValidationError as error:
        raise PrivsdkError(f"{path}: {describe_invalid(error)}; {_WAY_OUT}") from error


def _stand_in(model_id: str) -> Path | None:
    """Return the converted folder, if any, that the environment names for a bundled model."""
    if not (named := os.environ.get(MOBILE_VARIABLE)):
        return None
    if not os.path.isdir(named):  # noqa: PTH112 - Path.is_dir raises on long names
        raise PrivsdkError(f"{named}: {MOBILE_VARIABLE} names no folder; give the output of `privsdk mobile`")
    for folder in (Path(named), Path(named, model_id)):
        if (conversion := read_conversion(folder)) and conversion.id == model_id:
            return folder
    return None
