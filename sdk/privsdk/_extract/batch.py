"""Running the jobs of an `extract` run: resuming, and isolating failures."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from privsdk._core.errors import PrivsdkError
from privsdk._core.features import Meta, Settings
from privsdk._core.files import reading
from privsdk._core.model import Model, describe_model, load_model
from privsdk._core.plan import Job
from privsdk._core.voice.enrolment import Voice
from privsdk._core.workers import in_processes
from privsdk._extract.extractor import stream_file
from privsdk._extract.formats import DamagedError, is_replaceable, read_meta, write_features


@dataclass(frozen=True)
class Outcome:
    job: Job
    result: Meta | PrivsdkError
    resumed: bool = False


def extract_file(
    job: Job, model: Model, settings: Settings, earlier: Meta | None = None, voice: Voice | None = None
) -> Meta:
    """Write one output, or return `earlier` itself if that describes the same bytes of input."""
    with reading(job.input) as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    # An output does not say whose voice it kept, so it cannot stand for this one.
    if earlier and voice is None and earlier.input_sha256 == digest:
        return earlier
    return write_features(job.output, stream_file(job.input, model, settings, voice), digest)


def refuse_foreign(output: Path) -> None:
    """Protect a file that happens to have the name that was derived from an input's."""
    if _is_file(output) and not is_replaceable(output):
        raise PrivsdkError(f"{output}: exists and was not written by privsdk; move it or choose another -o")


def run_batch(
    jobs: list[Job], model: Model, settings: Settings, processes: int, voice: Voice | None = None
) -> Iterator[Outcome]:
    """Yield each job's outcome as it ends. Write nothing if the run would mix models or settings."""
    work = [(job, _earlier_result(job.output, model, settings)) for job in jobs]
    if min(processes, len(jobs)) == 1:
        return (_attempt(job, model, settings, earlier, voice) for job, earlier in work)
    pinned = (model.folder, model.card.hash)
    calls = [(job, pinned, settings, earlier, voice) for job, earlier in work]
    return in_processes(_attempt_in_worker, calls, processes)


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 - Path.is_file raises where writing gives the better message


def earlier_model_id(jobs: list[Job]) -> str | None:
    """Return the model of the run that these jobs would resume."""
    return next((meta.model_id for job in jobs if (meta := _whole_output(job.output))), None)


def _whole_output(output: Path) -> Meta | None:
    try:
        return read_meta(output) if _is_file(output) else None
    except DamagedError:
        return None


def _earlier_result(output: Path, model: Model, settings: Settings) -> Meta | None:
    meta = _whole_output(output)
    if meta and (meta.model_id, meta.model_hash, meta.settings) != (model.card.id, model.card.hash, settings):
        raise PrivsdkError(
            f"{output}: made by {describe_model(meta.model_id, meta.model_hash)} with "
            f"{_as_options(meta.settings)}, but this run uses "
            f"{describe_model(model.card.id, model.card.hash)} with {_as_options(settings)}; "
            "resume with the same ones or choose another -o"
        )
    return meta


def _as_options(settings: Settings) -> str:
    options = settings.model_dump().items()
    return " ".join(f"--{name}" if name == "voice" else f"--{name} {value}" for name, value in options)


def _attempt(
    job: Job, model: Model, settings: Settings, earlier: Meta | None, voice: Voice | None
) -> Outcome:
    try:
        if earlier is None:
            refuse_foreign(job.output)
        meta = extract_file(job, model, settings, earlier, voice)
    except PrivsdkError as error:
        stale = f" ({job.output} is from an earlier run)" if earlier else ""
        return Outcome(job, PrivsdkError(f"{error}{stale}"))
    return Outcome(job, meta, resumed=meta is earlier)


@cache
def _load_pinned(folder: Path, model_hash: str) -> Model:
    model = load_model(folder)
    if model.card.hash != model_hash:
        raise PrivsdkError(f"{folder}: changed during the run; run the command again")
    return model


def _attempt_in_worker(
    job: Job, pinned: tuple[Path, str], settings: Settings, earlier: Meta | None, voice: Voice | None
) -> Outcome:
    return _attempt(job, _load_pinned(*pinned), settings, earlier, voice)
