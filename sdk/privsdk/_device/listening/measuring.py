"""Listening into the queue of a study that follows change."""

import math
from datetime import date

from numpy.typing import NDArray

from privsdk._change.recorder import ChangeRecorder
from privsdk._change.session import MeasureStream, Session
from privsdk._device.clock import midnight
from privsdk._device.device import Device
from privsdk._device.listening.display import Display
from privsdk._device.listening.loop import loudness
from privsdk._protocol.description import StudyTask
from privsdk._voice.enrolment import Enrolling, Voice

# How soon a withdrawal in another process closes the microphone, and how often listening is saved.
_CHECK_SECONDS = 5


class Measuring:
    """A session is all that was heard in one day and period, however many pauses lay between.

    If each stretch were a session, one morning would fill the baseline, and later days would look unusual.
    Unprompted listening is saved as it goes. A task is not, as half of one would pass for a change.
    """

    def __init__(
        self,
        device: Device,
        recorder: ChangeRecorder,
        task: StudyTask | None,
        sample_rate: int,
        pause_seconds: float,
        display: Display,
        voice: Voice | None = None,
        redo: bool = False,
    ) -> None:
        self.sessions: list[Session] = []
        self.heard_two_people = False
        self._voice, self._redo = voice, redo
        self._enrolling: Enrolling | None = None
        self._device, self._recorder, self._task, self._display = device, recorder, task, display
        self._sample_rate, self._pause_seconds = sample_rate, pause_seconds
        self._stream: MeasureStream | None = None
        self._draft: str | None = None
        self._saved_seconds_speech = 0.0
        self._at = self._seconds = self._checked_seconds = 0.0
        self._noisy_period_seconds = device.link.period_seconds if device.epsilon else None

    def span_start(self, moment: float) -> float:
        """Midnight does not cut a prompted task in two. With noise, the end of a period must."""
        period = moment - moment % self._noisy_period_seconds if self._noisy_period_seconds else 0
        return period if self._task else max(period, midnight(date.fromtimestamp(moment)))

    def open(self, at: float | None) -> None:
        assert at is not None
        self._end_unless_it_holds(at)
        if not self._stream:
            self._at = at

    def hear(self, chunk: NDArray, start: float) -> None:
        if not self._stream:
            if not self._task:
                self._draft = self._recorder.begin_listening(self._at, self._span_end(self._at))
                self._saved_seconds_speech = 0.0
            self._stream = self._recorder.stream(self._sample_rate, self._task, self._voice)
            model = self._device.voice.model_to_learn(self._task.kind if self._task else None)
            self._enrolling = Enrolling(self._sample_rate, "samples", model) if model else None
        self._stream.push(chunk)
        if self._enrolling:
            self._enrolling.push(chunk)
        self._seconds += len(chunk) / self._sample_rate
        if self._seconds - self._checked_seconds >= _CHECK_SECONDS:
            self._checked_seconds = self._seconds
            self._save()
            self._device.require_open(date.fromtimestamp(self._at))
        self._display.show(loudness(chunk), "listening", f"{self._seconds:.0f} s")

    def finish(self, start: float) -> None:
        self._save()
        # End the session before the pause, or an upload meanwhile might close its period without it.
        self._end_unless_it_holds(self._device.clock() + self._pause_seconds)
        self._display.show_pause(f"{self._seconds:.0f} s")

    def end(self) -> None:
        if stream := self._stream:
            self._stream, session = None, stream.flush()
            if self._task:
                self._device.add(session, self._task.name, at=self._at, redo=self._redo)
            elif not (self._draft and self._recorder.save_listening(self._draft, session, is_last=True)):
                return
            self.sessions.append(session)
            if self._enrolling and not session.reason:
                self.heard_two_people |= not self._device.voice.learn(self._enrolling.flush())

    def _end_unless_it_holds(self, moment: float) -> None:
        if self.span_start(moment) != self.span_start(self._at):
            self.end()

    def _save(self) -> None:
        if not (self._stream and self._draft):
            return
        # This covers only the blocks that have been analysed, so not the last 10 to 20 seconds.
        session = self._stream._summarise(is_long_enough=True)
        if not session.reason and session.seconds_speech != self._saved_seconds_speech:
            self._saved_seconds_speech = session.seconds_speech
            if not self._recorder.save_listening(self._draft, session):
                # Another process has queued this speech, which must not count twice.
                self._stream = None

    def _span_end(self, moment: float) -> float:
        length = self._noisy_period_seconds
        period_end = moment - moment % length + length if length else math.inf
        return min(period_end, midnight(date.fromtimestamp(moment), 1))
