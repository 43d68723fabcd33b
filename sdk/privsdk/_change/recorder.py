"""From a session's measures to the records of a study at the level change or measures."""

import hashlib
import math
import secrets
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from privsdk._change.baseline import Change
from privsdk._change.drafts import Drafts
from privsdk._change.session import MeasureStream, Session, measure
from privsdk._change.task_baselines import TaskBaselines
from privsdk._core.errors import PrivsdkError
from privsdk._core.features import format_of
from privsdk._core.measures import DEFAULT_KIND, MeasuresCard, is_talk, load_measures
from privsdk._core.model import describe_model
from privsdk._protocol.change import (
    NoisyChangeRecord,
    Progress,
    SessionRecord,
    noisy_change_record,
    round_distance,
)
from privsdk._protocol.description import StudyDescription, StudyTask
from privsdk._protocol.link import Link
from privsdk._protocol.noise_preview import Preview, preview_change
from privsdk._protocol.record import Noise
from privsdk._protocol.recorder import Host, ModelMissing, PreparedFile, Recorder, TaskStatus
from privsdk._voice.enrolment import Voice, hear
from privsdk._voice.own import TWO_PEOPLE, OwnVoice

_YEARS = range(2000, 2100)
_REVEALS = {
    "change": (
        "Your usual voice, the baseline, stays on this device. A change is health information, and "
        "someone who hears you on the same days could match your ups and downs."
    ),
    "measures": (
        "These measures identify a voice: with them and another recording of you, someone could tell that "
        "both are yours. They are also health information."
    ),
}
_NOISE = (
    "Your usual voice, the baseline, stays on this device. Once it is full, each epsilon covers all of one "
    "period's speech. The speech that fills it is covered by the total."
)


def _pinned_measures(link: Link) -> MeasuresCard:
    with suppress(PrivsdkError):
        if (card := load_measures(link.model).card).hash == link.hash:
            return card
    raise ModelMissing(
        f"the study uses the measures {describe_model(link.model, link.hash)}, which this release lacks; "
        "upgrade privsdk"
    )


def _require_datable(day: date) -> None:
    if day.year not in _YEARS:
        raise PrivsdkError(f"a session cannot be dated {day}; check the date, or this device's clock")


def session_notes(session: Session, prefix: str = "") -> list[str]:
    """Return what the participant should be told about a session."""
    notes = [f"warning: {prefix}{warning}" for warning in session.warnings]
    if percent := round(100 * (session.others_share or 0)):
        notes.append(f"{prefix}{percent}% of the speech was left out as another person's.")
    if session.reason:
        notes.append(f"warning: {prefix}the session cannot be used ({session.reason}); record it again")
    return notes


class ChangeRecorder(Recorder):
    needs_description = True
    mean_of = "change"

    def __init__(self, device: Host, link: Link) -> None:
        super().__init__(device, link)
        self._baselines, self._drafts = TaskBaselines(device.database), Drafts(device.database)
        self._voice = OwnVoice(device.database)

    @property
    def _card(self) -> MeasuresCard:
        return _pinned_measures(self._link)

    @property
    def _study(self) -> StudyDescription:
        study = self._device.description
        assert study, "a device joins a study of change only with its description"
        return study

    def needs_download(self, model: str | None) -> bool:
        if model:
            raise PrivsdkError(f"{self._link.name} uses the bundled measures; leave --model out")
        return False

    def require_model(self) -> None:
        _pinned_measures(self._link)

    def require_noise_allowed(self) -> None:
        if not self._link.epsilon:
            raise PrivsdkError(
                f"{self._link.name} follows each person, which noise would hide; leave --epsilon out"
            )

    def checks_voice(self, study: StudyDescription | None) -> bool:
        return bool(study and study.listening and any(is_talk(task.kind) for task in study.tasks))

    def privacy_lines(self) -> list[str]:
        return [_NOISE if self._device.epsilon else _REVEALS[self._link.level]]

    def preview(self, epsilon: float, records: int) -> Preview:
        return preview_change(epsilon, records, clip=self._link.clip)

    def tasks(self, is_running: bool) -> list[TaskStatus]:
        return self._baselines.statuses(self._study, self._device.today, is_running)

    def find_task(self, name: str | None) -> StudyTask | None:
        """Return the study's task of that name in any letter case. No name means unprompted speech."""
        if name is None:
            return None
        study = self._study
        for task in study.tasks:
            if task.name.lower() == name.strip().lower():
                return task
        names = ", ".join(task.name for task in study.tasks)
        way_out = f"give one of: {names}" if names else "leave --task out"
        raise PrivsdkError(f"{study.name} has no task {name}; {way_out}")

    def stream(self, sample_rate: int, task: StudyTask | None, voice: Voice | None) -> MeasureStream:
        kind = task.kind if task else DEFAULT_KIND
        return MeasureStream(sample_rate, task=kind, voice=voice, measures=self._card.id, prompted=bool(task))

    def add(self, heard: Session, task: str | None, start: int, day: date) -> None:
        if not isinstance(heard, Session) or heard.measures_id != self._link.model:
            raise PrivsdkError(f"{self._study.name} follows change; give a Session of {self._link.model}")
        if task is None and self._voice.for_listening() and heard.others_share is None:
            raise PrivsdkError(
                f"{self._study.name} takes only your speech; measure it with this device's voice"
            )
        self._add(heard, task, start, day)

    def add_once(self, session: Session, task: str | None, start: int, day: date) -> bool:
        """Return False if it was added before. Its values tell, so an unusable session is always new."""
        # With noise only within a period, as one period's audio must not decide what another's record holds.
        period = start if self._device.epsilon else 0
        digest = hashlib.sha256(repr((task, session.values, period)).encode()).digest()
        if is_new := session.reason is not None or self._device.buffers.note_recording(digest, start):
            self.add(session, task, start, day)
        return is_new

    def prepare(self, file: Path, task: str | None, track: int | None, channel: int | None) -> PreparedFile:
        chosen = self.find_task(task)
        task, voice = (chosen.name, None) if chosen else (None, self._voice.for_listening())
        if format_of(file):
            raise PrivsdkError(
                f"{file}: this study follows change; give the recording, and not a feature file"
            )
        kind = chosen.kind if chosen else DEFAULT_KIND
        session = measure(
            file,
            task=kind,
            track=track,
            channel=channel,
            voice=voice,
            measures=self._card.id,
            prompted=bool(chosen),
        )
        model = self._voice.model_to_learn(kind) if chosen and not session.reason else None
        embeddings = hear(file, None, track, channel, model) if model else None
        notes = session_notes(session, f"{file}: ")

        def add(start: int, day: date) -> bool:
            is_new = self.add_once(session, task, start, day)
            if is_new and embeddings is not None and not self._voice.learn(embeddings):
                notes.append(f"warning: {TWO_PEOPLE}")
            return is_new

        return PreparedFile(task, add, notes)

    def begin_listening(self, at: float, until: float) -> str:
        """Queue what listening had saved when it was killed, and return the id of a new draft.

        If the draft is still there at `until`, whatever next uses the device queues it.
        """
        _require_datable(day := date.fromtimestamp(at))
        with self._device.database.transaction():
            self.queue_ended(math.inf)
        with self._device.database.transaction():
            self._device.require_open(day)
            return self._drafts.begin(at, until)

    def save_listening(self, draft: str, session: Session, *, is_last: bool = False) -> bool:
        """Return False if the draft has been queued or deleted since. Later speech is then not kept."""
        with self._device.database.transaction():
            if (is_saved := self._drafts.save(draft, session)) and is_last:
                self.queue_ended(math.inf)
            return is_saved

    def queue_ended(self, now: float) -> int:
        """The study was open when the drafts began, so nothing refuses them now."""
        drafts = self._drafts.take(now)
        for session, at in drafts:
            self._add(session, None, self._link.period_start(at), date.fromtimestamp(at))
        return len(drafts)

    def noisy(self, start: int) -> NoisyChangeRecord:
        assert self._device.epsilon and self._link.clip
        means = []
        if kept := self._device.buffers.get(start, ""):
            sums, counts = kept.total.reshape(2, -1)
            means.append((sums / np.maximum(counts, 1)).tolist())
        return noisy_change_record(
            means,
            len(self._card.measures),
            Noise(epsilon=self._device.epsilon, clip=self._link.clip),
            model_id=self._card.id,
            model_hash=self._card.hash,
            # Not a baseline's own id: when that began depends on the audio, and would escape the noise.
            baseline=self._device.joining_id,
            period_start=start,
            period_hours=self._link.period_hours,
        )

    def _add(self, session: Session, task: str | None, start: int, day: date) -> None:
        """Fill the task's baseline, or else compare the session with it."""
        _require_datable(day)
        baseline = self._baselines.get(task, self._study.baseline_sessions)
        change = baseline.compare(session) if baseline.ready and not session.reason else None
        self._baselines.add(task, baseline, session, day, self._device.today)
        if not self._device.epsilon:
            is_filling = not (change or session.reason)
            progress = Progress(filled=baseline.filled, needed=baseline.sessions) if is_filling else None
            fields = {"baseline": baseline.id, "task": task, "progress": progress, "reason": session.reason}
            self._device.queue.put(self._record(session, change, day, fields))
        elif change:
            self._keep(change, start)

    def _keep(self, change: Change, start: int) -> None:
        """Add to the period's sum of each measure, and to the number of sessions that gave it."""
        values = [
            None if measure.sensitive and change.conditions_changed else change.values[measure.name]
            for measure in self._card.measures
        ]
        row = [value or 0 for value in values] + [value is not None for value in values]
        self._device.buffers.add(start, "", np.array([row], np.float64), "no speech")

    def _record(
        self, session: Session, change: Change | None, day: date, fields: dict[str, Any]
    ) -> SessionRecord:
        if change:
            fields = fields | {
                "change": self._rounded(change.values, ".3f"),
                "distance": round_distance(change.distance),
                "conditions_changed": change.conditions_changed,
            }
        # A silent session has no share of other people's speech. Sending 0 would hide a rise in it.
        if session.others_share is not None and (session.others_share or not session.reason):
            fields = fields | {"others_percent": 10 * round(10 * session.others_share)}
        if self._link.level == "measures" and session.reason is None:
            fields = fields | {"measures": self._rounded(session.values, ".5g")}
        return SessionRecord(
            id=secrets.token_hex(16),
            model_id=self._card.id,
            model_hash=self._card.hash,
            level="measures" if self._link.level == "measures" else "change",
            day=day.isoformat(),
            order=self._baselines.next_order(day),
            **fields,
        )

    def _rounded(self, values: dict[str, float | None], spec: str) -> list[float | None]:
        return [
            None if values[name] is None else float(format(values[name], spec)) for name in self._card.names
        ]
