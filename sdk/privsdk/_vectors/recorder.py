"""From an extractor's features to the records of a study at the level ordered, unordered or pooled."""

import hashlib
import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import lru_cache, partial
from pathlib import Path
from typing import cast

import numpy as np

from privsdk._core.card import Card
from privsdk._core.errors import PrivsdkError
from privsdk._core.features import Features, Meta
from privsdk._core.files import reading
from privsdk._core.model import Model, describe_model, load_model
from privsdk._protocol import coding
from privsdk._protocol.buffers import PeriodBuffer
from privsdk._protocol.description import StudyDescription, record_version
from privsdk._protocol.levels import RecordMaker, default_clip, require_sealing
from privsdk._protocol.link import Link
from privsdk._protocol.noise_preview import Preview, preview
from privsdk._protocol.record import FORMAT_VERSION, Level, Noise, Record
from privsdk._protocol.recorder import Host, ModelMissing, PreparedFile, Recorder
from privsdk._vectors.background import TOO_NOISY
from privsdk._vectors.formats import read_blocks, read_meta
from privsdk._vectors.held import HeldParts, Part

# A buffer that holds this many values becomes a record early. At rank 1 that is more than a day of speech.
_MAX_BUFFER_VALUES = 600_000
# Of a longer file, an unordered record is drawn from evenly spaced windows.
_MAX_FILE_VALUES = 6_000_000
_UNSEALED = (
    "This model is not sealed: the study receives data from which your voice can be recognised, and what you "
    "say may be worked out. Treat it like a recording."
)


def pinned_model(link: Link, source: str) -> Model:
    wanted = f"the study uses the model {describe_model(link.model, link.hash)}"
    way_out = "enrol with --model and the folder that the study gave you"
    try:
        model = load_model(source)
    except PrivsdkError as error:
        raise ModelMissing(f"{wanted}, which is missing or damaged; {way_out}") from error
    if (model.card.id, model.card.hash) != (link.model, link.hash):
        raise ModelMissing(f"{wanted}, not {describe_model(model.card.id, model.card.hash)}; {way_out}")
    return model


class VectorRecorder(Recorder):
    needs_description = False
    mean_of = "vector"

    def __init__(self, device: Host, link: Link) -> None:
        super().__init__(device, link)
        self._level, self._buffers = cast(Level, link.level), device.buffers
        self._held = HeldParts(device.database)
        self._load_model = lru_cache(1)(partial(pinned_model, link))

    @property
    def model(self) -> Model:
        return self._load_model(self._device.model_source or self._link.model)

    @property
    def _card(self) -> Card:
        return self.model.card

    def needs_download(self, model: str | None) -> bool:
        with suppress(ModelMissing):
            return model is None and not self.model
        return True

    def require_model(self) -> None:
        self._load_model(self._device.model_source or self._link.model)

    def require_noise_allowed(self) -> None:
        require_sealing(self._card)

    def checks_voice(self, study: StudyDescription | None) -> bool:
        return study is None or study.listening

    def privacy_lines(self) -> list[str]:
        return [
            f"Model: {self._link.model}. {self._card.privacy}",
            *([] if self._card.sealing else [_UNSEALED]),
        ]

    def preview(self, epsilon: float, records: int) -> Preview:
        return preview(self._card, epsilon, records, clip=self._link.clip)

    def add(self, heard: Features, task: str | None, start: int, day: date, redo: bool = False) -> None:
        if not isinstance(heard, Features):
            raise PrivsdkError(f"{self._link.name} takes vectors; give the Features of an Extractor")
        self._admit(heard.meta)
        self._release_if_large(self._keep_if_room(heard, task, start))

    def hold(self, heard: Features, task: str | None, start: int) -> None:
        """Save a stream's next part, which joins no record until `settle` or the end of its period."""
        self._admit(heard.meta)
        self._held.add(start, task or "", self._part(heard), keep_windows=self._keeps_windows)
        self._require_room()

    def settle(self, task: str | None) -> None:
        """Add the task's held parts, by the verdict of the last."""
        for start, own in self._held.streams():
            if own == (task or ""):
                self._settle(start, own)

    def prepare(self, file: Path, task: str | None, track: int | None, channel: int | None) -> PreparedFile:
        if track or channel:
            raise PrivsdkError(
                "this study takes feature files; give --track and --channel to `privsdk extract`"
            )
        meta = read_meta(file)
        # Under any name and in any format, `extract` states the same hash of its input. `listen` has none.
        if not (name := meta.input_sha256):
            with reading(file) as content:
                name = hashlib.file_digest(content, "sha256").hexdigest()

        def add(start: int, day: date, redo: bool) -> bool:
            try:
                return self._add_blocks(meta, read_blocks(file), name, task, start)
            except PrivsdkError as error:
                raise PrivsdkError(f"{file}: {str(error).removeprefix(f'{file}: ')}") from error

        notes = [f"warning: {file}: {each}" for each in meta.warnings if each.startswith(TOO_NOISY)]
        return PreparedFile(task, add, notes)

    def queue_ended(self, now: float) -> int:
        current = self._link.period_start(now)
        for start, task in self._held.streams():
            if start < current:
                self._settle(start, task)
        return 0 if self._device.epsilon else self._release_before(current)

    def flush(self) -> int:
        return self._release_before(math.inf)

    def noisy(self, start: int) -> Record:
        assert self._device.epsilon
        noise = Noise(
            epsilon=self._device.epsilon, clip=self._link.clip or default_clip(require_sealing(self._card))
        )
        buffer = self._buffers.get(start, "") or PeriodBuffer(start, "", 0, np.zeros(0), "no speech")
        return self._maker(start, "").noisy(buffer.total, buffer.windows, noise)

    def _settle(self, start: int, task: str) -> None:
        """The study was open and the queue had room when the parts were held, so nothing refuses them now."""
        for part in self._held.take(start, task, coding.width(self._card)):
            buffer = self._keep(part, task, start)
        self._release_if_large(buffer)

    def _release_before(self, moment: float) -> int:
        return sum(map(self._release, self._buffers.before(moment)))

    def _add_blocks(
        self, meta: Meta, blocks: Iterable[Features], name: str, task: str | None, start: int
    ) -> bool:
        """Work in flat memory. Return whether the recording is new, by its windows and its `name`."""
        self._admit(meta)
        step = 1
        if self._level == "unordered" and not self._device.epsilon:
            step = math.ceil(meta.windows * coding.width(self._card) / _MAX_FILE_VALUES) or 1
        if step > 1 and (earlier := self._buffers.get(start, task or "")):
            # The earlier windows were all kept. In one record with these thinned ones, they would dominate.
            self._release(earlier)
        # All files without speech look alike, so those count as the same only within a period and task.
        digest = hashlib.sha256(f"{name} {meta.windows or (start, task)}".encode())
        buffer = None
        for block in blocks:
            digest.update(block.vectors.tobytes() + block.starts.tobytes())
            if buffer and self._level == "ordered":
                self._release_if_large(buffer)
            buffer = self._keep_if_room(block, task, start, step)
        if buffer:
            self._release_if_large(buffer)
        return self._buffers.note_recording(digest.digest(), start)

    def _release(self, buffer: PeriodBuffer) -> int:
        """Queue the buffer's records, and return how many."""
        maker = self._maker(buffer.period_start, buffer.task)
        if not buffer.windows:
            records = [maker.missing(self._level, buffer.reason)]
        elif self._level == "pooled":
            records = [maker.pooled(buffer.total, buffer.windows)]
        else:
            rows, starts = self._buffers.windows(buffer)
            records = (
                maker.ordered(rows, starts)
                if self._level == "ordered"
                else [maker.unordered(rows, buffer.windows)]
            )
        for record in records:
            self._device.queue.put(record)
        self._buffers.remove(buffer)
        return len(records)

    def _admit(self, meta: Meta) -> None:
        if (meta.model_id, meta.model_hash) != (self._card.id, self._card.hash):
            raise PrivsdkError(
                f"made by the model {describe_model(meta.model_id, meta.model_hash)}, and the study uses "
                f"{describe_model(self._card.id, self._card.hash)}; extract with that one"
            )
        if meta.settings.vad != "auto":
            raise PrivsdkError("speech detection was off, and a record holds speech only; use --vad auto")

    @property
    def _keeps_windows(self) -> bool:
        return not self._device.epsilon and self._level != "pooled"

    def _part(self, features: Features) -> Part:
        meta, rows = features.meta, coding.to_rows(features.vectors, self._card)
        is_too_noisy = any(warning.startswith(TOO_NOISY) for warning in meta.warnings)
        return Part(rows, features.starts, meta.reason or "no speech", is_too_noisy)

    def _keep(self, part: Part, task: str | None, start: int, step: int = 1) -> PeriodBuffer:
        # The server cannot tell, and would score what `assess` withholds.
        if part.is_too_noisy:
            part = replace(part, rows=part.rows[:0], reason="too noisy")
        if self._device.epsilon:
            return self._buffers.add(start, "", part.rows, "no speech")
        buffer = self._buffers.add(start, task or "", part.rows, part.reason)
        if self._keeps_windows and len(part.rows):
            self._buffers.keep_windows(buffer, part.rows[::step], part.starts[::step])
        return buffer

    def _keep_if_room(self, features: Features, task: str | None, start: int, step: int = 1) -> PeriodBuffer:
        """A refusal undoes the transaction."""
        buffer = self._keep(self._part(features), task, start, step)
        self._require_room()
        return buffer

    def _require_room(self) -> None:
        if self._keeps_windows:
            waiting = [self._held.windows, *(each.windows for each in self._buffers.before(math.inf))]
            most_bytes = partial(self._maker(0, "").most_bytes, self._level)
            self._device.queue.require_room(sum(map(most_bytes, filter(None, waiting))))

    def _release_if_large(self, buffer: PeriodBuffer) -> None:
        if self._keeps_windows and buffer.windows * len(buffer.total) >= _MAX_BUFFER_VALUES:
            self._release(buffer)

    def _maker(self, period_start: int, task: str) -> RecordMaker:
        version = record_version(self._device.description, FORMAT_VERSION)
        return RecordMaker(self._card, period_start, self._link.period_hours, task or None, version=version)
