"""From a session's measures to the records of a study at the level change or measures."""

import hashlib
import math
from datetime import date
from pathlib import Path

import numpy as np

from privsdk._change.baseline import Change
from privsdk._change.drafts import Drafts
from privsdk._change.remeasuring import measured_with
from privsdk._change.session import MeasureStream, Session, measure
from privsdk._change.session_records import session_record
from privsdk._change.task_baselines import TaskBaselines
from privsdk._core.errors import PrivsdkError
from privsdk._core.features import format_of
from privsdk._core.measures import DEFAULT_KIND, MeasuresCard, bundled_measures, is_talk, load_measures
from privsdk._core.model import describe_model
from privsdk._protocol.change import (
    FORMAT_VERSION,
    NoisyChangeRecord,
    noisy_change_record,
)
from privsdk._protocol.description import StudyDescription, StudyTask, record_version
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
_ENDPOINTS = (
    "For {}, it also sends the change in percent or in its unit. That shows how much your voice usually "
    "varies, and can show its usual level, which makes it easier to tell that two sets of records are both "
    "yours."
)
_ADVICE = {
    "too short": "that was a little short; record it again",
    "too little speech": "that was a little short; record it again",
    "wrong task": "that did not sound like this task; record it again",
    "too noisy": "record it again somewhere quieter",
}


def _bundled(measures_id: str, measures_hash: str) -> MeasuresCard | None:
    card = load_measures(measures_id).card if measures_id in bundled_measures() else None
    return card if card and card.hash == measures_hash else None


def _require_datable(day: date) -> None:
    if day.year not in _YEARS:
        raise PrivsdkError(f"a session cannot be dated {day}; check the date, or this device's clock")


def session_notes(session: Session, prefix: str = "") -> list[str]:
    """Return what the participant should be told about a session."""
    notes = [f"warning: {prefix}{warning}" for warning in session.warnings]
    if percent := round(100 * (session.others_share or 0)):
        notes.append(f"{prefix}{percent}% of the speech was left out as another person's.")
    if session.reason:
        advice = _ADVICE.get(session.reason, "record it again")
        notes.append(f"warning: {prefix}the session cannot be used ({session.reason}); {advice}")
    return notes


class ChangeRecorder(Recorder):
    needs_description = True
    mean_of = "change"

    def __init__(self, device: Host, link: Link) -> None:
        super().__init__(device, link)
        self._baselines, self._drafts = TaskBaselines(device.database), Drafts(device.database)
        self._voice = OwnVoice(device.database)

    def _versions(self) -> list[tuple[MeasuresCard, list[StudyTask]]]:
        """Return those of the study's measures that this release has, each with its tasks. The last is used.

        With noise a study never moves, as a second baseline would have to be paid for.
        """
        link, study = self._link, self._description
        moves = [] if link.epsilon else [(move.model, move.hash, move.tasks) for move in study.moves]
        named = [(link.model, link.hash, study.tasks), *moves]
        if found := [(card, tasks) for name, digest, tasks in named if (card := _bundled(name, digest))]:
            return found
        raise ModelMissing(
            f"the study uses the measures {describe_model(*named[-1][:2])}, which this release lacks; "
            "upgrade privsdk"
        )

    @property
    def _card(self) -> MeasuresCard:
        return self._versions()[-1][0]

    @property
    def measures_id(self) -> str:
        return self._card.id

    @property
    def study_tasks(self) -> list[StudyTask]:
        card, tasks = self._versions()[-1]
        return [task for task in tasks if task.kind in card.kinds]

    @property
    def _description(self) -> StudyDescription:
        study = self._device.description
        assert study, "a device joins a study of change only with its description"
        return study

    @property
    def _study(self) -> StudyDescription:
        """With the tasks that this device asks for."""
        return self._description.model_copy(update={"tasks": self.study_tasks})

    def needs_download(self, model: str | None) -> bool:
        if model:
            raise PrivsdkError(f"{self._link.name} uses the bundled measures; leave --model out")
        return False

    def require_model(self) -> None:
        self._versions()

    def require_noise_allowed(self) -> None:
        if not self._link.epsilon:
            raise PrivsdkError(
                f"{self._link.name} follows each person, which noise would hide; leave --epsilon out"
            )

    def checks_voice(self, study: StudyDescription | None) -> bool:
        return bool(study and study.listening and any(is_talk(task.kind) for task in self.study_tasks))

    def privacy_lines(self) -> list[str]:
        named = [
            f"{name.replace('_', ' ')} in {task or 'listening'}" for name, task in self._link.named_endpoints
        ]
        endpoints = [_ENDPOINTS.format(" and ".join(named))] if named else []
        return [_NOISE if self._device.epsilon else _REVEALS[self._link.level], *endpoints]

    def preview(self, epsilon: float, records: int) -> Preview:
        return preview_change(epsilon, records, clip=self._link.clip)

    def tasks(self, is_running: bool) -> list[TaskStatus]:
        return self._baselines.statuses(self._study, self._card.id, self._device.today, is_running)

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

    def add(self, heard: Session, task: str | None, start: int, day: date, redo: bool = False) -> None:
        name, current = self._description.name, self._card.id
        if not isinstance(heard, Session):
            raise PrivsdkError(f"{name} follows change; give a Session of {current}")
        if not self._takes(session := measured_with(heard, current) or heard, task):
            raise PrivsdkError(f"{name} is on {current}; record it again, with measures=device.measures_id")
        if task is None and self._voice.for_listening() and session.others_share is None:
            raise PrivsdkError(f"{name} takes only your speech; measure it with this device's voice")
        self._add(session, task, start, day, redo)

    def _takes(self, session: Session, task: str | None) -> bool:
        """A session that began before the study moved counts, unless its task's baseline has moved too."""
        *earlier, current = (card.id for card, _ in self._versions())
        own = session.measures_id
        return own == current or (own in earlier and self._baselines.measures_id(task) in (None, own))

    def add_once(self, session: Session, task: str | None, start: int, day: date, redo: bool) -> bool:
        """Return False if it was added before. Its values tell, so an unusable session is always new."""
        # With noise only within a period, as one period's audio must not decide what another's record holds.
        period = start if self._device.epsilon else 0
        digest = hashlib.sha256(repr((task, session.values, period)).encode()).digest()
        if is_new := session.reason is not None or self._device.buffers.note_recording(digest, start):
            self.add(session, task, start, day, redo)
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

        def add(start: int, day: date, redo: bool) -> bool:
            is_new = self.add_once(session, task, start, day, redo)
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
            if self._takes(session, None):
                self._add(session, None, self._link.period_start(at), date.fromtimestamp(at))
        return len(drafts)

    def noisy(self, start: int) -> NoisyChangeRecord:
        assert self._device.epsilon and self._link.clip
        means = []
        if kept := self._device.buffers.of_period(start):
            sums, counts = np.sum([buffer.total for buffer in kept], axis=0).reshape(2, -1)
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

    def _add(self, session: Session, task: str | None, start: int, day: date, redo: bool = False) -> None:
        """Fill the task's baseline, or else compare the session with it."""
        _require_datable(day)
        study = self._description
        baseline = self._baselines.get(task, study.baseline_sessions, session.measures_id)
        redo = bool(redo and task and not session.reason and self._baselines.take_back(task, baseline, day))
        change = baseline.compare(session) if baseline.ready and not session.reason else None
        self._baselines.add(task, baseline, session, day, self._device.today)
        if self._device.epsilon:
            return self._keep(change, start, f"{day} {task or ''}", redo)
        version, order = record_version(study, FORMAT_VERSION), self._baselines.next_order(day)
        self._device.queue.put(
            session_record(
                self._link, version, session, baseline, change, task=task, day=day, order=order, redo=redo
            )
        )

    def _keep(self, change: Change | None, start: int, key: str, redo: bool) -> None:
        """Add to the period's sum of each measure, and to the number of sessions that gave it."""
        if redo and (replaced := self._device.buffers.get(start, key)):
            self._device.buffers.remove(replaced)
        if not change:
            return
        values = [
            None if measure.sensitive and change.conditions_changed else change.values[measure.name]
            for measure in self._card.measures
        ]
        row = [value or 0 for value in values] + [value is not None for value in values]
        self._device.buffers.add(start, key, np.array([row], np.float64), "no speech")
