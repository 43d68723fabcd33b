"""Running the jobs of an `extract` run: resuming, and isolating failures."""

import hashlib
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

from privsdk._core.errors import PrivsdkError
from privsdk._core.features import Meta, Settings
from privsdk._core.files import reading
from privsdk._core.model import Model, describe_model
from privsdk._core.workers import in_processes
from privsdk._vectors.extractor import stream_file
from privsdk._vectors.formats import read_meta, write_features
from privsdk._vectors.plan import Job
from privsdk._vectors.replacing import find_earlier, protect_other_recording, protect_other_voice
from privsdk._voice.enrolment import Voice


@dataclass(frozen=True)
class Outcome:
    job: Job
    result: Meta | PrivsdkError
    resumed: bool = False


@dataclass(frozen=True)
class Choices:
    """What is the same for every job of a run, beside the model."""

    settings: Settings
    voice: Voice | None = None
    force: bool = False
    """Replace another recording's vectors."""


def extract_file(job: Job, model: Model, choices: Choices, done: Meta | None = None) -> Meta:
    """Write one output, or return `done` itself if that describes the same bytes of input."""
    with reading(job.input) as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    # An output does not record whose voice it kept, so with a voice it is always made again.
    if done and choices.voice is None and done.input_sha256 == digest:
        return done
    with closing(stream_file(job.input, model, choices.settings, choices.voice)) as parts:
        # An input that fails at once says so first, and leaves no empty folder behind.
        first = next(parts)
        approve = None
        if (earlier := find_earlier(job.output)) and not choices.force:
            protect_other_recording(job.output, earlier, digest, choices.settings)
            approve = partial(protect_other_voice, job.output) if choices.voice else None
        return write_features(job.output, chain([first], parts), digest, approve)


def run_batch(jobs: list[Job], model: Model, choices: Choices, processes: int) -> Iterator[Outcome]:
    """Yield each job's outcome as it ends. Write nothing if the run would mix models or settings."""
    work = [(job, model, choices, _earlier_result(job.output, model, choices)) for job in jobs]
    return in_processes(_attempt, work, processes)


def earlier_model_id(jobs: list[Job]) -> str | None:
    """Return the model of the run that these jobs would resume."""
    return next((meta.model_id for job in jobs if (meta := _whole_output(job.output))), None)


def _whole_output(output: Path) -> Meta | None:
    try:
        return read_meta(output)
    except PrivsdkError:
        # If anything is there, its job says what is wrong with it.
        return None


def _earlier_result(output: Path, model: Model, choices: Choices) -> Meta | None:
    meta, card, settings = _whole_output(output), model.card, choices.settings
    if meta is None or (meta.model_id, meta.model_hash, meta.settings) == (card.id, card.hash, settings):
        return meta
    if choices.force:
        return None
    raise PrivsdkError(
        f"{output}: made by {describe_model(meta.model_id, meta.model_hash)} with "
        f"{_as_options(meta.settings)}, but this run uses "
        f"{describe_model(card.id, card.hash)} with {_as_options(settings)}; "
        "resume with the same ones, choose another -o, or add --force to replace it"
    )


def _as_options(settings: Settings) -> str:
    options = settings.model_dump().items()
    return " ".join(f"--{name}" if name == "voice" else f"--{name} {value}" for name, value in options)


def _attempt(job: Job, model: Model, choices: Choices, earlier: Meta | None) -> Outcome:
    try:
        meta = extract_file(job, model, choices, earlier)
    except PrivsdkError as error:
        is_unsaid = earlier and not str(error).startswith(str(job.output))
        stale = f" ({job.output} is from an earlier run)" if is_unsaid else ""
        return Outcome(job, PrivsdkError(f"{error}{stale}"))
    return Outcome(job, meta, resumed=meta is earlier)
