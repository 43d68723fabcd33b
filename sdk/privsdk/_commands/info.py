"""`privsdk info`."""

import json
import shutil
import textwrap
from collections.abc import Iterator
from typing import Annotated

import typer

from privsdk._core.card import AuditFigure, Card
from privsdk._core.model import load_model
from privsdk._core.terminal import say
from privsdk._vectors.assessment import NOTICE

_LABEL_WIDTH = 12


def info(
    model: Annotated[str, typer.Argument(help="A bundled name or id, or a model folder.")] = "default",
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole card as JSON.")] = False,
) -> None:
    """Show how a model was made and what it gives away."""
    card = load_model(model).card
    if as_json:
        say(json.dumps(card.model_dump(mode="json")))
        return
    width = max(shutil.get_terminal_size().columns, 80) - _LABEL_WIDTH
    for label, paragraphs in _sections(card):
        lines = (line for text in paragraphs for line in textwrap.wrap(text, width, break_on_hyphens=False))
        for index, line in enumerate(lines):
            say(f"{'' if index else label:<{_LABEL_WIDTH}}{line}")


def _sections(card: Card) -> Iterator[tuple[str, list[str]]]:
    health, sealing, training = card.health, card.sealing, card.training
    yield "Model", [card.id]
    yield "Hash", [card.hash]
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
    credit_lines = [f"{corpus.name}: {corpus.credit}" for corpus in training.corpora]
    yield "Training", [f"{training.speaker_count} speakers, seed {training.seed}", *credit_lines]
    yield "Licence", [card.licence]
    yield "Audit", [_describe(figure) for figure in card.audit] or ["None recorded; run `privsdk audit`"]


def _describe(figure: AuditFigure) -> str:
    value = "not measured" if figure.value is None else f"{figure.value:.3g}"
    if figure.interval:
        value += " ({:.3g} to {:.3g})".format(*figure.interval)
    return f"{figure.description.rstrip('.')}: {value}{f'. {figure.note}' if figure.note else ''}"
