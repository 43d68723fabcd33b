"""From a recipe to a folder of graphs with its card."""

import hashlib
import io
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from privsdk._core import MEASURES_CARD_FILE, SAMPLE_RATE, Graph, MeasuresCard, PrivsdkError, graphs_hash
from privsdk._tables import Recording, read_manifest
from privsdk_export.data.cache import open_cache
from privsdk_export.data.files import write_files
from privsdk_export.data.split import read_split
from privsdk_export.jobs.progress import Report
from privsdk_export.nets.measures.comparison import Compare, Comparison, Distance, Scale, Scaled
from privsdk_export.nets.measures.cycles import CycleStatistics
from privsdk_export.nets.measures.network import SpeechNetwork
from privsdk_export.nets.measures.statistics import STATISTICS, BlockStatistics
from privsdk_export.nets.measures.summary import CAUSES, CONDITIONS, MEASURES, Summarise, Summary
from privsdk_export.settings.measures import MeasuresRecipe, Role
from privsdk_export.training.measures import network as training
from privsdk_export.training.measures.usual import Person, fit_usual, read_days
from privsdk_export.training.onnx_export import stripped, trace

_BLOCK_SAMPLES = 10 * SAMPLE_RATE
_MIN_SAMPLES = SAMPLE_RATE // 2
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
        rows = [row for row in read_manifest(corpus.manifest, ()) if row.group not in left_out]
        corpora.append((corpus, [row for row in rows if split.get(row.group) in corpus.parts]))
    cache = open_cache(checkpoints or folder / "checkpoints", training.__name__)
    graphs = _measuring_graphs(training.trained_network(recipe, corpora, cache, report))
    loaded = {name: Graph(content, name) for name, content in graphs.items()}

    def people(role: Role) -> list[Person]:
        recordings = [row for corpus, rows in corpora if role in corpus.roles for row in rows]
        return _measure_people(recordings, loaded, role, report)

    days = read_days(recipe.calibration.days, recipe.calibration)
    usual = fit_usual(people("sittings"), people("visits"), people("vowels"), days, recipe.calibration)
    graphs |= _comparing_graphs(Compare(usual), recipe.calibration.table_limit)

    files = {f"{name}.onnx": content for name, content in graphs.items()}
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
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
        talk_correlation=usual.correlation[0].double().round(decimals=3).tolist(),
        vowel_correlation=usual.correlation[1].double().round(decimals=3).tolist(),
        privacy=_PRIVACY,
        licence=recipe.licence,
        credits=[*dict.fromkeys(corpus.credit for corpus in recipe.corpora), *recipe.credits],
    )
    write_files(folder, files | {MEASURES_CARD_FILE: card.model_dump_json(indent=1) + "\n"})
    return card


def _measuring_graphs(network: SpeechNetwork) -> dict[str, bytes]:
    samples, statistics, vowel = (
        torch.sin(torch.arange(SAMPLE_RATE) / 20),
        torch.zeros(STATISTICS),
        torch.zeros(1),
    )
    block = BlockStatistics(network)
    periods = block(samples, statistics, vowel)[1].detach()
    return {
        "frames": _export(block, ("updated", "periods"), samples=samples, statistics=statistics, vowel=vowel),
        "cycles": _export(
            CycleStatistics(), ("updated",), samples=samples, periods=periods, statistics=statistics
        ),
        "summary": _export(Summarise(), Summary._fields, statistics=statistics, vowel=vowel),
    }


def _comparing_graphs(compare: Compare, table_limit: float) -> dict[str, bytes]:
    rows = torch.ones(4, len(MEASURES) + len(CONDITIONS) + 1)
    return {
        "compare": _export(compare, Comparison._fields, baseline=rows, session=rows[0], vowel=torch.zeros(1)),
        "scale": _export(Scale(), Scaled._fields, rows=rows, variances=rows.clone()),
        "distance": _export(
            Distance(table_limit), ("distance",), surprise=torch.ones(3), correlation=torch.eye(3)
        ),
    }


def _export(module: nn.Module, outputs: Iterable[str], **inputs: Tensor) -> bytes:
    free = {
        "samples": ["samples"],
        "periods": ["frames"],
        "baseline": ["sessions"],
        "surprise": ["columns"],
        "correlation": ["columns", "columns"],
    } | {name: ["sessions", "columns"] for name in ("rows", "variances")}
    file = io.BytesIO()
    axes = {name: dict(enumerate(free[name])) for name in (*inputs, *outputs) if name in free}
    # Folding would store the matrices, and not their formulas.
    trace(module, inputs, list(outputs), axes, file, fold_constants=False)
    return stripped(file.getvalue())


def _measure_people(
    recordings: list[Recording], graphs: dict[str, Graph], role: Role, report: Report
) -> list[Person]:
    """Return the usable sessions of everyone who has two. A vowel's two halves stand for two."""
    people, vowel = defaultdict(list), np.array([role == "vowels"], np.float32)
    for done, recording in enumerate(recordings, 1):
        for samples in np.array_split(recording.read(), 2 if role == "vowels" else 1):
            inputs = {"samples": samples, "statistics": np.zeros(STATISTICS, np.float32)}
            inputs["statistics"], periods = graphs["frames"].run(
                ["updated", "periods"], vowel=vowel, **inputs
            )
            if role == "vowels":
                (inputs["statistics"],) = graphs["cycles"].run(["updated"], periods=periods, **inputs)
            *row, cause = graphs["summary"].run(
                ["values", "conditions", "seconds", "cause"], statistics=inputs["statistics"], vowel=vowel
            )
            if not cause[0]:
                people[recording.group].append(np.concatenate(row))
        report(f"measuring {role}", done, len(recordings))
    return [np.array(rows, float) for rows in people.values() if len(rows) > 1]
