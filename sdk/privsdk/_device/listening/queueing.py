"""Listening into the queue of a study of vectors."""

from dataclasses import replace

from privsdk._core.features import Features
from privsdk._device.device import Device
from privsdk._device.listening.loop import Heard
from privsdk._device.listening.tally import Tally
from privsdk._vectors.recorder import VectorRecorder

# Saving more often would be slow, as each save waits for the disk. A power cut loses no more than this.
_SAVE_SECONDS = 5
# Whether a stream is too noisy shows only after some pauses, so its start is held until then.
_JUDGED_AFTER_SECONDS, _LONGEST_TASK_SECONDS = 60, 600


class Queueing:
    """Hands features to the device, which makes records of them at the study's level.

    A stream that was killed while it was held is judged as a recording that ended there.
    """

    def __init__(self, device: Device, recorder: VectorRecorder, task: str | None) -> None:
        self._device, self._recorder, self._task = device, recorder, task
        held = _LONGEST_TASK_SECONDS if task else _JUDGED_AFTER_SECONDS
        self._held_seconds = 0 if recorder.model.card.detector.min_snr_db is None else held
        self._saved_seconds = 0.0
        self._parts: list[Features] = []
        self._tally = Tally()
        self._at: float | None = None
        # What an earlier run left must not get this one's verdict.
        self._settle()

    def hear(self, heard: Heard) -> None:
        self._at = heard.at
        self._parts.append(heard.features)
        self._tally.hear(heard)
        if self._tally.seconds >= _SAVE_SECONDS:
            self._save()

    def pause(self) -> None:
        try:
            self._save()
        finally:
            self._saved_seconds = 0
            self._settle()

    def _save(self) -> None:
        if self._parts:
            features = replace(Features.join(self._parts), meta=self._tally.meta())
            is_held = self._saved_seconds < self._held_seconds
            self._saved_seconds += self._tally.seconds
            self._parts, self._tally = [], Tally()
            if not is_held:
                return self._device.add(features, self._task, self._at)
            with self._device.adding(self._task, self._at) as (start, _):
                self._recorder.hold(features, self._task, start)
                if self._saved_seconds >= self._held_seconds:
                    self._settle()

    def _settle(self) -> None:
        with self._device.transaction():
            self._recorder.settle(self._task)
