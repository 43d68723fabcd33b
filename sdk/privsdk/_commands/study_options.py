"""Options and warnings that the commands of a study share."""

from pathlib import Path
from typing import Annotated

import typer

from privsdk._change.session import Session
from privsdk._core.terminal import say
from privsdk._device.device import Device
from privsdk._device.enrolment import find_task
from privsdk._protocol.description import StudyDescription, StudyTask

FolderOption = Annotated[
    Path | None,
    typer.Option(
        "--folder",
        envvar="PRIVSDK_FOLDER",
        help="Where the enrolment, ledger and queue are kept. By default, your own folder for privsdk.",
    ),
]
EpsilonOption = Annotated[
    float | None,
    typer.Option(
        "--epsilon", help="From now on send one pooled vector a period, with noise of this epsilon."
    ),
]
BudgetOption = Annotated[
    float | None, typer.Option("--budget", help="The most epsilon that this device may spend in all.")
]
AttemptsOption = Annotated[
    int, typer.Option("--attempts", min=1, help="Give up after this many failures in a row.")
]


def choose_task(study: StudyDescription, name: str | None) -> StudyTask | None:
    if name is None and not study.listening:
        say(
            f"warning: {study.name} asks only for its tasks, and without --task this counts as unprompted "
            "speech; see `privsdk study status`",
            err=True,
        )
    return find_task(study, name)


def warn_of_session(session: Session, prefix: str = "") -> None:
    for warning in session.warnings:
        say(f"warning: {prefix}{warning}", err=True)
    if percent := round(100 * (session.others_share or 0)):
        say(f"{prefix}{percent}% of the speech was left out as another person's.", err=True)
    if session.reason:
        say(f"warning: {prefix}the session cannot be used ({session.reason}); record it again", err=True)


def warn_of_two_people() -> None:
    say(
        "warning: your tasks sound like two people, so your voice will be learned from the next ones; "
        "do them alone",
        err=True,
    )


def warn_of_clock(device: Device) -> None:
    if warning := device.clock_warning:
        say(f"warning: {warning}", err=True)
