"""Any kind of model folder as its card, its checked graphs, and inputs that exercise each of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from privsdk._core.card import CARD_FILE, EXTRACTOR_FILE, HEAD_FILE
from privsdk._core.errors import PrivsdkError
from privsdk._core.graph import Graph
from privsdk._core.graph_files import MOBILE_VARIABLE, GraphFile, read_graph
from privsdk._core.measures import MEASURES_CARD_FILE, Measures, Pool, TaskKind, Tensors
from privsdk._core.model import load_model
from privsdk._core.windows import HOP_SAMPLES, SAMPLE_RATE, WINDOW_SAMPLES, Samples, cut_windows
from privsdk._voice.embedding import SPEAKER_CARD_FILE, SPEAKER_GRAPH_FILE, read_speaker_model


@dataclass(frozen=True)
class Original:
    id: str
    card: Path
    graphs: dict[str, GraphFile]
    """By name, without a suffix."""
    questions: dict[str, Tensors]
    """The inputs of each graph's known answer."""


def read_original(folder: Path) -> Original:
    if (card := folder / MEASURES_CARD_FILE).exists():
        measures = _Recording(folder)
        model_id, names, ask = measures.card.id, [*measures.card.graphs], measures.exercise
    elif (card := folder / SPEAKER_CARD_FILE).exists():
        model_id, names = read_speaker_model(folder).card.id, [SPEAKER_GRAPH_FILE]
        ask = lambda: {"voice": {"samples": _voice(WINDOW_SAMPLES)[None]}}  # noqa: E731
    else:
        (model := load_model(folder)).check()
        card, model_id, names = folder / CARD_FILE, model.card.id, [EXTRACTOR_FILE, HEAD_FILE]
        ask = partial(_ask_extractor, folder)
    if not all(_is_plain(name) for name in [model_id, *names]):
        raise PrivsdkError(f"{card}: its id or a graph's name cannot name a file; export the model again")
    graphs = {name.removesuffix(".onnx"): read_graph(folder, name) for name in names}
    if converted := next((file for file in graphs.values() if file.is_converted), None):
        raise PrivsdkError(
            f"{converted.path.parent}: is converted already; give the original, without {MOBILE_VARIABLE}"
        )
    questions = ask()
    if unused := graphs.keys() - questions.keys():
        raise PrivsdkError(f"{card}: no task runs the graph {min(unused)}; upgrade privsdk")
    return Original(model_id, card, graphs, questions)


def _is_plain(name: str) -> bool:
    return name == Path(name).name and not name.startswith(".") and name.isprintable()


def _voice(samples: int) -> Samples:
    """A vowel that wavers a little, over faint noise. Four decimals keep the known answers short."""
    seconds = np.arange(samples) / SAMPLE_RATE
    cycles = 140 * seconds + 0.1 * np.sin(2 * np.pi * 5 * seconds)
    harmonics = np.arange(1, 25)[:, None]
    formants = sum(1 / (1 + ((140 * harmonics - hertz) / 150) ** 2) for hertz in (700, 1200, 2600))
    wave = ((0.2 + formants) / harmonics * np.sin(2 * np.pi * harmonics * cycles)).sum(axis=0)
    noise = np.random.default_rng(0).normal(0, 0.002, samples)
    return np.round(0.2 * wave + noise, 4).astype(np.float32)


def _ask_extractor(folder: Path) -> dict[str, Tensors]:
    """Take the window that is furthest from another level of the code, so that every processor agrees."""
    file, windows = read_graph(folder, EXTRACTOR_FILE), cut_windows(_voice(32 * HOP_SAMPLES))
    graph = Graph(file.content, str(file.path))
    best = graph.run(["margin"], samples=windows)[0].argmax() if "margin" in graph.outputs else 0
    samples = np.array(windows[best : best + 1])
    return {
        "extractor": {"samples": samples},
        "head": {"vectors": graph.run(["vectors"], samples=samples)[0]},
    }


class _Recording(Measures):
    """Notes what each graph was last given."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._given: dict[str, Tensors] = {}

    def outputs(self, graph: str, pool: Mapping[str, ArrayLike | Sequence[object]]) -> Tensors:
        self._given[graph] = {name: np.asarray(value, np.float32) for name, value in pool.items()}
        return super().outputs(graph, pool)

    def exercise(self) -> dict[str, Tensors]:
        samples = np.round(np.concatenate([_voice(SAMPLE_RATE // 4) / 256, _voice(2 * SAMPLE_RATE)]), 4)

        def summarise(task: TaskKind) -> Tensors:
            (pool := Pool(self, task.kind)).add_block(samples)
            return pool.summarise(0)

        # Every task's graphs run, and then those of the task that leaves the most values to compare.
        task = max(self.card.tasks, key=lambda task: np.isfinite(summarise(task)["values"]).sum())
        summary = summarise(task)
        row = np.concatenate([summary[name] for name in ("values", "conditions", "seconds")])
        rows = row * (1 + 0.02 * np.random.default_rng(0).standard_normal((8, len(row))))
        self.run("compare", baseline=rows[:-1], session=rows[-1], **task.inputs)
        columns = np.random.default_rng(1).standard_normal((8, 3))
        surprise = self.run("scale", rows=columns, variances=np.ones_like(columns))[-1]
        self.run("distance", surprise=surprise, correlation=0.7 * np.eye(3) + 0.3)
        return self._given
