"""The participant's voice, learned from their first prompted tasks. Nothing here is ever sent."""

from dataclasses import dataclass

import numpy as np

from privsdk._core.database import Database
from privsdk._core.errors import PrivsdkError
from privsdk._core.measures import is_talk
from privsdk._voice.embedding import NEWEST_SPEAKER_MODEL, Embeddings, load_speaker_model
from privsdk._voice.enrolment import MIN_SECONDS, TwoPeople, Voice, seconds_of

TWO_PEOPLE = (
    "your tasks sound like two people, so your voice will be learned from the next ones; do them alone"
)


@dataclass(frozen=True)
class VoiceStatus:
    enrolled: bool
    seconds: float
    """Of speech in the prompted tasks so far."""
    needed_seconds: float = MIN_SECONDS


class OwnVoice:
    """The database has a row for it only if the study checks who speaks, which is settled at joining."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def begin(self) -> None:
        self._database.run("INSERT INTO voice VALUES (?, ?, NULL)", NEWEST_SPEAKER_MODEL, b"")

    def status(self) -> VoiceStatus | None:
        for model, embeddings, text in self._database.run("SELECT model, embeddings, voice FROM voice"):
            seconds = self._parse(text).seconds if text else seconds_of(_as_rows(embeddings, model))
            return VoiceStatus(bool(text), seconds)
        return None

    def for_listening(self) -> Voice | None:
        """Return None in a study without the check, and raise while the voice is not known."""
        if not (status := self.status()):
            return None
        if not status.enrolled:
            raise PrivsdkError(
                f"listening waits until this device knows your voice ({int(status.seconds)} of {MIN_SECONDS} "
                "s of speech so far); first do a spoken task with `privsdk listen --task NAME`"
            )
        return self._parse(self._database.value("SELECT voice FROM voice"))

    def model_to_learn(self, kind: str | None) -> str | None:
        """Return the speaker model that should hear this kind of task, while the voice is not known."""
        return self._database.value("SELECT model FROM voice WHERE voice IS NULL") if is_talk(kind) else None

    def learn(self, rows: Embeddings) -> bool:
        """Add a usable task's speech. Return False, and start again, if all of it sounds like two people."""
        with self._database.transaction():
            for model, earlier in self._database.run(
                "SELECT model, embeddings FROM voice WHERE voice IS NULL"
            ):
                embeddings = earlier + rows.astype("<f4").tobytes()
                if seconds_of(rows := _as_rows(embeddings, model)) < MIN_SECONDS:
                    self._database.run("UPDATE voice SET embeddings = ?", embeddings)
                    break
                self._database.run("UPDATE voice SET embeddings = ?", b"")
                try:
                    self._database.run(
                        "UPDATE voice SET voice = ?", Voice._from_rows(rows, "", model)._to_json()
                    )
                except TwoPeople:
                    return False
        return True

    def _parse(self, text: str) -> Voice:
        return Voice._from_json(text, self._database.path)


def _as_rows(embeddings: bytes, model: str) -> Embeddings:
    return np.frombuffer(embeddings, "<f4").reshape(-1, load_speaker_model(model).card.dimensions)
