"""Units of work. Each keeps its result in a file named after all that went into it, so none runs twice."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from privsdk._core import PrivsdkError, atomic_write
from privsdk_export.jobs.cluster import connect, gpus_for_training
from privsdk_export.jobs.progress import Report


@dataclass(frozen=True)
class Trial:
    name: str
    key: Any
    work: Callable[[], Any]
    """Returns plain JSON values."""
    trains: bool = False

    @property
    def path(self) -> Path:
        return self.key.path.with_suffix(".json")

    @property
    def is_finished(self) -> bool:
        return self.path.exists()

    def read(self) -> dict[str, Any]:
        """Return the trial's `result`, and the `cpu_seconds` that it took."""
        try:
            return json.loads(self.path.read_bytes())
        except ValueError:
            raise PrivsdkError(f"{self.path}: this result is damaged; delete it and run again") from None

    def __call__(self) -> None:
        # A worker may have died between writing the result and saying so.
        if self.is_finished:
            return
        if not self.key.folder.is_dir():
            raise PrivsdkError(
                f"{self.key.folder}: a worker cannot see this folder; share it among the nodes"
            )
        began = time.process_time()
        record = {"name": self.name, "result": self.work(), "cpu_seconds": time.process_time() - began}
        with atomic_write(self.path) as temporary:
            temporary.write_text(json.dumps(record), encoding="utf-8")


Stages = dict[str, Sequence[Trial]]
"""A trial may need any result of the stages before its own."""


def run_locally_or_on(address: str | None, jobs: int, stages: Stages, report: Report) -> None:
    if not all(trial.is_finished for trials in stages.values() for trial in trials):
        with connect(address, jobs):
            run_stages(stages, report)


def run_stages(stages: Stages, report: Report) -> None:
    """Run the unfinished trials on Ray, which gives a dead worker's trial to another."""
    for stage, trials in stages.items():
        running = {
            _run.options(num_gpus=gpus_for_training() if trial.trains else 0).remote(trial): trial
            for trial in trials
            if not trial.is_finished
        }
        while running:
            (done,), _ = ray.wait(list(running))
            _raise_failure(done, running.pop(done))
            report(stage, len(trials) - len(running), len(trials))


@ray.remote(num_cpus=1)
def _run(trial: Trial) -> None:
    trial()


def _raise_failure(done: ray.ObjectRef, trial: Trial) -> None:
    try:
        ray.get(done)
    except RayTaskError as error:
        if isinstance(error.cause, PrivsdkError | ModuleNotFoundError):
            raise error.cause from None
        raise
    except RayError:
        raise PrivsdkError(
            f"{trial.name}: its worker died again and again, perhaps for lack of memory; "
            "run again with fewer --jobs, and finished trials are kept"
        ) from None
