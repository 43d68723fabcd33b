"""Which inputs a run reads, and where each result goes."""

import os
from dataclasses import dataclass
from pathlib import Path

from privsdk._audio.inputs import is_audio, is_folder, walk
from privsdk._core.errors import PrivsdkError
from privsdk._core.features import Format, format_of


@dataclass(frozen=True)
class Job:
    input: Path
    output: Path


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    ignored: list[Path]
    """Files in the folders that are not audio."""


def plan_run(inputs: list[Path], output: Path, file_format: Format) -> Plan:
    """Mirror files and folders under `output`, or send the one input to `output` if that names a file."""
    plan = Plan([], [])
    for given in inputs:
        if format_of(output):
            plan.jobs.append(Job(given, output))
        elif is_folder(given):
            for path in walk(given):
                if is_folder(path) or (not format_of(path) and is_audio(path)):
                    folder = output / path.relative_to(given).parent
                    plan.jobs.append(Job(path, folder / f"{path.stem}.{file_format}"))
                elif not format_of(path):
                    plan.ignored.append(path)
        else:
            plan.jobs.append(Job(given, output / f"{given.stem}.{file_format}"))
    if not plan.jobs:
        raise PrivsdkError(f"{inputs[0]}: holds no audio files; check the path")
    jobs = list(dict.fromkeys(plan.jobs))
    _refuse_collisions(jobs)
    return Plan(jobs, plan.ignored)


def _refuse_collisions(jobs: list[Job]) -> None:
    inputs = {os.path.realpath(job.input): job.input for job in jobs}
    claimed: dict[str, Job] = {}
    for job in jobs:
        if overwritten := inputs.get(os.path.realpath(job.output)):
            raise PrivsdkError(f"{overwritten}: would be overwritten by an output; choose another with -o")
        # Without regard to case, as on macOS and Windows.
        other = claimed.setdefault(str(job.output).casefold(), job)
        if other is not job:
            folders = {os.path.realpath(each.input.parent).casefold() for each in (job, other)}
            advice = "give their parent folder" if len(folders) > 1 else "give only the files that you want"
            raise PrivsdkError(
                f"{other.input} and {job.input} would both be written to {job.output}; "
                f"rename one, or {advice}"
            )
