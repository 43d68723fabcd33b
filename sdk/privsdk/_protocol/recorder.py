"""What a device asks of a kind of study, and what it gives that kind's recorder to work with."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, ClassVar, Protocol

from privsdk._core.database import Database
from privsdk._core.errors import PrivsdkError
from privsdk._protocol.buffers import PeriodBuffers
from privsdk._protocol.change import ChangeRecord, NoisyChangeRecord
from privsdk._protocol.description import StudyDescription, StudyTask
from privsdk._protocol.link import Link
from privsdk._protocol.noise_preview import Preview
from privsdk._protocol.record import Record


class ModelMissing(PrivsdkError):
    """The model that the study pins is not where it was."""


@dataclass(frozen=True)
class TaskStatus:
    name: str | None
    """None for unprompted listening."""
    due: bool
    filled: int
    needed: int
    last_day: str | None
    """Of a usable session."""


@dataclass(frozen=True)
class PreparedFile:
    """A file that is ready to be added. The slow work is done, as other processes wait for a transaction."""

    task: str | None
    add: Callable[[int, date, bool], bool]
    """Takes the period's start, the day and `redo`. For a file that was added before, it returns False."""
    notes: list[str] = field(default_factory=list)
    """Lines for the participant, which `add` may extend."""


class RecordQueue(Protocol):
    def put(self, record: Record | ChangeRecord) -> None: ...

    def require_room(self, more_bytes: int = 0) -> None: ...


class Host(Protocol):
    """The device, as its recorder sees it."""

    database: Database
    buffers: PeriodBuffers

    @property
    def queue(self) -> RecordQueue: ...

    @property
    def epsilon(self) -> float | None: ...

    @property
    def description(self) -> StudyDescription | None: ...

    @property
    def model_source(self) -> str | None: ...

    @property
    def joining_id(self) -> str: ...

    @property
    def today(self) -> date: ...

    def require_open(self, day: date | None = None) -> None: ...


class Recorder(ABC):
    """Turns what was heard into the records of one kind of study.

    The device calls it inside a transaction. `start` is that of a period; times are in seconds since 1970.
    """

    needs_description: ClassVar[bool]
    """Whether the study's description must be fetched before joining."""
    mean_of: ClassVar[str]
    """What a record with noise holds the mean of, in a word."""

    def __init__(self, device: Host, link: Link) -> None:
        self._device, self._link = device, link

    @abstractmethod
    def needs_download(self, model: str | None) -> bool:
        """Whether the model must come from the server. `model` is a folder that the participant gave."""

    @abstractmethod
    def require_model(self) -> None:
        """Raise `ModelMissing` unless the device has what the link pins."""

    @abstractmethod
    def require_noise_allowed(self) -> None: ...

    @abstractmethod
    def checks_voice(self, study: StudyDescription | None) -> bool:
        """Whether a device that joins now leaves other people out when it listens."""

    @abstractmethod
    def privacy_lines(self) -> list[str]:
        """What the records give away, for the participant to consent to."""

    @abstractmethod
    def preview(self, epsilon: float, records: int) -> Preview: ...

    @abstractmethod
    def add(self, heard: Any, task: str | None, start: int, day: date, redo: bool = False) -> None:
        """Take this kind's result of one recording, and refuse any other."""

    @abstractmethod
    def prepare(self, file: Path, task: str | None, track: int | None, channel: int | None) -> PreparedFile:
        """Read a file of the sort that this kind takes. It is called outside any transaction."""

    @abstractmethod
    def queue_ended(self, now: float) -> int:
        """Take in what waited for its day or period to end, and return how many records that released."""

    @abstractmethod
    def noisy(self, start: int) -> Record | NoisyChangeRecord:
        """Make the period's one record with noise."""

    def flush(self) -> int:
        """Queue what waits only for more of the same listening, and return how many records that made."""
        return 0

    @property
    def study_tasks(self) -> list[StudyTask]:
        """Those that this device asks for."""
        return []

    @property
    def measures_id(self) -> str | None:
        return None

    def tasks(self, is_running: bool) -> list[TaskStatus]:
        return []
