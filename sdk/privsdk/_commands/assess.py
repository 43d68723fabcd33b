"""`privsdk assess`."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from privsdk._audio.inputs import is_folder, walk
from privsdk._core.errors import PrivsdkError
from privsdk._core.model import former_default, load_model
from privsdk._core.terminal import count, printable, say, with_progress
from privsdk._vectors import assessment
from privsdk._vectors.assessment import NOTICE, TOO_LITTLE, Assessment
from privsdk._vectors.background import TOO_NOISY
from privsdk._vectors.formats import format_of, is_replaceable, read_features

_Results = dict[Path, Assessment | PrivsdkError]


def assess(
    inputs: Annotated[
        list[Path],
        typer.Argument(help="Files that `privsdk extract` wrote, or their folders.", readable=False),
    ],
    model: Annotated[str, typer.Option(help="The model that wrote them: a name, id or folder.")] = "default",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object for each file.")] = False,
) -> None:
    """Score each recording's vectors. The score is not a diagnosis."""
    named = cache(lambda: load_model(model))
    former = cache(lambda made_by: former_default(model, made_by))

    def score(file: Path) -> Assessment:
        features = read_features(file)
        return assessment.assess(features, former(features.meta.model_id) or named(), str(file))

    if len(inputs) == 1 and not is_folder(inputs[0]):
        _print_one(inputs[0], score(inputs[0]), as_json)
        return
    named()
    results = _score_all(list(dict.fromkeys(_feature_files(inputs))), score)
    (_print_json if as_json else _print_table)(results)
    if any(isinstance(result, PrivsdkError) for result in results.values()):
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


def _feature_files(inputs: list[Path]) -> Iterator[Path]:
    for given in inputs:
        found = list(filter(_may_hold_features, walk(given))) if is_folder(given) else [given]
        if not found:
            raise PrivsdkError(f"{given}: holds no feature files; give the output of `privsdk extract`")
        yield from found


def _may_hold_features(path: Path) -> bool:
    """A folder may hold other tables, such as a manifest. What cannot be read is kept, to be reported."""
    try:
        return is_folder(path) or bool(format_of(path) and is_replaceable(path))
    except PrivsdkError:
        return True


def _score_all(files: list[Path], score: Callable[[Path], Assessment]) -> _Results:
    results: _Results = {}
    for file in with_progress(files, len(files), "Assessing"):
        try:
            results[file] = score(file)
        except PrivsdkError as error:
            results[file] = error
            say(f"error: {error}", err=True)
    return results


def _print_json(results: _Results) -> None:
    for file, result in results.items():
        fields = asdict(result) if isinstance(result, Assessment) else {"error": str(result)}
        say(json.dumps({"file": str(file), **fields}))


def _print_table(results: _Results) -> None:
    done = [result for result in results.values() if isinstance(result, Assessment)]
    header = ("file", "score", "flagged", "windows", "model", "note", "estimate")
    rows = [header, *map(_row, results, results.values())]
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


def _row(file: Path, result: Assessment | PrivsdkError) -> tuple[str, ...]:
    if isinstance(result, PrivsdkError):
        return str(file), "-", "-", "-", "-", "failed: " + str(result).removeprefix(f"{file}: "), "-"
    score = "-" if result.score is None else f"{result.score:.2f}"
    flagged = {None: "-", True: "yes", False: "no"}[result.flagged]
    # The warning of noise gives its reason and the way out.
    note = "; ".join(filter(None, [None if result.reason == TOO_NOISY else result.reason, *result.warnings]))
    return str(file), score, flagged, str(result.windows), result.model_id, note, _estimate(result)
