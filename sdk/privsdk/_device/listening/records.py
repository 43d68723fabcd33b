"""Listening into a study's queue."""

from dataclasses import replace

from privsdk._core.features import Features
from privsdk._device.device import Device
from privsdk._device.listening.loop import Heard
from privsdk._device.listening.tally import Tally

# Each save waits for the disk. This is also the most that a power cut can take.
_SAVE_SECONDS = 5


class Records:
    """Hands features to the device, which makes records of them at the study's level."""

    def __init__(self, device: Device, task: str | None) -> None:
        self._device, self._task = device, task
        self._parts: list[Features] = []
        self._tally = Tally()
        self._at: float | None = None

    def hear(self, heard: Heard) -> None:
        self._at = heard.at
        self._parts.append(heard.features)
        self._tally.hear(heard)
        if self._tally.seconds >= _SAVE_SECONDS:
            self.pause()

    def pause(self) -> None:
        if self._parts:
            features = replace(Features.join(self._parts), meta=self._tally.meta())
            self._parts, self._tally = [], Tally()
            self._device.add(features, self._task, self._at)
