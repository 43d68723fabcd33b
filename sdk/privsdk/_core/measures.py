"""The folder of the named measures: its card, `measures.json`, and its graphs."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, ValidationError

from privsdk._core.errors import PrivsdkError, describe_invalid
from privsdk._core.files import reading
from privsdk._core.graph import Graph
from privsdk._core.model import BUNDLED

MEASURES_CARD_FILE = "measures.json"
NEWEST_MEASURES = "measures-1"
FALSE_LASTING_SHARE = 0.1
"""At most this share of people who do not change get a lasting change within 25 sessions."""

TaskKind = Literal["reading", "speech", "vowel"]

_WAY_OUT = "install privsdk again"


class Measure(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    title: str
    unit: str
    tasks: list[TaskKind]
    sensitive: bool
    """Whether another room or microphone can move it."""
    log_offset: float | None
    """If set, a change is taken in the logarithm of the value plus this."""


class MeasuresCard(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: Literal[1] = 1
    id: str
    hash: str
    """Of `graphs`."""
    graphs: dict[str, str]
    """The SHA-256 of each file."""
    block_samples: int
    min_samples: int
    statistics: int
    """How many numbers the graphs keep of a session."""
    rank: int
    """Of the change vector."""
    measures: list[Measure]
    conditions: list[str]
    causes: list[str]
    """Why a measure or a session is absent, by the number that `summary.onnx` gives."""
    talk_correlation: list[list[float]]
    vowel_correlation: list[list[float]]
    """Of one person's changes in the measures, from session to session."""
    privacy: str
    licence: str
    credits: list[str]

    @property
    def names(self) -> list[str]:
        return [measure.name for measure in self.measures]


class Measures:
    """A card, and its graphs. Each is checked against its hash when it is first run."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._graphs: dict[str, Graph] = {}
        path = folder / MEASURES_CARD_FILE
        try:
            with reading(path) as file:
                self.card = MeasuresCard.model_validate_json(file.read())
        except ValidationError as error:
            raise PrivsdkError(f"{path}: {describe_invalid(error)}; {_WAY_OUT}") from error

    def run(self, graph: str, **inputs: ArrayLike | Sequence[object]) -> list[NDArray[np.float32]]:
        """Return all outputs of `graph`, in its order. None among the inputs becomes NaN."""
        if graph not in self._graphs:
            self._graphs[graph] = self._load(f"{graph}.onnx")
        loaded = self._graphs[graph]
        return loaded.run(
            loaded.outputs, **{name: np.asarray(value, np.float32) for name, value in inputs.items()}
        )

    def _load(self, name: str) -> Graph:
        with reading(self._folder / name) as file:
            content = file.read()
        if hashlib.sha256(content).hexdigest() != self.card.graphs.get(name):
            raise PrivsdkError(f"{self._folder / name}: does not match the hash in its card; {_WAY_OUT}")
        return Graph(content, str(self._folder / name))


def graphs_hash(graphs: Mapping[str, str]) -> str:
    return hashlib.sha256("".join(graphs[name] for name in sorted(graphs)).encode()).hexdigest()


@cache
def load_measures(measures_id: str = NEWEST_MEASURES) -> Measures:
    if measures_id not in {card.parent.name for card in BUNDLED.glob(f"*/{MEASURES_CARD_FILE}")}:
        raise PrivsdkError(f"the measures {measures_id!r} are not in this release; upgrade privsdk")
    return Measures(BUNDLED / measures_id)
