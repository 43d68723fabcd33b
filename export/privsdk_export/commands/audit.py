"""`privsdk audit`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.text import Text

from privsdk._core import PrivsdkError
from privsdk_export.commands.options import Part
from privsdk_export.data.outputs import check_folder

_EXIT_STATUS = {"miss": 3, "inconclusive": 4, "not measured": 4}


class _Baseline(StrEnum):
    egemaps = "eGeMAPS"
    compare = "ComParE"


class _Vad(StrEnum):
    auto = "auto"
    off = "off"


def audit(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the report.")],
    models: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME_OR_FOLDER]...", help="Models, or `measures`. The first sets the exit status."
        ),
    ] = None,
    plan_file: Annotated[
        Path | None, typer.Option("--plan", help="A TOML file that gives manifests their roles.")
    ] = None,
    manifest: Annotated[Path | None, typer.Option(help="In place of a plan: your own recordings.")] = None,
    healthy_label: Annotated[str, typer.Option(help="Of the controls in --manifest.")] = "healthy",
    vad: Annotated[_Vad, typer.Option(help="Speech detection in --manifest; off for vowels.")] = _Vad.auto,
    baseline: Annotated[
        list[_Baseline] | None,
        typer.Option(case_sensitive=False, help="Also audit these openSMILE features."),
    ] = None,
    features: Annotated[
        list[str] | None, typer.Option(metavar="NAME=FOLDER", help="Also audit features made elsewhere.")
    ] = None,
    threshold: Annotated[
        list[str] | None, typer.Option(metavar="FIGURE=VALUE", help="Add to the plan's thresholds.")
    ] = None,
    data_folder: Annotated[
        Path | None, typer.Option("--data", help="Where the plan's manifests are.")
    ] = None,
    folds: Annotated[Path | None, typer.Option(help="The first model's fold models.")] = None,
    part: Annotated[Part, typer.Option(help="Whom to score. Choose models on validation.")] = Part.test,
    quick: Annotated[
        bool, typer.Option("--quick", help="Less data and no networks: weaker attackers.")
    ] = False,
    skip: Annotated[
        list[str] | None,
        typer.Option(metavar="QUESTION", help="Leave a question not measured, to save time."),
    ] = None,
    cache: Annotated[
        Path | None, typer.Option(help="Where results are kept for reuse.", show_default="OUTPUT/cache")
    ] = None,
    write_card: Annotated[
        bool, typer.Option("--write-card", help="Put the figures in each model's card.")
    ] = False,
    original_audio: Annotated[
        bool, typer.Option("--original-audio", help="Embed the recordings beside their reconstructions.")
    ] = False,
) -> None:
    """Train fresh attackers on a model's vectors, and report what they learn.

    Exits with 3 if a threshold is missed, and with 4 if one is inconclusive or not measured.
    """
    # Imported here, so that --help does not wait for torch.
    from privsdk_export.audit import card, protocol
    from privsdk_export.audit.report import terminal_table, write_outputs
    from privsdk_export.audit.wording import conclusion
    from privsdk_export.evaluation import sources
    from privsdk_export.evaluation.budget import FULL, QUICK
    from privsdk_export.evaluation.dataset import Data
    from privsdk_export.evaluation.features import refuse_trained_speakers
    from privsdk_export.evaluation.figures import QUESTIONS
    from privsdk_export.evaluation.plan import check_thresholds, plan_for, read_plan
    from privsdk_export.evaluation.questions.words import originals

    if write_card and (quick or part is Part.validation):
        raise typer.BadParameter("a card only takes a full audit of test speakers", param_hint="--write-card")
    if not set(skip or []) <= set(QUESTIONS):
        raise typer.BadParameter(f"the questions are {', '.join(QUESTIONS)}", param_hint="--skip")
    folders, limits = _pairs(features, "--features"), _numbers(_pairs(threshold, "--threshold"))
    check_thresholds(limits, "--threshold")
    if plan_file and not manifest and (healthy_label, vad) == ("healthy", _Vad.auto):
        plan = read_plan(plan_file, data_folder)
    elif manifest and not plan_file and not data_folder:
        plan = plan_for(manifest, healthy_label, detect_speech=vad is _Vad.auto)
    else:
        raise typer.BadParameter(
            "give --plan and any --data, or else --manifest and any --healthy-label or --vad"
        )
    cache = cache or output / "cache"
    if output.exists() and not output.is_dir():
        raise PrivsdkError(f"{output}: is not a folder; choose another output")
    check_folder(output, "audit")

    names = models or ([] if baseline or folders else ["default"])
    audited = [sources.ModelSource(name, plan.folds) for name in names if name != "measures"]
    trained_on = {speaker for source in audited for speaker in source.trained_on}
    if manifest and audited:
        plan = plan.model_copy(update={"split": audited[0].split_of(manifest)})
    data = Data(plan, part.value, QUICK if quick else FULL, trained_on)
    for source in audited:
        source.add_folds(folds if source is audited[0] else None)
        refuse_trained_speakers(source, data)
    everything = [
        *audited,
        *(sources.FolderSource(name, Path(folder), data) for name, folder in folders.items()),
        *(sources.SmileSource(name.value, cache) for name in dict.fromkeys(baseline or [])),
    ]
    if "measures" in names:
        everything.insert(0 if names[0] == "measures" else len(audited), sources.MeasuresSource())
    sources.name_apart(everything)

    log = Console(stderr=True)
    with log.status("Reading the data") as status:
        show = status.update if log.is_terminal else log.print
        result = protocol.run_audit(
            everything, data, plan.thresholds | limits, skip or [], cache, lambda step: show(Text(step))
        )
    rebuilt = {example.file for each in result.feature_sets for example in each.reconstructions}
    report = write_outputs(result, originals(data, sorted(rebuilt)) if original_audio else {}, output)
    if write_card:
        for source in audited:
            card.write_card(source.model, result, result.feature_sets[everything.index(source)])
    Console().print(terminal_table(result))
    typer.echo(f"{conclusion(result)} Report: {report}")
    if status_code := _EXIT_STATUS.get(result.verdict):
        raise typer.Exit(status_code)


def _pairs(options: list[str] | None, hint: str) -> dict[str, str]:
    pairs = [option.partition("=") for option in options or []]
    if not all(name and value for name, _, value in pairs):
        raise typer.BadParameter("write a name, then =, then its value", param_hint=hint)
    if len({name for name, _, _ in pairs}) < len(pairs):
        raise typer.BadParameter("a name is given twice", param_hint=hint)
    return {name: value for name, _, value in pairs}


def _numbers(pairs: dict[str, str]) -> dict[str, float]:
    try:
        return {name: float(value) for name, value in pairs.items()}
    except ValueError:
        raise typer.BadParameter(
            "the value must be a number, such as 0.4", param_hint="--threshold"
        ) from None
