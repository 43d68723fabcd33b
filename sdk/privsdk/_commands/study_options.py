"""Options and warnings that the commands of a study share."""

from pathlib import Path
from typing import Annotated

import typer

from privsdk._core.terminal import say
from privsdk._device.device import Device

RedoOption = Annotated[bool, typer.Option("--redo", help="Replace the day's earlier sessions of this task.")]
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


def warn_if_task_is_missing(device: Device, task: str | None) -> None:
    if task is None and (study := device.description) and not study.listening:
        say(
            f"warning: {study.name} asks only for its tasks, and without --task this counts as unprompted "
            "speech; see `privsdk study status`",
            err=True,
        )


def warn_of_clock(device: Device) -> None:
    if warning := device.clock_warning:
        say(f"warning: {warning}", err=True)
