"""From a DACS recipe to a comparison, or to a model folder."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import torch

from privsdk._core import AuditFigure, PrivsdkError
from privsdk_export.dacs import card as cards
from privsdk_export.dacs import graphs, report
from privsdk_export.dacs.dataset import Utterance, read_dataset
from privsdk_export.dacs.device import MIN_SECONDS
from privsdk_export.dacs.encoder import Encoder
from privsdk_export.dacs.evaluation import Evaluation
from privsdk_export.dacs.figures import make_row
from privsdk_export.dacs.recipe import UNPROTECTED, Protection, Recipe
from privsdk_export.dacs.results import FIGURES, CorpusPart, Results, Row
from privsdk_export.dacs.stages import Trainer
from privsdk_export.data.corpora import count_speakers
from privsdk_export.data.files import file_hash, write_file
from privsdk_export.data.outputs import check_folder
from privsdk_export.data.split import write_split
from privsdk_export.data.training_speakers import describe_training, write_training_speakers
from privsdk_export.jobs.progress import Report, show_progress

# It is deleted at the end, so no other program may have a folder of this name.
_OWN_CACHE = ".dacs-cache"
_GRAPHS = (cards.ENCODER_FILE, cards.INT8_ENCODER_FILE, cards.GATE_FILE, cards.DECODER_FILE)


def compare(recipe: Recipe, output: Path, cache: Path | None, part: str) -> Results:
    with _prepared(recipe, output, cache, part, exports=False) as (trainer, progress):
        results = _measure(trainer, recipe.protections, part, progress)
        report.write_outputs(results, output)
    return results


def train(recipe: Recipe, output: Path, cache: Path | None, part: str) -> cards.Card:
    if recipe.condition.planted:
        raise PrivsdkError(f"{recipe.id}: a planted condition is in no audio; use `privsdk dacs compare`")
    name, settings = recipe.deploy, recipe.protections[recipe.deploy]
    with _prepared(recipe, output, cache, part, exports=True) as (trainer, progress):
        results = _measure(trainer, {name: settings}, part, progress)
        report.write_outputs(results, output)
        protected = trainer.protect(name, settings)
        trainer.load_layers(protected.recogniser)
        speech = trainer.utterances[0].recording.read()
        progress("Exporting", 0, 1)
        hop_samples = graphs.write_graphs(trainer.encoder, protected.shield, speech, output)
        row = next(row for row in results.rows if (row.name, row.p or 0) == (name, settings.p))
        speakers = sorted({each.speaker for each in trainer.utterances if each.part == "train"})
        card = cards.Card(
            id=recipe.id,
            files={file: file_hash(output / file) for file in _GRAPHS},
            encoder=results.encoder,
            hop_samples=hop_samples,
            width=protected.shield.width,
            tokens=trainer.vocabulary.tokens,
            p=row.p,
            keeps_timing=settings.release != "text",
            method=f"{name}: {settings.model_dump_json(exclude={'sweep'})}",
            privacy=report.conclusion(results, row),
            licence=recipe.licence,
            training=describe_training(recipe.corpora, speakers, recipe.seed),
            audit=_card_figures(row),
        )
        write_training_speakers(speakers, card.hash, output)
        # Written last: a folder without a card is a run to resume.
        write_file(output / cards.CARD_FILE, card.model_dump_json(indent=1) + "\n")
    return card


@contextmanager
def _prepared(
    recipe: Recipe, output: Path, cache: Path | None, part: str, *, exports: bool
) -> Iterator[tuple[Trainer, Report]]:
    if any((output / name).exists() for name in (cards.CARD_FILE, "model.json")):
        raise PrivsdkError(f"{output}: already holds a model; choose another output")
    check_folder(output, "dacs")
    utterances, split = read_dataset(recipe, part)
    encoder = Encoder(recipe.encoder).to("cuda" if torch.cuda.is_available() else "cpu")
    if exports:
        graphs.require_exportable(encoder)
    write_split(split, output / "split.csv")
    with show_progress() as progress:
        yield Trainer(recipe, encoder, utterances, cache or output / _OWN_CACHE, progress), progress
    if cache is None:
        shutil.rmtree(output / _OWN_CACHE)


def _measure(trainer: Trainer, protections: Mapping[str, Protection], part: str, progress: Report) -> Results:
    recipe, evaluation = trainer.recipe, Evaluation(trainer, part)
    plain = trainer.protect(UNPROTECTED, Protection(method="none"))
    unprotected = evaluation.of_protection(plain, 0)
    rows = [make_row(UNPROTECTED, None, unprotected, unprotected, evaluation)]
    for name, settings in protections.items():
        protected, sweep = trainer.protect(name, settings), sorted({settings.p, *settings.sweep})
        for done, p in enumerate(sweep, 1):
            outcome = evaluation.of_protection(protected, p)
            row = make_row(name, p if settings.has_gate else None, outcome, unprotected, evaluation)
            rows.append(row.model_copy(update={"losses": protected.losses}))
            progress(f"Attacking {name}", done, len(sweep))
    for name, outcome in evaluation.of_controls(plain).items():
        rows.append(make_row(name, None, outcome, unprotected, evaluation))
    labels = list({each.speaker: each.positive for each in evaluation.scored}.values())
    model, condition = Path(recipe.encoder.model), recipe.condition
    return Results(
        id=recipe.id,
        part=part,
        condition=f"{'planted ' * bool(condition.planted)}{condition.positive} against {condition.negative}",
        encoder=model.name if model.is_dir() else recipe.encoder.model,
        caveats=_caveats(trainer, part, rows[0]),
        scale=list(_scale(recipe, trainer.utterances)),
        patients=labels.count(True),
        controls=labels.count(False),
        rows=rows,
    )


def _caveats(trainer: Trainer, part: str, unprotected: Row) -> list[str]:
    recipe, layers = trainer.recipe, trainer.recipe.encoder.fine_tuned_layers
    caveats = [recipe.caveat] if recipe.caveat else []
    if not (layers and recipe.recognition.steps):
        caveats.append("The encoder was not fine-tuned.")
    elif layers != "all":
        caveats.append(f"Only the top {layers} of the encoder's layers were fine-tuned.")
    if part != "test":
        caveats.append("These are validation speakers: use the figures to choose settings, not to report.")
    if unprotected.figures["auc"].low <= 0.5:
        caveats.append("The attackers fail even without protection, so their failing with it shows nothing.")
    if trainer.too_short:
        caveats.append(f"Recordings left out because they last under {MIN_SECONDS} s: {trainer.too_short}.")
    return caveats


def _scale(recipe: Recipe, utterances: Sequence[Utterance]) -> Iterator[CorpusPart]:
    for corpus, part in product(recipe.corpora, ("train", "validation", "test")):
        if own := [each for each in utterances if (each.corpus, each.part) == (corpus.name, part)]:
            speakers = count_speakers(own)
            yield CorpusPart(
                corpus=corpus.name, credit=corpus.credit, part=part, speakers=speakers, recordings=len(own)
            )


def _card_figures(row: Row) -> list[AuditFigure]:
    found = [(name, FIGURES[name].description, estimate) for name, estimate in row.figures.items()]
    found += [
        (f"wer_{name}", f"Word error rate in {name}", each.rate) for name, each in row.word_errors.items()
    ]
    return [
        AuditFigure(name=name, description=text, **estimate.model_dump()) for name, text, estimate in found
    ]
