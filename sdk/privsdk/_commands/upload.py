"""`privsdk upload`."""

import time
from typing import Annotated

import typer

from privsdk._commands.study_options import AttemptsOption, FolderOption, warn_of_clock
from privsdk._commands.study_text import end_lines
from privsdk._core.terminal import count, say
from privsdk._device import upload as client
from privsdk._device.device import Device
from privsdk._device.transport import Blocked

_WATCH_SECONDS = 3600


def upload(
    folder: FolderOption = None,
    batch: Annotated[int, typer.Option(min=1, max=client.MAX_BATCH, help="Records in one request.")] = 100,
    attempts: AttemptsOption = 6,
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep running: send every hour, and a heartbeat every day.")
    ] = False,
) -> None:
    """Send queued records to the study's server, or a heartbeat if there are none."""
    with Device(folder) as device:
        if not watch:
            raise typer.Exit(1 if _send(device, batch, attempts).rejected else 0)
        while True:
            try:
                if client.is_due(device):
                    _send(device, batch, attempts)
            except Blocked as error:
                say(f"warning: {error}", err=True)
            time.sleep(_WATCH_SECONDS)


def _send(device: Device, batch: int, attempts: int) -> client.Uploaded:
    result = client.upload(device, batch, attempts)
    if result.sent or not result.is_refused:
        say(f"Sent {count(result.sent, 'record') if result.sent else 'a heartbeat'} to {device.name}.")
    for line in end_lines(device.status()):
        say(line)
    warn_of_clock(device)
    if result.corrected:
        say(
            "warning: periods that a wrong clock had counted now follow the server's time. Only records that "
            "may already have been sent cost budget; see `privsdk study budget`",
            err=True,
        )
    if result.rejected:
        rejected = count(result.rejected, "record")
        say(f"error: the server rejected {rejected}, now set aside; see `privsdk study rejected`", err=True)
    return result
