"""`privsdk listen`."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import singledispatch
from pathlib import Path
from typing import Annotated

import typer

from privsdk._audio.signal import MAX_RATE, MIN_RATE
from privsdk._change.recorder import ChangeRecorder, session_notes
from privsdk._change.task_names import kind_of_task
from privsdk._commands.audio_options import VoiceFile
from privsdk._commands.extract import VadChoice, choose_format, summarise, warn_if_unsealed
from privsdk._commands.study_options import (
    BudgetOption,
    EpsilonOption,
    FolderOption,
    RedoOption,
    warn_if_task_is_missing,
    warn_of_clock,
)
from privsdk._commands.study_text import progress_lines, prompt_lines, voice_lines, when
from privsdk._core.errors import PrivsdkError
from privsdk._core.features import Meta, Settings, Vad
from privsdk._core.measures import DEFAULT_KIND
from privsdk._core.model import Model, load_model
from privsdk._core.terminal import count, say
from privsdk._device.device import Device, Status
from privsdk._device.enrolment import validate_settings
from privsdk._device.listening.display import Display
from privsdk._device.listening.files import open_files
from privsdk._device.listening.loop import Calendar, Extraction, LiveSource, Schedule, Sink, run
from privsdk._device.listening.measuring import Measuring
from privsdk._device.listening.microphone import Input, Microphone, choose_input, list_inputs
from privsdk._device.listening.pipe import Pipe
from privsdk._device.listening.queueing import Queueing
from privsdk._device.listening.stop import Stop
from privsdk._protocol.recorder import Recorder
from privsdk._vectors.formats import Format
from privsdk._vectors.recorder import VectorRecorder
from privsdk._voice.enrolment import Enrolling, Voice, checked_by
from privsdk._voice.own import TWO_PEOPLE

_STDIN = 0
_MAX_SECONDS = 2**31 - 1


@dataclass(frozen=True)
class _Setup:
    """What the options say about hearing, whatever is then made of it."""

    microphone: Input | None
    rate: int | None
    stop: Stop
    display: Display
    schedule: Schedule
    vad: Vad
    voice: Voice | None
    redo: bool

    def open_source(self) -> LiveSource:
        if not self.microphone:
            return Pipe(_STDIN, self.rate or 0, self.stop)
        source = Microphone(self.microphone, self.rate, self.stop)
        say(f"Listening to {source.name}{_describe(self.schedule)}. Press Ctrl-C to stop.", err=True)
        return source

    def extract(
        self, model: Model, sink: Sink, calendar: Calendar | None = None, speaker_model: str | None = None
    ) -> Enrolling | None:
        """Listen until the end. With `speaker_model`, also return what that made of the speech."""
        model.check()
        warn_if_unsealed(model.card)
        source = self.open_source()
        settings = Settings(vad=self.vad, voice=checked_by(self.voice))
        enrolling = Enrolling(source.sample_rate, source.name, speaker_model) if speaker_model else None
        extraction = Extraction(source, model, settings, [sink, self.display], self.voice, enrolling)
        try:
            run(source, self.schedule, extraction, calendar)
        finally:
            self.display.clear()
        return enrolling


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
    redo: RedoOption = False,
    voice_file: VoiceFile = None,
    folder: FolderOption = None,
    epsilon: EpsilonOption = None,
    budget: BudgetOption = None,
) -> None:
    """Turn the microphone's speech into feature files, or into records for a study."""
    if list_devices:
        return _list_devices()
    # These options imply --queue, so that whoever asks for noise never gets a file without any.
    queue |= (task, epsilon, budget) != (None, None, None) or _was_typed(context, "folder")
    is_custom = (output, model, file_format, vad) != (None, None, None, VadChoice.auto)
    _require(not (queue and is_custom), "a study's records take no -o, --format, --model or --vad")
    _require(task is not None or not redo, "--redo needs --task")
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
    display = Display("speech" if vad == "auto" else "keeping")

    with Stop() as stop:
        setup = _Setup(chosen, rate, stop, display, schedule, vad.value, voice, redo)
        if not queue:
            return _into_files(setup, load_model(model or "default"), output, file_format)
        validate_settings(task=task)
        with Device(folder) as study:
            study.set_privacy(epsilon, budget)
            # A prompted task is one recording, which a pause would cut short.
            if every is None and task is None:
                schedule = replace(schedule, listen=study.link.listen, every=study.link.every)
            study.check()
            study.check_redo(task, redo)
            warn_of_clock(study)
            warn_if_task_is_missing(study, task)
            if task is None and not voice:
                voice = study.voice.for_listening()
            _into_study(study.recorder, study, replace(setup, schedule=schedule, voice=voice), task)


def _into_files(setup: _Setup, model: Model, output: Path, file_format: Format) -> None:
    def announce(path: Path, meta: Meta) -> None:
        setup.display.clear()
        say(f"{path}: {summarise(meta)}")
        _warn(meta.warnings)

    with open_files(output, file_format, announce) as files:
        setup.extract(model, files)


@singledispatch
def _into_study(recorder: Recorder, study: Device, setup: _Setup, task: str | None) -> None:
    raise TypeError(f"no way of listening is registered for {type(recorder).__name__}")


@_into_study.register
def _into_vectors(recorder: VectorRecorder, study: Device, setup: _Setup, task: str | None) -> None:
    # A study of vectors lists no tasks, so only a task's name can tell that it is not talk.
    speaker_model = study.voice.model_to_learn(kind_of_task(task) or DEFAULT_KIND) if task else None
    calendar = Calendar(study.clock, study.link.period_start, study.check)
    queueing = Queueing(study, recorder, task)
    try:
        enrolling = setup.extract(recorder.model, queueing, calendar, speaker_model)
    finally:
        study.flush()
    meta = setup.display.total.meta()
    say(f"{study.name}: {summarise(meta)}")
    if enrolling and meta.windows and not study.voice.learn(enrolling.flush()):
        _warn([TWO_PEOPLE])
    _report(study.status(), task)
    _warn(meta.warnings)


@_into_study.register
def _into_sessions(recorder: ChangeRecorder, study: Device, setup: _Setup, name: str | None) -> None:
    if task := recorder.find_task(name):
        if setup.microphone and setup.schedule.seconds == math.inf:
            setup = replace(setup, schedule=replace(setup.schedule, seconds=task.seconds))
        for line in prompt_lines(task.prompt):
            say(line, err=True)
    source, schedule = setup.open_source(), setup.schedule
    measuring = Measuring(
        study,
        recorder,
        task,
        source.sample_rate,
        schedule.pause_seconds,
        setup.display,
        setup.voice,
        setup.redo,
    )
    try:
        run(source, schedule, measuring, Calendar(study.clock, measuring.span_start, study.check))
    except Exception:
        # A task that a fault cut short would pass for a change in the person, so only listening is kept.
        if not task:
            measuring.end()
        raise
    finally:
        setup.display.clear()
    measuring.end()
    for session in measuring.sessions:
        say(f"{study.name}: {session.seconds_speech:.1f} s of speech, {session.seconds_heard:.1f} s heard")
        for note in session_notes(session):
            say(note, err=True)
    if not measuring.sessions:
        say(f"{study.name}: nothing was heard")
    if measuring.heard_two_people:
        _warn([TWO_PEOPLE])
    _report(study.status(), task.name if task else None)
    _warn(source.warnings)


def _report(status: Status, task: str | None) -> None:
    for line in progress_lines(status.tasks, task) + voice_lines(status.voice):
        say(line)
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
