"""Run stages of jobs on Ray."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import ray
from ray.exceptions import RayError, RayTaskError

from privsdk._core import PrivsdkError
from privsdk_export.jobs.cluster import connect, gpus_for_training
from privsdk_export.jobs.progress import Report


class Job(Protocol):
    """Work that keeps its own result, and does nothing if it is run again."""

    @property
    def name(self) -> str: ...
    @property
    def trains(self) -> bool: ...
    @property
    def is_finished(self) -> bool: ...
    def __call__(self) -> object: ...


Stages = Mapping[str, Sequence[Job]]
"""A job may need any result of the stages before its own."""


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
def _run(trial: Job) -> None:
    trial()


def _raise_failure(done: ray.ObjectRef, trial: Job) -> None:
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
