"""`privsdk extract`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from privsdk._audio.inputs import is_audio, is_folder
from privsdk._commands.audio_options import Channel, Jobs, Track, VoiceFile
from privsdk._commands.tables import list_inputs, write_all
from privsdk._core.card import Card
from privsdk._core.errors import PrivsdkError
from privsdk._core.features import Meta, Settings
from privsdk._core.model import Model, former_default, load_model
from privsdk._core.terminal import count, printable, say, with_progress
from privsdk._tables.listing import is_manifest
from privsdk._vectors.batch import Choices, Outcome, earlier_model_id, extract_file, run_batch
from privsdk._vectors.formats import Format, format_of
from privsdk._vectors.plan import Job, Plan, plan_run
from privsdk._vectors.tables import Pooling
from privsdk._voice.enrolment import Voice, checked_by

_MAX_EXAMPLES = 20


class VadChoice(StrEnum):
    auto = "auto"
    off = "off"


def extract(
    inputs: Annotated[
        list[Path],
        typer.Argument(help="Audio files or folders; with --pooled, manifests too.", readable=False),
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            help="A file ending in .npz, .csv or .jsonl, or else a folder that mirrors the inputs.",
            readable=False,
        ),
    ] = Path(),
    model: Annotated[str, typer.Option(help="A bundled name or id, or a model folder.")] = "default",
    vad: Annotated[
        VadChoice, typer.Option(help="Speech detection; off keeps every window.")
    ] = VadChoice.auto,
    file_format: Annotated[
        Format | None, typer.Option("--format", help="By default the suffix of -o, or npz.")
    ] = None,
    pooled: Annotated[
        bool, typer.Option("--pooled", help="Write one table, with the mean of each recording's vectors.")
    ] = False,
    jobs: Jobs = 1,
    track: Track = None,
    channel: Channel = None,
    voice_file: VoiceFile = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace the vectors of another recording, channel or voice.")
    ] = False,
) -> None:
    """Turn recordings into one vector for each 200 ms of speech."""
    if pooled:
        if format_of(output) != Format.csv or file_format not in (None, Format.csv):
            raise typer.BadParameter("--pooled writes one table; give TABLE.csv", param_hint="-o")
        pooling = Pooling(model, Voice.load(voice_file) if voice_file else None, vad.value)
        is_whole = write_all(
            pooling, list_inputs(pooling, inputs, track, channel), jobs, output, [*inputs, voice_file]
        )
        warn_if_unsealed(pooling.model.card)
        raise typer.Exit(0 if is_whole else 1)
    if len(inputs) == 1 and is_manifest(inputs[0]) and inputs[0].is_file() and not is_audio(inputs[0]):
        raise PrivsdkError(
            f"{inputs[0]}: holds no audio that can be decoded; for a manifest, add --pooled -o TABLE.csv"
        )
    is_batch = len(inputs) > 1 or is_folder(inputs[0])
    if format_of(output) and is_batch:
        raise typer.BadParameter(
            "it names a file, which takes one input file; give a folder", param_hint="-o"
        )
    file_format = choose_format(output, file_format)

    loaded, voice = load_model(model), Voice.load(voice_file) if voice_file else None
    settings = Settings(vad=vad.value, track=track, channel=channel, voice=checked_by(voice))
    loaded.check()
    plan = plan_run(inputs, output, file_format)
    choices = Choices(settings, voice, force)
    if is_batch:
        _extract_many(plan, former_default(model, earlier_model_id(plan.jobs)) or loaded, choices, jobs)
    else:
        _extract_one(plan.jobs[0], loaded, choices)


def choose_format(output: Path, wanted: Format | None) -> Format:
    if (named := format_of(output)) and wanted not in (None, named):
        raise typer.BadParameter(f"{wanted} contradicts the suffix of -o", param_hint="--format")
    return wanted or Format.npz


def _extract_one(job: Job, model: Model, choices: Choices) -> None:
    meta = extract_file(job, model, choices)
    say(f"{job.output}: {summarise(meta)}")
    for warning in meta.warnings:
        say(f"warning: {job.input}: {warning}", err=True)
    warn_if_unsealed(model.card)


def summarise(meta: Meta) -> str:
    kept = "of speech" if meta.settings.vad == "auto" else "kept"
    found = meta.reason or f"{meta.seconds_speech:.1f} s {kept}"
    return (
        f"{count(meta.windows, 'vector')}, {found}, {meta.seconds_heard:.1f} s heard, model {meta.model_id}"
    )


def _extract_many(plan: Plan, model: Model, choices: Choices, processes: int) -> None:
    outcomes = {}
    for outcome in with_progress(run_batch(plan.jobs, model, choices, processes), len(plan.jobs)):
        outcomes[outcome.job] = outcome
        if isinstance(outcome.result, PrivsdkError):
            say(f"error: {outcome.result}", err=True)
    _print_table([outcomes[job] for job in plan.jobs], "speech" if choices.settings.vad == "auto" else "kept")

    failed = sum(isinstance(outcome.result, PrivsdkError) for outcome in outcomes.values())
    resumed = sum(outcome.resumed for outcome in outcomes.values())
    say(
        f"{count(len(outcomes), 'file')}: {len(outcomes) - failed - resumed} written, "
        f"{resumed} already done, {failed} failed, model {model.card.id}"
    )
    if plan.ignored:
        one_of_each_kind = {path.suffix.lower(): str(path) for path in reversed(plan.ignored)}
        examples = ", ".join(sorted(one_of_each_kind.values())[:_MAX_EXAMPLES])
        say(f"Ignored {count(len(plan.ignored), 'file')} without readable audio, such as {examples}")
    if failed < len(outcomes):
        warn_if_unsealed(model.card)
    if failed:
        raise typer.Exit(1)


def _print_table(outcomes: list[Outcome], kept: str) -> None:
    rows = [("file", "heard", kept, "note"), *map(_row, outcomes)]
    width = max(len(printable(row[0])) for row in rows)
    for name, heard, speech, note in rows:
        say(f"{printable(name):<{width}}  {heard:>9}  {speech:>9}  {note}".rstrip())


def _row(outcome: Outcome) -> tuple[str, str, str, str]:
    name, meta = str(outcome.job.input), outcome.result
    if not isinstance(meta, Meta):
        return name, "-", "-", "failed: " + str(meta).removeprefix(f"{name}: ")
    notes = "; ".join(filter(None, [meta.reason, *meta.warnings]))
    return name, f"{meta.seconds_heard:.1f} s", f"{meta.seconds_speech:.1f} s", notes


def warn_if_unsealed(card: Card) -> None:
    if card.sealing is None:
        privacy = " ".join(card.privacy.split())
        say(f"warning: the model {card.id} is not private. Its card says: {privacy}", err=True)
