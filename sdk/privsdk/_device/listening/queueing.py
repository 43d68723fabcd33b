"""Listening into the queue of a study of vectors."""

from dataclasses import replace

from privsdk._core.features import Features
from privsdk._device.device import Device
from privsdk._device.listening.loop import Heard
from privsdk._device.listening.tally import Tally

# Saving more often would be slow, as each save waits for the disk. A power cut loses no more than this.
_SAVE_SECONDS = 5
# Whether a stream is too noisy shows only after some pauses, and what is saved cannot be taken back.
_JUDGED_AFTER_SECONDS, _LONGEST_TASK_SECONDS = 60, 600


class Queueing:
    """Hands features to the device, which makes records of them at the study's level."""

    def __init__(self, device: Device, task: str | None, judges_noise: bool = False) -> None:
        self._device, self._task = device, task
        held = _LONGEST_TASK_SECONDS if task else _JUDGED_AFTER_SECONDS
        self._first_save = self._next_save = held if judges_noise else _SAVE_SECONDS
        self._parts: list[Features] = []
        self._tally = Tally()
        self._at: float | None = None

    def hear(self, heard: Heard) -> None:
        self._at = heard.at
        self._parts.append(heard.features)
        self._tally.hear(heard)
        if self._tally.seconds >= self._next_save:
            self._next_save = _SAVE_SECONDS
            self._save()

    def pause(self) -> None:
        self._next_save = self._first_save
        self._save()

    def _save(self) -> None:
        if self._parts:
            features = replace(Features.join(self._parts), meta=self._tally.meta())
            self._parts, self._tally = [], Tally()
            self._device.add(features, self._task, self._at)
