"""A microphone, through PortAudio. It is open only while it is listened to."""

import queue
import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from privsdk._core.errors import PrivsdkError
from privsdk._device.listening.stop import POLL_SECONDS, Stop

_BLOCKS_PER_SECOND = 10
_BACKLOG_SECONDS = 60
_STALL_SECONDS = 10
# An audio interface may have its microphone on either of its first two channels.
_MAX_CHANNELS = 2
_LIST = "see `privsdk listen --list-devices`"


@dataclass(frozen=True)
class Input:
    number: int
    name: str
    channels: int
    sample_rate: int
    is_default: bool


def list_inputs() -> list[Input]:
    portaudio = _portaudio()
    default = portaudio.default.device[0]
    inputs = [
        Input(number, found["name"], channels, round(found["default_samplerate"]), number == default)
        for number, found in enumerate(portaudio.query_devices())
        if (channels := found["max_input_channels"])
    ]
    if not inputs:
        raise PrivsdkError(
            "no microphone was found; connect one and let this program use it, or pipe audio in with --stdin"
        )
    return inputs


def choose_input(inputs: list[Input], wanted: str | None) -> Input:
    """Find the default input, or else one by its number, its name or a part of its name."""
    if wanted is None:
        found = [each for each in inputs if each.is_default]
    elif wanted.isdecimal():
        found = [each for each in inputs if each.number == int(wanted)]
    else:
        found = [each for each in inputs if wanted.casefold() in each.name.casefold()]
        found = [each for each in found if len(each.name) == len(wanted)] or found
    if len(found) == 1:
        return found[0]
    cause = (
        "there is no default microphone"
        if wanted is None
        else f"{len(found) or 'no'} microphones match {wanted}"
    )
    raise PrivsdkError(f"{cause}; give --device with a number, and {_LIST}")


class Microphone:
    def __init__(self, chosen: Input, sample_rate: int | None, stop: Stop) -> None:
        self.name = chosen.name
        self.sample_rate = sample_rate or chosen.sample_rate
        self.warnings: list[str] = []
        self._input, self._stop = chosen, stop
        self._began = time.monotonic()

    def wait_until(self, seconds: float) -> float | None:
        self._stop.wait(self._began + seconds - time.monotonic())
        return None if self._stop.requested else time.monotonic() - self._began

    def record(self, frames: int) -> Generator[NDArray, None, None]:
        portaudio = _portaudio()
        blocks: queue.Queue[NDArray] = queue.Queue(_BACKLOG_SECONDS * _BLOCKS_PER_SECOND)
        self.warnings = []

        def receive(block: NDArray, _frames: int, _clock: object, status: Any) -> None:
            if status.input_overflow or blocks.full():
                self.warnings = ["some audio was lost, as the computer could not keep up"]
            if not blocks.full():
                blocks.put(block.copy())

        try:
            with portaudio.InputStream(
                device=self._input.number,
                samplerate=self.sample_rate,
                channels=min(self._input.channels, _MAX_CHANNELS),
                blocksize=self.sample_rate // _BLOCKS_PER_SECOND,
                callback=receive,
            ):
                while frames > 0 and (block := self._next(blocks)) is not None:
                    yield block[:frames]
                    frames -= len(block)
        except portaudio.PortAudioError as error:
            raise PrivsdkError(
                f"{self.name}: cannot record ({error.args[0]}); close other programs that use it, or {_LIST}"
            ) from error
        while frames > 0 and not blocks.empty():
            yield (block := blocks.get())[:frames]
            frames -= len(block)

    def _next(self, blocks: queue.Queue[NDArray]) -> NDArray | None:
        for _ in range(round(_STALL_SECONDS / POLL_SECONDS)):
            if self._stop.requested:
                return None
            with suppress(queue.Empty):
                return blocks.get(timeout=POLL_SECONDS)
        raise PrivsdkError(f"{self.name}: stopped delivering audio; connect it again and start anew")


def _portaudio() -> Any:
    try:
        import sounddevice
    except OSError as error:
        raise PrivsdkError(
            "the PortAudio library is missing; install it (on Debian or Ubuntu: apt install libportaudio2), "
            "or pipe audio in with --stdin"
        ) from error
    except Exception as error:
        # The import starts PortAudio. If that fails, the class of its error cannot be imported either.
        if type(error).__name__ != "PortAudioError":
            raise
        raise PrivsdkError(
            f"PortAudio cannot start ({error.args[0]}); check that the sound system is running, "
            "or pipe audio in with --stdin"
        ) from error
    return sounddevice
