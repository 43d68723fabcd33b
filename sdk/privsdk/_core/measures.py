"""The folder of the named measures: its card, `measures.json`, and its graphs."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from privsdk._core.errors import PrivsdkError, describe_invalid, refuse_newer
from privsdk._core.files import reading
from privsdk._core.graph import Graph
from privsdk._core.graph_files import BUNDLED, read_conversion, read_graph

MEASURES_CARD_FILE = "measures.json"
NEWEST_MEASURES = "measures-2"
DEFAULT_KIND = "speech"
"""The kind of task that unprompted talk is measured as."""

_CARD_VERSION = 2
_WAY_OUT = "install privsdk again"

Tensors = dict[str, NDArray[np.float32]]


class Measure(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    title: str
    unit: str
    sensitive: bool
    """Whether another room or microphone can move it."""
    log_offset: float | None
    """If set, a change is taken in the logarithm of the value plus this."""
    meaning: str
    worse: Literal["higher", "lower"] | None
    higher: str
    lower: str
    """What a clinician would call a move each way, such as "faster" and "slower"."""

    @property
    def endpoint_unit(self) -> str:
        """Of its change in real units. A ratio means nothing for some, such as decibels."""
        return "difference" if self.log_offset is None else "percent"

    @property
    def endpoint(self) -> str:
        return f"{self.name}_{self.endpoint_unit}"


def in_real_units(values: NDArray, usual: NDArray, unit: str) -> NDArray:
    """Return the change from `usual` as a `difference`, or in `percent`. NaN is an absent value."""
    return values - usual if unit == "difference" else 100 * (values / np.where(usual > 0, usual, np.nan) - 1)


class TaskKind(BaseModel):
    model_config = ConfigDict(frozen=True)

    kind: str
    title: str
    prompt: str
    seconds: int
    """The default time limit."""
    graphs: list[str]
    """Run on each block, in this order."""
    inputs: dict[str, list[float]]
    """What tells the graphs the kind."""
    measures: list[str]
    is_talk: bool
    """Whether the voice check knows this kind, and may learn from it."""
    words: list[str]
    """Regular expressions. A task is of this kind if a word of its name begins with one."""
    correlation: list[list[float]] = Field(repr=False)
    """Of one person's changes in all the card's measures, from session to session."""


class MeasuresCard(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: Literal[2] = 2
    id: str
    hash: str
    """Of `graphs`."""
    graphs: dict[str, str]
    """The SHA-256 of each file."""
    block_samples: int = Field(gt=0)
    min_samples: int
    statistics: int
    """How many numbers the graphs keep of a session."""
    rank: int
    """Of the change vector."""
    channels: Literal["mean", "louder"]
    tasks: list[TaskKind]
    measures: list[Measure]
    conditions: list[str]
    causes: list[str]
    """Why a measure or a session is absent, by the number that `summary.onnx` gives."""
    contours: list[str]
    privacy: str
    licence: str
    credits: list[str]

    @model_validator(mode="after")
    def _tasks_fit(self) -> Self:
        count = len(self.measures)
        for task in self.tasks:
            if not {*task.measures} <= {*self.names} or list(map(len, task.correlation)) != [count] * count:
                raise ValueError(f"the task {task.kind} does not fit the measures")
        return self

    @property
    def names(self) -> list[str]:
        return [measure.name for measure in self.measures]

    @property
    def kinds(self) -> list[str]:
        return [task.kind for task in self.tasks]

    def measure(self, name: str) -> Measure:
        if name not in self.names:
            raise PrivsdkError(
                f"{self.id} has no measure {name[:80]!r}; give one of: {', '.join(self.names)}"
            )
        return self.measures[self.names.index(name)]

    def task(self, kind: str) -> TaskKind:
        for task in self.tasks:
            if task.kind == kind:
                return task
        raise PrivsdkError(f"task={kind!r} is not known to {self.id}; give one of: {', '.join(self.kinds)}")


class Measures:
    """A card, and its graphs. Each is checked against its hash when it is first run."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._graphs: dict[str, Graph] = {}
        self.card = _read_card(folder / MEASURES_CARD_FILE)

    @cached_property
    def id(self) -> str:
        """The card's. Other graphs than the bundled ones of that id get their hash as well."""
        card = self.card
        is_bundled = card.id in bundled_measures() and _load_bundled(card.id).card.hash == card.hash
        return card.id if is_bundled else f"{card.id}@{card.hash[:12]}"

    @cached_property
    def takes_many(self) -> bool:
        """Whether `compare` and `distance` take several sessions, one after another, as newer ones do."""
        shapes = {each.name: each.shape for each in self._graph("compare")._session.get_inputs()}
        return not isinstance(shapes["session"][0], int)

    def run(self, graph: str, **pool: ArrayLike | Sequence[object]) -> list[NDArray[np.float32]]:
        """Return all outputs of `graph`, in its order."""
        return list(self.outputs(graph, pool).values())

    def outputs(self, graph: str, pool: Mapping[str, ArrayLike | Sequence[object]]) -> Tensors:
        """Give `graph` the inputs that it declares, and return its outputs by name. None becomes NaN."""
        loaded = self._graph(graph)
        inputs = {name: np.asarray(pool[name], np.float32) for name in loaded.inputs if name in pool}
        return dict(zip(loaded.outputs, loaded.run(loaded.outputs, **inputs), strict=True))

    def _graph(self, graph: str) -> Graph:
        if graph not in self._graphs:
            file = read_graph(self.folder, name := f"{graph}.onnx")
            if file.sha256 != self.card.graphs.get(name):
                raise PrivsdkError(f"{file.path}: does not match the hash in its card; {_WAY_OUT}")
            self._graphs[graph] = Graph(file.content, str(file.path))
        return self._graphs[graph]


class Pool:
    """The named tensors of one recording, which its task's graphs read and add to."""

    def __init__(self, measures: Measures, kind: str, *, prompted: bool = True) -> None:
        self._measures, self._task = measures, measures.card.task(kind)
        # Now, so that loading holds up no live audio, and a damaged graph shows before anyone speaks.
        for graph in self._task.graphs:
            measures._graph(graph)
        given = {"statistics": np.zeros(measures.card.statistics), "prompted": [prompted]} | self._task.inputs
        self.tensors: Tensors = {name: np.asarray(value, np.float32) for name, value in given.items()}

    def add_block(self, samples: NDArray[np.float32]) -> None:
        self.tensors["samples"] = samples
        for graph in self._task.graphs:
            self.tensors |= self._measures.outputs(graph, self.tensors)
            if "updated" in self.tensors:
                self.tensors["statistics"] = self.tensors.pop("updated")
        del self.tensors["samples"]

    def summarise(self, clipped_share: float) -> Tensors:
        """Return `values`, `causes`, `conditions`, `seconds` and `cause`."""
        return self._measures.outputs("summary", {**self.tensors, "clipped": [clipped_share]})


def graphs_hash(graphs: Mapping[str, str]) -> str:
    return hashlib.sha256("".join(graphs[name] for name in sorted(graphs)).encode()).hexdigest()


@cache
def bundled_measures() -> list[str]:
    """Return their ids, the oldest first."""
    ids = [card.parent.name for card in BUNDLED.glob(f"*/{MEASURES_CARD_FILE}")]
    return sorted(ids, key=lambda name: (len(name), name))


_opened: dict[str, Measures] = {}


def load_measures(measures_id: str | None = None) -> Measures:
    """Return the newest, or those of a `Measures.id`. An id from a file never opens a folder."""
    measures_id = NEWEST_MEASURES if measures_id is None else measures_id
    if measures_id in bundled_measures() and measures_id not in _opened:
        return _load_bundled(measures_id)
    if measures_id not in _opened:
        way_out = "first measure with their folder" if "@" in measures_id else "upgrade privsdk"
        raise PrivsdkError(f"the measures {measures_id[:80]!r} are not in this release; {way_out}")
    return _opened[measures_id]


def is_talk(kind: str | None) -> bool:
    return any(task.kind == kind and task.is_talk for task in load_measures().card.tasks)


def open_measures(given: str | os.PathLike[str] | None) -> Measures:
    """Return the newest, or those of an id or a folder that the user gave."""
    if given is None or (isinstance(given, str) and given in (*bundled_measures(), *_opened)):
        return load_measures(given)
    if not isinstance(given, str | os.PathLike) or not os.access(Path(given, MEASURES_CARD_FILE), os.F_OK):
        raise PrivsdkError(
            f"measures={str(given)[:200]!r} is not known; give one of: {', '.join(bundled_measures())}, "
            f"or a folder with a {MEASURES_CARD_FILE}"
        )
    measures = Measures(Path(given).absolute())
    # A converted copy of bundled measures takes their place, since a minimal runtime can load no other.
    if measures.id in bundled_measures() and not read_conversion(measures.folder):
        return _load_bundled(measures.id)
    known = _opened.get(measures.id)
    if not known or (known.folder, known.card) != (measures.folder, measures.card):
        _opened[measures.id] = measures
    return _opened[measures.id]


@cache
def _load_bundled(measures_id: str) -> Measures:
    return Measures(BUNDLED / measures_id)


def _read_card(path: Path) -> MeasuresCard:
    try:
        fields = _read_fields(path)
        refuse_newer(fields, _CARD_VERSION, path)
        return MeasuresCard.model_validate(
            _from_version_1(fields) if fields["format_version"] == 1 else fields
        )
    except (ValueError, LookupError, TypeError) as error:
        cause = describe_invalid(error) if isinstance(error, ValidationError) else "is not a card of measures"
        raise PrivsdkError(f"{path}: {cause}; {_WAY_OUT}") from error


def _read_fields(path: Path) -> Any:
    with reading(path) as file:
        return json.load(file)


def _from_version_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 1 has no table of kinds, and no texts: those come from the newest card."""
    newest = _read_fields(BUNDLED / NEWEST_MEASURES / MEASURES_CARD_FILE)
    texts = {measure["name"]: measure for measure in newest["measures"]}
    kinds = {task["kind"]: task for task in newest["tasks"]}
    tasks = [
        kinds[kind]
        | {
            "graphs": ["frames", "cycles"] if kind == "vowel" else ["frames"],
            "inputs": {"vowel": [int(kind == "vowel")]},
            "measures": [measure["name"] for measure in fields["measures"] if kind in measure["tasks"]],
            "correlation": fields["vowel_correlation" if kind == "vowel" else "talk_correlation"],
        }
        for kind in ("reading", "speech", "vowel")
    ]
    measures = [texts[measure["name"]] | measure for measure in fields["measures"]]
    return fields | {
        "format_version": 2,
        "channels": "mean",
        "tasks": tasks,
        "measures": measures,
        "contours": [],
    }
