"""From a recipe to a folder of graphs with its card."""

import hashlib
import io
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from privsdk._core import (
    MEASURES_CARD_FILE,
    SAMPLE_RATE,
    Graph,
    MeasuresCard,
    PrivsdkError,
    TaskKind,
    graphs_hash,
)
from privsdk._tables import Recording, read_manifest
from privsdk_export.data.cache import open_cache
from privsdk_export.data.files import write_files
from privsdk_export.data.split import read_split
from privsdk_export.jobs.progress import Report
from privsdk_export.nets.measures.comparison import Compare, Comparison, Distance, InOwnSpreads, Scaled
from privsdk_export.nets.measures.cycles import CycleStatistics
from privsdk_export.nets.measures.network import SpeechNetwork
from privsdk_export.nets.measures.statistics import CONTOURS, Block, BlockStatistics
from privsdk_export.nets.measures.summary import CAUSES, CONDITIONS, Summarise, Summary
from privsdk_export.nets.measures.sums import STATISTICS
from privsdk_export.nets.measures.tasks import KINDS, MEASURES, task_input
from privsdk_export.nets.measures.timing import OnsetStatistics
from privsdk_export.settings.measures import MeasuresRecipe, Role
from privsdk_export.training.measures import network as training
from privsdk_export.training.measures.hoarseness import fit_hoarseness
from privsdk_export.training.measures.usual import Person, fit_usual, read_days
from privsdk_export.training.onnx_export import round_to_half, stripped, trace, with_halves

_BLOCK_SAMPLES = 10 * SAMPLE_RATE
_MIN_SAMPLES = SAMPLE_RATE // 2
_TASK = torch.tensor(task_input("speech"))
_PRIVACY = (
    "The measures and a baseline identify a voice, and stay on the device. A change vector hides the usual "
    "voice, but whoever hears the person on the same days can match its ups and downs. It is not a diagnosis."
)


def build_measures(
    recipe: MeasuresRecipe, folder: Path, checkpoints: Path | None, report: Report
) -> MeasuresCard:
    if (folder / MEASURES_CARD_FILE).exists():
        raise PrivsdkError(f"{folder}: already holds measures; choose another folder")
    split = read_split(recipe.split)
    corpora = []
    for corpus in recipe.corpora:
        left_out = {row.group for row in read_manifest(corpus.without, ())} if corpus.without else set()
        rated = [recipe.rating] * ("ratings" in corpus.roles)
        rows = [row for row in read_manifest(corpus.manifest, (), rated=rated) if row.group not in left_out]
        rows = [
            row for row in rows if split.get(row.group) in corpus.parts and corpus.task in (None, row.task)
        ]
        corpora.append((corpus, rows))
    cache = open_cache(checkpoints or folder / "checkpoints", training.__name__)
    network = training.trained_network(recipe, corpora, cache, report)
    round_to_half(network)
    graphs = _block_graphs(network)
    loaded = {name: Graph(content, name) for name, content in graphs.items()}

    def rows_of(role: Role) -> list[Recording]:
        return [row for corpus, rows in corpora if role in corpus.roles for row in rows]

    weights = fit_hoarseness(rows_of("ratings"), split, partial(_statistics, loaded), folder, report)
    inputs = {"statistics": torch.zeros(STATISTICS), "task": _TASK, "clipped": torch.zeros(1)}
    graphs["summary"] = _export(Summarise(weights), Summary._fields, **inputs)
    loaded["summary"] = Graph(graphs["summary"], "summary")

    def people(role: Role) -> list[Person]:
        return _measure_people(rows_of(role), loaded, role, report)

    days = read_days(recipe.calibration.days, recipe.calibration)
    usual = fit_usual(people("sittings"), people("visits"), people("vowels"), days, recipe.calibration)
    graphs |= _comparing_graphs(Compare(usual), recipe.calibration.table_limit)

    files = {f"{name}.onnx": content for name, content in graphs.items()}
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    correlations = usual.correlation.double().round(decimals=3).tolist()
    card = MeasuresCard(
        id=recipe.id,
        hash=graphs_hash(hashes),
        graphs=hashes,
        block_samples=_BLOCK_SAMPLES,
        min_samples=_MIN_SAMPLES,
        statistics=STATISTICS,
        rank=len(MEASURES),
        measures=MEASURES,
        conditions=CONDITIONS,
        causes=CAUSES,
        channels="louder",
        tasks=[
            TaskKind(kind=name, inputs={"task": task_input(name)}, correlation=correlation, **kind)
            for (name, kind), correlation in zip(KINDS.items(), correlations, strict=True)
        ],
        contours=CONTOURS,
        privacy=_PRIVACY,
        licence=recipe.licence,
        credits=[*dict.fromkeys(corpus.credit for corpus in recipe.corpora), *recipe.credits],
    )
    write_files(folder, files | {MEASURES_CARD_FILE: card.model_dump_json() + "\n"})
    return card


def _block_graphs(network: SpeechNetwork) -> dict[str, bytes]:
    samples, statistics = torch.sin(torch.arange(SAMPLE_RATE) / 20), torch.zeros(STATISTICS)
    inputs = {"samples": samples, "statistics": statistics, "task": _TASK, "prompted": torch.ones(1)}
    frames = BlockStatistics(network)
    _, periods, contours, onset_logit = (part.detach() for part in frames(**inputs))
    cycles = {"samples": samples, "periods": periods, "contours": contours, "statistics": statistics}
    onsets = {"contours": contours, "onset_logit": onset_logit, "statistics": statistics}
    return {
        "frames": _export(frames, Block._fields, **inputs),
        "cycles": _export(CycleStatistics(), ("updated",), **cycles),
        "onsets": _export(OnsetStatistics(), ("updated",), **onsets),
    }


def _comparing_graphs(compare: Compare, table_limit: float) -> dict[str, bytes]:
    rows = torch.ones(4, len(MEASURES) + len(CONDITIONS) + 1)
    return {
        "compare": _export(compare, Comparison._fields, baseline=rows, session=rows[0], task=_TASK),
        "scale": _export(InOwnSpreads(), Scaled._fields, rows=rows, variances=rows.clone()),
        "distance": _export(
            Distance(table_limit), ("distance",), surprise=torch.ones(3), correlation=torch.eye(3)
        ),
    }


def _export(module: nn.Module, outputs: Iterable[str], **inputs: Tensor) -> bytes:
    free = {
        "samples": ["samples"],
        "periods": ["frames"],
        "onset_logit": ["frames"],
        "contours": ["contours", "frames"],
        "baseline": ["sessions"],
        "session": ["rows_in_turn"],
        "surprise": ["values"],
        "correlation": ["columns", "columns"],
    } | {name: ["sessions", "columns"] for name in ("rows", "variances")}
    file = io.BytesIO()
    axes = {name: dict(enumerate(free[name])) for name in (*inputs, *outputs) if name in free}
    # Folding would store the matrices, and not their formulas.
    trace(module, inputs, list(outputs), axes, file, fold_constants=False)
    return stripped(with_halves(file.getvalue()))


def _statistics(graphs: dict[str, Graph], samples: np.ndarray, kind: str) -> np.ndarray:
    """Measure a recording as one block."""
    task, statistics = np.array(task_input(kind), np.float32), np.zeros(STATISTICS, np.float32)
    statistics, periods, contours, _ = graphs["frames"].run(
        list(Block._fields),
        samples=samples,
        statistics=statistics,
        task=task,
        prompted=np.ones(1, np.float32),
    )
    if "cycles" in KINDS[kind]["graphs"]:
        (statistics,) = graphs["cycles"].run(
            ["updated"], samples=samples, periods=periods, contours=contours, statistics=statistics
        )
    return statistics


def _measure_people(
    recordings: list[Recording], graphs: dict[str, Graph], role: Role, report: Report
) -> list[Person]:
    """Return the usable sessions of everyone who has two. A vowel's two halves stand for two."""
    people, kind = defaultdict(list), "vowel" if role == "vowels" else "speech"
    for done, recording in enumerate(recordings, 1):
        for samples in np.array_split(recording.read(), 2 if role == "vowels" else 1):
            *row, cause = graphs["summary"].run(
                ["values", "conditions", "seconds", "cause"],
                statistics=_statistics(graphs, samples, kind),
                task=np.array(task_input(kind), np.float32),
                clipped=np.zeros(1, np.float32),
            )
            if not cause[0]:
                people[recording.group].append(np.concatenate(row))
        report(f"measuring {role}", done, len(recordings))
    if not (found := [np.array(rows, float) for rows in people.values() if len(rows) > 1]):
        raise PrivsdkError(f"nobody has two usable recordings in the role {role}; add some, or raise steps")
    return found
