"""`privsdk listen`."""

import math
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from privsdk._audio.signal import MAX_RATE, MIN_RATE
from privsdk._commands.audio_options import VoiceFile
from privsdk._commands.extract import VadChoice, choose_format, summarise, warn_if_unsealed
from privsdk._commands.study_options import (
    BudgetOption,
    EpsilonOption,
    FolderOption,
    choose_task,
    warn_of_clock,
    warn_of_session,
    warn_of_two_people,
)
from privsdk._commands.study_text import progress_lines, prompt_lines, voice_lines, when
from privsdk._core.errors import PrivsdkError
from privsdk._core.features import Meta, Settings
from privsdk._core.model import Model, load_model
from privsdk._core.terminal import count, say
from privsdk._device.device import Device, Status, validate_settings
from privsdk._device.listening.display import Display
from privsdk._device.listening.files import open_files
from privsdk._device.listening.loop import Calendar, Extraction, Schedule, Sink, Source, run
from privsdk._device.listening.measuring import Measuring
from privsdk._device.listening.microphone import Microphone, choose_input, list_inputs
from privsdk._device.listening.pipe import Pipe
from privsdk._device.listening.records import Records
from privsdk._device.listening.stop import Stop
from privsdk._protocol.description import StudyTask
from privsdk._vectors.formats import Format
from privsdk._voice.enrolment import Voice, checked_by

_STDIN = 0
_MAX_SECONDS = 2**31 - 1

_Listen = Callable[[Model, Schedule, Sink, Calendar | None], None]


def listen(
    context: typer.Context,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="A file ending in .npz, .csv or .jsonl, or else a folder; by default the current one.",
            readable=False,
        ),
    ] = None,
    model: Annotated[str | None, typer.Option(help="A bundled name or id, or a model folder.")] = None,
    vad: Annotated[
        VadChoice, typer.Option(help="Speech detection; off keeps every window.")
    ] = VadChoice.auto,
    file_format: Annotated[
        Format | None, typer.Option("--format", help="By default the suffix of -o, or npz.")
    ] = None,
    device: Annotated[str | None, typer.Option(help="A microphone's number, or a part of its name.")] = None,
    list_devices: Annotated[bool, typer.Option("--list-devices", help="List the microphones.")] = False,
    stdin: Annotated[
        bool, typer.Option("--stdin", help="Read 16-bit little-endian mono samples from standard input.")
    ] = False,
    rate: Annotated[
        int | None, typer.Option(min=MIN_RATE, max=MAX_RATE, help="The sample rate in Hz; --stdin needs it.")
    ] = None,
    seconds: Annotated[float | None, typer.Option(help="Stop after this long, pauses included.")] = None,
    listen_seconds: Annotated[
        int | None, typer.Option("--listen", min=1, max=_MAX_SECONDS, help="Listen for this many seconds...")
    ] = None,
    every: Annotated[
        int | None, typer.Option(min=1, max=_MAX_SECONDS, help="...out of every so many, and pause between.")
    ] = None,
    queue: Annotated[
        bool, typer.Option("--queue", help="Queue records for the study that you joined, and write no files.")
    ] = False,
    task: Annotated[str | None, typer.Option(help="The prompted task that is being spoken.")] = None,
    voice_file: VoiceFile = None,
    folder: FolderOption = None,
    epsilon: EpsilonOption = None,
    budget: BudgetOption = None,
) -> None:
    """Turn the microphone's speech into feature files, or into records for a study."""
    if list_devices:
        return _list_devices()
    # Whoever asks for noise must never get a file without it.
    queue |= (task, epsilon, budget) != (None, None, None) or _was_typed(context, "folder")
    is_custom = (output, model, file_format, vad) != (None, None, None, VadChoice.auto)
    _require(not (queue and is_custom), "a study's records take no -o, --format, --model or --vad")
    _require(not stdin or rate is not None, "--stdin needs --rate, as raw samples do not state theirs")
    _require(not stdin or device is None, "give --stdin or --device, not both")
    _require((listen_seconds is None) == (every is None), "--listen and --every go together")
    _require((listen_seconds or 0) <= (every or 0), "--listen cannot be longer than --every")
    _require(seconds is None or seconds > 0, "--seconds must be above 0")
    if stdin and os.isatty(_STDIN):
        raise PrivsdkError("standard input is a terminal; pipe raw audio into it, or leave out --stdin")
    output = output or Path()
    file_format = choose_format(output, file_format)
    schedule = Schedule(listen_seconds or math.inf, every or math.inf, seconds or math.inf)
    chosen = None if stdin else choose_input(list_inputs(), device)
    voice = Voice.load(voice_file) if voice_file else None
    settings = Settings(vad=vad.value, voice=checked_by(voice))
    display = Display("speech" if vad == "auto" else "keeping")

    with Stop() as stop:

        def open_source(planned: Schedule) -> Source:
            source: Source = Microphone(chosen, rate, stop) if chosen else Pipe(_STDIN, rate or 0, stop)
            if chosen:
                say(f"Listening to {source.name}{_describe(planned)}. Press Ctrl-C to stop.", err=True)
            return source

        def hear(loaded: Model, planned: Schedule, sink: Sink, calendar: Calendar | None) -> None:
            loaded.check()
            warn_if_unsealed(loaded.card)
            source = open_source(planned)
            try:
                run(source, planned, Extraction(source, loaded, settings, [sink, display], voice), calendar)
            finally:
                display.clear()

        if not queue:
            return _into_files(hear, display, load_model(model or "default"), schedule, output, file_format)
        validate_settings(task=task)
        with Device(folder) as study:
            study.set_privacy(epsilon, budget)
            # A prompted task is one recording, which a pause would cut short.
            if every is None and task is None:
                schedule = replace(schedule, listen=study.link.listen, every=study.link.every)
            study.check()
            warn_of_clock(study)
            if description := study.description:
                prompted = choose_task(description, task)
                if prompted and not stdin:
                    schedule = replace(schedule, seconds=seconds or prompted.seconds)
                _into_sessions(open_source, display, study, schedule, prompted, voice)
            else:
                _into_queue(hear, display, study, schedule, task)


def _into_files(
    hear: _Listen, display: Display, model: Model, schedule: Schedule, output: Path, file_format: Format
) -> None:
    def announce(path: Path, meta: Meta) -> None:
        display.clear()
        say(f"{path}: {summarise(meta)}")
        _warn(meta.warnings)

    with open_files(output, file_format, announce) as files:
        hear(model, schedule, files, None)


def _into_queue(hear: _Listen, display: Display, study: Device, schedule: Schedule, task: str | None) -> None:
    try:
        hear(
            study.model,
            schedule,
            Records(study, task),
            Calendar(study.clock, study.period_start, study.check),
        )
    finally:
        study.flush()
    meta = display.total.meta()
    say(f"{study.name}: {summarise(meta)}")
    _report(study.status())
    _warn(meta.warnings)


def _into_sessions(
    open_source: Callable[[Schedule], Source],
    display: Display,
    study: Device,
    schedule: Schedule,
    task: StudyTask | None,
    voice: Voice | None = None,
) -> None:
    if task:
        for line in prompt_lines(task.prompt):
            say(line, err=True)
    else:
        learned = study.voice.for_listening()
        voice = voice or learned
    source = open_source(schedule)
    measuring = Measuring(study, task, source.sample_rate, schedule.pause_seconds, display, voice)
    try:
        run(source, schedule, measuring, Calendar(study.clock, measuring.span_start, study.check))
    except Exception:
        # A task that a fault cut short would pass for a change in the person.
        if not task:
            measuring.end()
        raise
    finally:
        display.clear()
    measuring.end()
    status = study.status()
    for session in measuring.sessions:
        say(f"{study.name}: {session.seconds_speech:.1f} s of speech, {session.seconds_heard:.1f} s heard")
        warn_of_session(session)
    if not measuring.sessions:
        say(f"{study.name}: nothing was heard")
    if measuring.heard_two_people:
        warn_of_two_people()
    for line in progress_lines(status.tasks, task.name if task else None) + voice_lines(status.voice):
        say(line)
    _report(status)
    _warn(source.warnings)


def _report(status: Status) -> None:
    say(f"{count(status.queued, 'record')} in the queue; `privsdk upload` sends what is there.")
    if status.period_end:
        say(
            f"This period's record is due at {when(status.period_end)}, with epsilon {status.epsilon:g}. "
            f"So far {status.spent:g} of {status.budget:g} is spent."
        )


def _list_devices() -> None:
    for each in list_inputs():
        default = ", the default" if each.is_default else ""
        details = f"{count(each.channels, 'channel')}, {each.sample_rate} Hz{default}"
        say(f"{each.number:>3}  {each.name} ({details})")


def _describe(schedule: Schedule) -> str:
    return f" for {schedule.listen} s in every {schedule.every} s" if schedule.listen < schedule.every else ""


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"warning: {warning}", err=True)


def _was_typed(context: typer.Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise typer.BadParameter(message)
