"""`privsdk study`."""

import json
import sys
from contextlib import closing
from dataclasses import asdict
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from privsdk._commands.audio_options import Channel, Track
from privsdk._commands.study_options import (
    AttemptsOption,
    BudgetOption,
    EpsilonOption,
    FolderOption,
    RedoOption,
    warn_if_task_is_missing,
    warn_of_clock,
)
from privsdk._commands.study_text import (
    SECOND_DEVICE,
    budget_lines,
    consent_lines,
    end_lines,
    progress_lines,
    task_lines,
    terms,
    voice_lines,
    when,
)
from privsdk._core.errors import PrivsdkError
from privsdk._core.model import load_model
from privsdk._core.terminal import count, say
from privsdk._device import upload
from privsdk._device.device import Device
from privsdk._device.enrolment import validate_settings
from privsdk._device.fetch import prepare_joining, send_agreement
from privsdk._device.transport import Blocked
from privsdk._protocol.link import MAX_LINK_LENGTH, Link, parse_link
from privsdk._protocol.noise_preview import periods_in, preview_change
from privsdk._protocol.noise_preview import preview as make_preview

app = typer.Typer(help="Join a study, see its privacy budget, or leave it.", no_args_is_help=True)

_Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]


class _Level(StrEnum):
    pooled = "pooled"
    change = "change"


@app.command()
def enrol(
    link: Annotated[str, typer.Argument(help="The study's link, in quotes, or - to read it from a pipe.")],
    folder: FolderOption = None,
    model: Annotated[str | None, typer.Option(help="The study's model folder, if it is not bundled.")] = None,
    epsilon: EpsilonOption = None,
    budget: BudgetOption = None,
    max_queue_mb: Annotated[int | None, typer.Option(min=1, max=100_000, help="At first 50.")] = None,
    yes: _Yes = False,
) -> None:
    """Join a study, or take a new link to the same one. Nothing of your speech is sent."""
    text = _read_link(link)
    parsed = parse_link(text)
    with Device(folder) as device, prepare_joining(device, parsed, model) as (model, study):

        def join() -> None:
            device.enrol(text, model, study)
            device.set_privacy(epsilon, budget)
            if max_queue_mb:
                device.queue.max_bytes = max_queue_mb * 1_000_000

        with device.transaction(commit=False):
            join()
            lines = consent_lines(device) + terms(device) + budget_lines(device)
        if study and study.started and not device.is_enrolled:
            lines.append(SECOND_DEVICE)
        for line in lines:
            say(line)
        try:
            _confirm("Join this study?", yes)
        except typer.Abort:
            if device.is_enrolled or (study and study.started):
                say("To leave and delete your data instead, run `privsdk study withdraw` with this link.")
            raise
        with device.transaction():
            join()
            device.agree(with_text=bool(study and study.consent and study.consent.text))
        with closing(device.transport):
            send_agreement(device)
        warn_of_clock(device)
    say("Enrolled.")


@app.command()
def status(
    folder: FolderOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show the study, today's tasks, the baselines, the queue and the budget."""
    with Device(folder) as device:
        link, state = device.link, device.status()
        if as_json:
            contact = device.description and device.description.contact
            study = {"name": device.name, "contact": contact, "measures_id": device.measures_id}
            say(json.dumps(link.model_dump(exclude={"token"}) | study | asdict(state)))
            return
        full = ", full" if device.queue.is_full else ""
        lines = [
            *terms(device),
            *(end_lines(state) or task_lines(state.tasks)),
            *voice_lines(state.voice),
            f"Queue: {count(state.queued, 'record')} waiting, {state.rejected} rejected, "
            f"{state.queued_bytes / 1e6:.2f} of {state.max_bytes / 1e6:g} MB{full}.",
            f"Last upload: {when(state.last_contact) if state.last_contact else 'never'}.",
            *budget_lines(device),
        ]
        warn_of_clock(device)
    if state.withdrawing:
        lines.append("Withdrawing: the server has not been told yet. Run `privsdk study withdraw`.")
    for line in lines:
        say(line)


@app.command()
def consent(folder: FolderOption = None) -> None:
    """Show what you agreed to, and when."""
    with Device(folder) as device:
        study, agreement = device.description, device.agreement
        agreed_at = (study and study.consent and study.consent.agreed_at) or (
            agreement and agreement.agreed_at
        )
        agreed = [f"You agreed on {when(agreed_at.timestamp())}."] if agreed_at else []
        for line in consent_lines(device) + terms(device) + agreed:
            say(line)


@app.command("budget")
def show_budget(
    folder: FolderOption = None, epsilon: EpsilonOption = None, budget: BudgetOption = None
) -> None:
    """Show or set this device's privacy budget."""
    with Device(folder) as device:
        if epsilon is not None or budget is not None:
            device.set_privacy(epsilon, budget)
        for line in budget_lines(device) or ["No noise is added, and no epsilon has been spent."]:
            say(line)


@app.command()
def preview(
    epsilon: Annotated[float, typer.Option(help="Of one record.")],
    records: Annotated[
        int | None, typer.Option(min=1, max=10**6, help="For each person: one a period.")
    ] = None,
    days: Annotated[
        int | None, typer.Option(min=1, max=36_500, help="The study's length, which limits the records.")
    ] = None,
    period_hours: Annotated[int, typer.Option(min=1, max=744, help="With --days.")] = 24,
    participants: Annotated[int, typer.Option(min=1, max=10**9)] = 1,
    level: Annotated[_Level, typer.Option(case_sensitive=False)] = _Level.pooled,
    model: Annotated[str, typer.Option(help="A name, id or folder, at the level pooled.")] = "default",
) -> None:
    """Show the total epsilon and the expected error of a study that is being planned."""
    validate_settings(epsilon=epsilon)
    if not (limits := [limit for limit in (records, days and periods_in(days, period_hours)) if limit]):
        raise typer.BadParameter("give the study's length, as --days or --records")
    if level == "change":
        forecast = preview_change(epsilon, min(limits), participants)
    else:
        forecast = make_preview(load_model(model).card, epsilon, min(limits), participants)
    for line in forecast.lines():
        say(line)


@app.command()
def queue(
    files: Annotated[
        list[Path],
        typer.Argument(
            help="Recordings if the study follows change, or else files that `privsdk extract` wrote.",
            readable=False,
        ),
    ],
    folder: FolderOption = None,
    task: Annotated[str | None, typer.Option(help="The prompted task, if any.")] = None,
    date: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], help="The day of recording, if not today.")
    ] = None,
    redo: RedoOption = False,
    track: Track = None,
    channel: Channel = None,
) -> None:
    """Queue each recording as a session, or feature files together as one: all of them, or none."""
    validate_settings(task=task)
    files = list(dict.fromkeys(files))
    if redo and len(files) > 1:
        raise typer.BadParameter("--redo takes one recording")
    with Device(folder) as device:
        device.check()
        device.check_redo(task, redo)
        at = date.replace(tzinfo=UTC).timestamp() if date else device.clock()
        if date and device.epsilon:
            raise PrivsdkError("with noise, speech joins the open period; leave --date out")
        if date and not 0 <= at < device.clock() + 24 * 3600:
            raise PrivsdkError(f"--date {date:%Y-%m-%d} is not between 1970 and today")
        warn_if_task_is_missing(device, task)
        prepared = {file: device.recorder.prepare(file, task, track, channel) for file in files}
        task, day = prepared[files[0]].task, date.date() if date else None
        with device.transaction():
            at = at if date else device.clock()
            before = len(device.queue.ids())
            repeated = [file for file in files if not device.add_file(prepared[file], at, day, redo=redo)]
            if added := len(files) - len(repeated):
                device.flush()
            state = device.status()
        warn_of_clock(device)
        period_end = device.link.period_start(at) + device.link.period_seconds
    for file in repeated:
        say(f"warning: {file}: this recording was already queued, and is skipped", err=True)
    for file in files:
        for note in prepared[file].notes:
            say(note, err=True)
    if state.epsilon:
        say(f"Added to the period that ends at {when(period_end)}." if added else "Nothing was added.")
    else:
        say(f"Queued {count(state.queued - before, 'record')}.")
    if added > 1 and any(each.name == task and each.filled < each.needed for each in state.tasks):
        say("warning: a baseline takes one session a day; queue other days' with their --date", err=True)
    # Only the recording of one of the study's tasks can have taught the device the participant's voice.
    for line in progress_lines(state.tasks, task) + voice_lines(state.voice if state.tasks else None):
        say(line)


@app.command()
def rejected(
    folder: FolderOption = None,
    retry: Annotated[bool, typer.Option("--retry", help="Put them back in the queue.")] = False,
    discard: Annotated[bool, typer.Option("--discard", help="Delete them.")] = False,
) -> None:
    """List the records that the server refused."""
    if retry and discard:
        raise typer.BadParameter("give --retry or --discard, not both")
    with Device(folder) as device, device.transaction():
        causes = device.queue.rejected()
        if retry:
            device.queue.retry_rejected()
        if discard:
            device.queue.remove(causes)
    for record_id, cause in causes.items():
        say(f"{record_id}: {cause}")
    fate = "queued again" if retry else "deleted" if discard else "set aside"
    say(f"{count(len(causes), 'record')} {fate}.")


@app.command()
def stop(folder: FolderOption = None, attempts: AttemptsOption = 3, yes: _Yes = False) -> None:
    """Stop for good, and let the study keep what you sent. You can still withdraw later."""
    with Device(folder) as device:
        name, state = device.name, device.status()
        unsent = (
            f", and delete {count(left, 'unsent record')}" if (left := state.queued + state.rejected) else ""
        )
        _confirm(f"Stop taking part in {name} for good, let it keep what you sent{unsent}?", yes)
        try:
            upload.stop(device, attempts)
        except Blocked as error:
            cause = error.cause if isinstance(error, upload.Unavailable) else error
            raise PrivsdkError(
                f"{cause}; you have stopped, and the next `privsdk upload` tells the study"
            ) from error
    say(f"Stopped. {name} keeps what you sent; `privsdk study withdraw` would delete it.")


@app.command()
def withdraw(
    link: Annotated[
        str | None, typer.Argument(help="Your newest link, if you have not joined with it; - reads a pipe.")
    ] = None,
    folder: FolderOption = None,
    attempts: AttemptsOption = 3,
    yes: _Yes = False,
) -> None:
    """Stop, and delete your data here and on its server."""
    newer = None if link is None else parse_link(_read_link(link))
    with Device(folder) as device:
        name = newer.name if newer else device.name
        _confirm(f"Delete all your data from {name}?", yes)
        _withdraw(device, attempts, newer)
    say(f"Withdrawn from {name}, and your data deleted.")


@app.command()
def leave(folder: FolderOption = None, yes: _Yes = False) -> None:
    """Forget the study without telling it. It keeps what it has; voiceprints and unsent records go."""
    with Device(folder) as device:
        name, state = device.name, device.status()
        unsent = count(state.queued + state.rejected, "unsent record")
        _confirm(f"Forget {name}, delete {unsent}, and give up withdrawing from this device?", yes)
        device.forget()
    say(f"Left {name}.")


def _read_link(argument: str) -> str:
    if argument != "-":
        return argument
    if len(content := sys.stdin.buffer.read(MAX_LINK_LENGTH + 1)) > MAX_LINK_LENGTH:
        raise PrivsdkError(f"standard input holds more than {MAX_LINK_LENGTH} bytes; pipe in the link alone")
    return content.decode(errors="replace")


def _withdraw(device: Device, attempts: int, newer: Link | None) -> None:
    try:
        upload.withdraw(device, attempts, link=newer)
    except PrivsdkError as error:
        if not device.is_withdrawing:
            raise
        cause = error.cause if isinstance(error, upload.Unavailable) else error
        rest = (
            "`privsdk study withdraw LINK`"
            if isinstance(error, upload.Revoked)
            else "the next `privsdk upload`"
        )
        raise PrivsdkError(f"{cause}; recording has stopped, and {rest} finishes the withdrawal") from error


def _confirm(question: str, yes: bool) -> None:
    if yes:
        return
    say(question)
    typer.confirm("Go on", abort=True)
