"""`privsdk study`."""

import hashlib
import json
import sys
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from privsdk._commands.study_options import (
    AttemptsOption,
    BudgetOption,
    EpsilonOption,
    FolderOption,
    warn_of_clock,
)
from privsdk._core.errors import PrivsdkError
from privsdk._core.files import reading
from privsdk._core.model import load_model
from privsdk._core.records.preview import preview as make_preview
from privsdk._core.terminal import count, say
from privsdk._device import upload
from privsdk._device.device import Device, validate_settings
from privsdk._extract.formats import read_blocks, read_meta

app = typer.Typer(help="Join a study, see its privacy budget, or withdraw.", no_args_is_help=True)

_Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
_LEVELS = {
    "ordered": "a vector for each window of speech, in order and with the pauses",
    "unordered": "vectors of speech, without order or timing",
    "pooled": "one mean vector for each listening session",
}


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
    """Join a study, or take a new link to the same one. Nothing is sent."""
    text = sys.stdin.read() if link == "-" else link
    with Device(folder) as device:

        def join() -> None:
            device.enrol(text, model)
            device.set_privacy(epsilon, budget)
            if max_queue_mb:
                device.queue.max_bytes = max_queue_mb * 1_000_000

        if device.is_withdrawing:
            # It refuses, but keeps a new token for the withdrawal, which the trial below would undo.
            device.enrol(text)
        with device.transaction(commit=False):
            join()
            terms = _terms(device) + _budget_lines(device)
        for line in terms:
            say(line)
        _confirm("Join this study?", yes)
        with device.transaction():
            join()
        warn_of_clock(device)
    say("Enrolled.")


@app.command()
def status(
    folder: FolderOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show the study, the queue and the budget."""
    with Device(folder) as device:
        link, state = device.link, device.status()
        if as_json:
            say(json.dumps(link.model_dump(exclude={"token"}) | asdict(state)))
            return
        full = ", full" if device.queue.is_full else ""
        lines = [
            *_terms(device),
            f"Queue: {count(state.queued, 'record')} waiting, {state.rejected} rejected, "
            f"{state.queued_bytes / 1e6:.2f} of {state.max_bytes / 1e6:g} MB{full}.",
            f"Last upload: {_when(state.last_contact) if state.last_contact else 'never'}.",
            *_budget_lines(device),
        ]
        warn_of_clock(device)
    if state.withdrawing:
        lines.append("Withdrawing: the server has not been told yet. Run `privsdk study withdraw`.")
    for line in lines:
        say(line)


@app.command("budget")
def show_budget(
    folder: FolderOption = None, epsilon: EpsilonOption = None, budget: BudgetOption = None
) -> None:
    """Show or set this device's privacy budget."""
    with Device(folder) as device:
        if epsilon is not None or budget is not None:
            device.set_privacy(epsilon, budget)
        for line in _budget_lines(device) or ["No noise is added, and no epsilon has been spent."]:
            say(line)


@app.command()
def preview(
    epsilon: Annotated[float, typer.Option(help="Of one record.")],
    records: Annotated[int, typer.Option(min=1, max=10**6, help="For each person: one a period.")],
    participants: Annotated[int, typer.Option(min=1, max=10**9)] = 1,
    model: Annotated[str, typer.Option(help="A name, id or folder.")] = "default",
) -> None:
    """Show the total epsilon and the expected error of a study that is being planned."""
    validate_settings(epsilon=epsilon)
    for line in make_preview(load_model(model).card, epsilon, records, participants).lines():
        say(line)


@app.command()
def queue(
    files: Annotated[list[Path], typer.Argument(help="Files that `privsdk extract` wrote.", readable=False)],
    folder: FolderOption = None,
    task: Annotated[str | None, typer.Option(help="The prompted task, if any.")] = None,
    date: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], help="The day of recording, if not today.")
    ] = None,
) -> None:
    """Queue feature files as one listening session: all of them, or none."""
    validate_settings(task=task)
    with Device(folder) as device:
        device.check()
        at = date.replace(tzinfo=UTC).timestamp() if date else None
        if at is not None and device.epsilon:
            raise PrivsdkError("with noise, speech joins the open period; leave --date out")
        if at is not None and not 0 <= at < device.clock() + 24 * 3600:
            raise PrivsdkError(f"--date {date:%Y-%m-%d} is not between 1970 and today")
        at = device.clock() if at is None else at
        with device.transaction():
            before, added, repeated = len(device.queue.ids()), 0, []
            for file in dict.fromkeys(files):
                if _add_file(device, file, task, at):
                    added += 1
                else:
                    repeated.append(file)
            if added:
                device.flush()
            state = device.status()
        warn_of_clock(device)
        period_end = (at // device.period_seconds + 1) * device.period_seconds
    for file in repeated:
        say(f"warning: {file}: this recording was already queued, and is skipped", err=True)
    if state.epsilon:
        say(f"Added to the period that ends at {_when(period_end)}." if added else "Nothing was added.")
    else:
        say(f"Queued {count(state.queued - before, 'record')}.")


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
def withdraw(folder: FolderOption = None, attempts: AttemptsOption = 3, yes: _Yes = False) -> None:
    """Leave the study, and delete your data here and on its server."""
    with Device(folder) as device:
        name = device.link.name
        _confirm(f"Delete all your data from {name}?", yes)
        try:
            upload.withdraw(device, attempts)
        except PrivsdkError as error:
            if not device.is_withdrawing:
                raise
            cause = error.cause if isinstance(error, upload.Unavailable) else error
            raise PrivsdkError(
                f"{cause}; recording has stopped, and the next `privsdk upload` finishes the withdrawal"
            ) from error
    say(f"Withdrawn from {name}, and your data deleted.")


@app.command()
def leave(folder: FolderOption = None, yes: _Yes = False) -> None:
    """Forget the study without telling it. It keeps what it has; what is unsent is deleted."""
    with Device(folder) as device:
        name, state = device.link.name, device.status()
        unsent = count(state.queued + state.rejected, "unsent record")
        _confirm(f"Forget {name}, delete {unsent}, and give up withdrawing from this device?", yes)
        device.forget()
    say(f"Left {name}.")


def _add_file(device: Device, file: Path, task: str | None, at: float) -> bool:
    meta = read_meta(file)
    # Under any name and in any format, `extract` states the same hash of its input. `listen` has no input.
    if not (name := meta.input_sha256):
        with reading(file) as content:
            name = hashlib.file_digest(content, "sha256").hexdigest()
    try:
        return device.add_recording(meta, read_blocks(file), name, task, at)
    except PrivsdkError as error:
        raise PrivsdkError(f"{file}: {str(error).removeprefix(f'{file}: ')}") from error


def _confirm(question: str, yes: bool) -> None:
    if yes:
        return
    say(question)
    typer.confirm("Go on", abort=True)


def _when(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M} UTC"


def _terms(device: Device) -> list[str]:
    link, sends = device.link, _LEVELS[device.link.level]
    if device.epsilon:
        sends = f"one mean vector with noise every {count(link.period_hours, 'hour')}"
    listens = "all the time" if link.listen == link.every else f"{link.listen} s in every {link.every} s"
    return [
        f"Study: {link.name}, at {link.server}, consent form {link.consent}.",
        f"Listens: {listens}, while `privsdk listen` runs.",
        f"Sends: {sends}; never audio.",
        f"Model: {link.model}. {device.model.card.privacy}",
    ]


def _budget_lines(device: Device) -> list[str]:
    ledger = device.ledger
    if ledger.budget is None:
        return []
    spent = f"Budget: epsilon {ledger.spent:.10g} of {ledger.budget:.10g} spent."
    if not (epsilon := device.epsilon):
        return [spent, "No noise is being added."]
    if not (left := ledger.records_left(epsilon)):
        return [
            spent,
            "Nothing more is recorded until `privsdk study budget --budget TOTAL` raises it.",
        ]
    forecast = make_preview(device.model.card, epsilon, left, clip=device.link.clip)
    return [f"{spent} It covers {count(left, 'more period')}.", *forecast.lines()]
