"""Running the jobs of an `extract` run: resuming, isolating failures and using several processes."""

import hashlib
import os
import signal
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from privsdk._errors import PrivsdkError
from privsdk._extractor import stream_file
from privsdk._features import Meta, Settings
from privsdk._files import reading
from privsdk._formats import DamagedError, is_replaceable, read_meta, write_features
from privsdk._model import Model, describe_model, load_model
from privsdk._plan import Job


@dataclass(frozen=True)
class Outcome:
    job: Job
    result: Meta | PrivsdkError
    resumed: bool = False


def extract_file(job: Job, model: Model, settings: Settings, earlier: Meta | None = None) -> Meta:
    """Write one output, or return `earlier` itself if that describes the same bytes of input."""
    with reading(job.input) as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if earlier and earlier.input_sha256 == digest:
        return earlier
    return write_features(job.output, stream_file(job.input, model, settings), digest)


def refuse_foreign(output: Path) -> None:
    """Protect a file that happens to have the name that was derived from an input's."""
    if _is_file(output) and not is_replaceable(output):
        raise PrivsdkError(f"{output}: exists and was not written by privsdk; move it or choose another -o")


def run_batch(jobs: list[Job], model: Model, settings: Settings, processes: int) -> Iterator[Outcome]:
    """Yield each job's outcome as it ends. Write nothing if the run would mix models or settings."""
    work = [(job, _earlier_result(job.output, model, settings)) for job in jobs]
    if min(processes, len(jobs)) == 1:
        return (_attempt(job, model, settings, earlier) for job, earlier in work)
    return _in_processes(work, model, settings, min(processes, len(jobs)))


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
            f"{output}: made by {describe_model(meta.model_id, meta.model_hash)} with --vad "
            f"{meta.settings.vad}, but this run uses {describe_model(model.card.id, model.card.hash)} "
            f"with --vad {settings.vad}; resume with the same ones or choose another -o"
        )
    return meta


def _attempt(job: Job, model: Model, settings: Settings, earlier: Meta | None) -> Outcome:
    try:
        if earlier is None:
            refuse_foreign(job.output)
        meta = extract_file(job, model, settings, earlier)
    except PrivsdkError as error:
        stale = f" ({job.output} is from an earlier run)" if earlier else ""
        return Outcome(job, PrivsdkError(f"{error}{stale}"))
    return Outcome(job, meta, resumed=meta is earlier)


def _in_processes(
    work: list[tuple[Job, Meta | None]], model: Model, settings: Settings, processes: int
) -> Iterator[Outcome]:
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed

    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _start_worker)
    pinned = (model.folder, model.card.hash)
    try:
        futures = [pool.submit(_attempt_in_worker, job, pinned, settings, earlier) for job, earlier in work]
        for future in as_completed(futures):
            yield future.result()
    except BrokenExecutor as error:
        raise PrivsdkError("a worker process was killed; run the command again to resume") from error
    finally:
        # After an interruption, do not wait for recordings that may take minutes.
        for worker in multiprocessing.active_children():
            worker.terminate()
        pool.shutdown()


def _start_worker() -> None:
    import multiprocessing
    import threading

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


@cache
def _load_pinned(folder: Path, model_hash: str) -> Model:
    model = load_model(folder)
    if model.card.hash != model_hash:
        raise PrivsdkError(f"{folder}: changed during the run; run the command again")
    return model


def _attempt_in_worker(
    job: Job, pinned: tuple[Path, str], settings: Settings, earlier: Meta | None
) -> Outcome:
    return _attempt(job, _load_pinned(*pinned), settings, earlier)
