"""`privsdk info`."""

import json
import os
import shutil
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from privsdk._core.card import AuditFigure, Card, Training
from privsdk._core.errors import PrivsdkError
from privsdk._core.graph_files import BUNDLED, read_conversion
from privsdk._core.measures import MEASURES_CARD_FILE, NEWEST_MEASURES, Measures, MeasuresCard
from privsdk._core.model import find_model, load_model
from privsdk._core.terminal import say
from privsdk._vectors.assessment import NOTICE
from privsdk._voice.embedding import NEWEST_SPEAKER_MODEL, SPEAKER_CARD_FILE, SpeakerCard, read_speaker_model

MODELS = "default, paper, measures, voice, a bundled id, or a folder."

_LABEL_WIDTH = 12
_LISTS = ("Tasks", "Measures")
_Sections = Iterator[tuple[str, list[str]]]


def find_folder(name: str) -> Path:
    """Find an extractor, measures or a speaker model. A bundled name goes before a folder."""
    cards = [*BUNDLED.glob(f"*/{MEASURES_CARD_FILE}"), *BUNDLED.glob(f"*/{SPEAKER_CARD_FILE}")]
    others = {card.parent.name: card.parent for card in sorted(cards)}
    others |= {"measures": BUNDLED / NEWEST_MEASURES, "voice": BUNDLED / NEWEST_SPEAKER_MODEL}
    try:
        return others.get(name) or find_model(name)
    except PrivsdkError as error:
        raise PrivsdkError(str(error).replace("one of: ", f"one of: {', '.join(others)}, ", 1)) from error


def info(
    model: Annotated[str, typer.Argument(help=MODELS)] = "default",
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole card as JSON.")] = False,
) -> None:
    """Show how a model or the measures were made, and what they give away."""
    card: Card | MeasuresCard | SpeakerCard
    if os.path.lexists((folder := find_folder(model)) / MEASURES_CARD_FILE):
        sections = _of_measures(card := Measures(folder).card)
    elif os.path.lexists(folder / SPEAKER_CARD_FILE):
        sections = _of_speaker_model(card := read_speaker_model(folder).card)
    else:
        sections = _of_extractor(card := load_model(folder).card)
    if as_json:
        say(json.dumps(card.model_dump(mode="json")))
        return
    shown = [("Model", [card.id]), ("Hash", [card.hash]), *sections]
    if conversion := read_conversion(folder):
        claim = "The hash is the original's, and does not prove the converted graphs."
        shown.insert(2, ("Converted", [f"To ORT format, by ONNX Runtime {conversion.onnxruntime}. {claim}"]))
    if model == "default":
        shown.append(("See also", ["`privsdk info measures` describes the named measures."]))
    width = max(shutil.get_terminal_size().columns, 80) - _LABEL_WIDTH
    for label, paragraphs in shown:
        wrap = textwrap.TextWrapper(
            width, subsequent_indent="  " * (label in _LISTS), break_on_hyphens=False
        ).wrap
        lines = (line for text in paragraphs for line in wrap(text))
        for index, line in enumerate(lines):
            say(f"{'' if index else label:<{_LABEL_WIDTH}}{line}")


def _of_measures(card: MeasuresCard) -> _Sections:
    yield "Tasks", [f"{task.kind}: {task.title}. {task.prompt}" for task in card.tasks]
    lines = []
    for measure in card.measures:
        kinds = ", ".join(task.kind for task in card.tasks if measure.name in task.measures)
        moved = " Another room or microphone can move it." * measure.sensitive
        lines.append(f"{measure.name} ({measure.unit}; {kinds}): {measure.meaning}{moved}")
    yield "Measures", lines
    yield "Conditions", [", ".join(card.conditions)]
    yield "Absent if", [", ".join(filter(None, card.causes))]
    yield "Privacy", [card.privacy]
    yield "Training", card.credits
    yield "Licence", [card.licence]


def _of_speaker_model(card: SpeakerCard) -> _Sections:
    yield "Method", [card.method]
    yield "Training", _describe_training(card.training) if card.training else []
    yield "Licence", [card.licence]


def _describe_training(training: Training) -> list[str]:
    credit_lines = [f"{corpus.name}: {corpus.credit}" for corpus in training.corpora]
    return [f"{training.speaker_count} speakers, seed {training.seed}", *credit_lines]


def _of_extractor(card: Card) -> _Sections:
    health, sealing = card.health, card.sealing
    yield "Method", [card.method]
    if sealing:
        yield (
            "Sealed",
            [f"To rank {sealing.rank}, with {sealing.levels} levels for each value", *sealing.directions],
        )
    else:
        yield "Sealed", ["No: this model is not private"]
    yield "Privacy", [card.privacy]
    yield "Windows", [f"{card.window_samples} samples every {card.hop_samples}, at {card.sample_rate} Hz"]
    flags = f"flagged from {health.threshold:.2f}"
    if not health.better_than_chance:
        flags = "not shown to be better than chance, so scored and never flagged"
    scoring = [f"{health.condition}: {flags}, given {health.min_windows} windows"]
    if scale := health.scale:
        scoring.append(f"It estimates the {scale.title}, and is usually off by {scale.usual_error:.2g}.")
    yield "Health", [*scoring, NOTICE]
    yield "Training", _describe_training(card.training)
    yield "Licence", [card.licence]
    yield "Audit", [_describe(figure) for figure in card.audit] or ["None recorded; run `privsdk audit`"]


def _describe(figure: AuditFigure) -> str:
    value = "not measured" if figure.value is None else f"{figure.value:.3g}"
    if figure.interval:
        value += " ({:.3g} to {:.3g})".format(*figure.interval)
    return f"{figure.description.rstrip('.')}: {value}{f'. {figure.note}' if figure.note else ''}"
