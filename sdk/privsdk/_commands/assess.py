"""`privsdk assess`."""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from privsdk._commands.audio_options import Channel, Jobs, Track, VoiceFile
from privsdk._commands.tables import list_inputs, run_all, say_ignored, write_all
from privsdk._core.errors import PrivsdkError
from privsdk._core.terminal import count, printable, say
from privsdk._tables.listing import Entry
from privsdk._vectors.assessment import NOTICE, TOO_LITTLE, Assessment
from privsdk._vectors.background import TOO_NOISY
from privsdk._vectors.tables import Scoring
from privsdk._voice.enrolment import Voice

_Results = list[tuple[Entry, Assessment | PrivsdkError]]


def assess(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            help="Recordings, files that `privsdk extract` wrote, folders or manifests.", readable=False
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="TABLE.csv", help="Write a table in place of printing.", readable=False
        ),
    ] = None,
    model: Annotated[str, typer.Option(help="A bundled name or id, or a model folder.")] = "default",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object for each file.")] = False,
    jobs: Jobs = 1,
    track: Track = None,
    channel: Channel = None,
    voice_file: VoiceFile = None,
) -> None:
    """Score each recording. The score is not a diagnosis."""
    if output and as_json:
        raise typer.BadParameter("it prints, and -o writes a table; give one of them", param_hint="--json")
    scoring = Scoring(model, Voice.load(voice_file) if voice_file else None)
    listing = list_inputs(scoring, inputs, track, channel)
    if output:
        is_whole = write_all(scoring, listing, jobs, output, [*inputs, voice_file])
        say(NOTICE)
        raise typer.Exit(0 if is_whole else 1)
    results = list(zip(listing.entries, run_all(scoring, listing, jobs, warn=False), strict=True))
    if len(inputs) > 1 or listing.paths != inputs:
        (_print_json if as_json else _print_table)(results)
        say_ignored(listing, err=as_json)
    elif isinstance(result := results[0][1], Assessment):
        _print_one(inputs[0], result, as_json)
    if any(isinstance(result, PrivsdkError) for _, result in results):
        raise typer.Exit(1)


def _print_one(file: Path, result: Assessment, as_json: bool) -> None:
    if as_json:
        say(json.dumps(asdict(result)))
        return
    windows = count(result.windows, "window")
    if result.reason == TOO_LITTLE:
        say(f"{file}: {result.reason}: {windows}, and {result.model_id} needs {result.min_windows}")
    elif result.score is None:
        say(f"{file}: no score: {result.reason}")
    else:
        say(
            f"{file}: {result.condition} score {result.score:.2f}, "
            f"{result.reason or ('flagged' if result.flagged else 'not flagged')} "
            f"(threshold {result.threshold:.2f}, {windows}, model {result.model_id})"
        )
    if result.estimate is not None:
        say(f"Estimated {result.scale}: {_estimate(result)}, usually off by {result.usual_error:.2g}.")
    say(result.notice)
    for warning in result.warnings:
        say(f"warning: {file}: {warning}", err=True)


def _estimate(result: Assessment) -> str:
    """Show no digit that is far below the usual error."""
    if result.estimate is None:
        return "-"
    return f"{result.estimate:.0f}" if (result.usual_error or 0) >= 3 else f"{result.estimate:.3g}"


def _print_json(results: _Results) -> None:
    for entry, result in results:
        fields = asdict(result) if isinstance(result, Assessment) else {"error": str(result)}
        span = {
            name: time
            for name in ("start", "end")
            if (time := getattr(entry.recording, name, None)) is not None
        }
        say(json.dumps({"file": entry.cells.get("path"), **span, **fields}))


def _print_table(results: _Results) -> None:
    done = [result for _, result in results if isinstance(result, Assessment)]
    header = ("file", "score", "flagged", "windows", "model", "note", "estimate")
    rows = [header, *(_row(entry.name, result) for entry, result in results)]
    name_width, model_width = (max(len(printable(row[column])) for row in rows) for column in (0, 4))
    has_estimates = any(result.scale for result in done)
    for name, score, flagged, windows, model, note, estimate in rows:
        cells = f"{score:>5}  {flagged:<7}  {f'{estimate:>8}  ' * has_estimates}{windows:>7}"
        say(f"{printable(name):<{name_width}}  {cells}  {model:<{model_width}}  {note}".rstrip())
    reasons = Counter(result.reason for result in done if result.score is None)
    noisy = f"{reasons[TOO_NOISY]} {TOO_NOISY}, " if reasons[TOO_NOISY] else ""
    say(
        f"{count(len(results), 'file')}: {len(done) - reasons.total()} scored, "
        f"{reasons[TOO_LITTLE]} with {TOO_LITTLE}, {noisy}{len(results) - len(done)} failed"
    )
    models = {result.model_id: result for result in done}
    for model, result in models.items():
        say(f"{model} scores {result.condition}, and flags from {result.threshold:.2f}.")
        if result.scale:
            say(f"Its estimate is the {result.scale}, and is usually off by {result.usual_error:.2g}.")
    say(NOTICE)
    if len(models) > 1:
        say("warning: the scores of different models are not comparable", err=True)


def _row(file: str, result: Assessment | PrivsdkError) -> tuple[str, ...]:
    if isinstance(result, PrivsdkError):
        return file, "-", "-", "-", "-", "failed: " + str(result).removeprefix(f"{file}: "), "-"
    score = "-" if result.score is None else f"{result.score:.2f}"
    flagged = {None: "-", True: "yes", False: "no"}[result.flagged]
    # The warning of noise gives its reason and the way out.
    note = "; ".join(filter(None, [None if result.reason == TOO_NOISY else result.reason, *result.warnings]))
    return file, score, flagged, str(result.windows), result.model_id, note, _estimate(result)
