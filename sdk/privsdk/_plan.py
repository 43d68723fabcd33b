"""Which inputs an `extract` run reads, and where each result goes."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from privsdk._errors import PrivsdkError
from privsdk._formats import Format, format_of

# In a folder, these are inputs even if they do not decode, so that a broken recording is reported.
_AUDIO_SUFFIXES = frozenset(
    ".wav .wave .w64 .flac .mp3 .m4a .mp4 .aac .3gp .3gpp .amr .webm .ogg .oga .opus .aif .aiff .caf".split()  # noqa: SIM905
)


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
            for path in _walk(given, frozenset()):
                if _is_audio(path):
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


def is_folder(path: Path) -> bool:
    """Unlike `Path.is_dir`, never raises: a path that cannot be examined is reported when it is read."""
    return os.path.isdir(path)  # noqa: PTH112


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    """Yield all files but hidden ones, following links to folders unless they form a loop."""
    if (real := folder.resolve()) in ancestors:
        return
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError:
        yield folder  # It becomes a job that fails and says why, and the other jobs go on.
        return
    for path in paths:
        if is_folder(path):
            yield from _walk(path, ancestors | {real})
        else:
            yield path


def _is_audio(path: Path) -> bool:
    from privsdk._audio import AudioFile

    if path.suffix.lower() in _AUDIO_SUFFIXES or is_folder(path):
        return True
    if format_of(path):
        return False
    try:
        with AudioFile(path):
            return True
    except PrivsdkError:
        return False


def _refuse_collisions(jobs: list[Job]) -> None:
    inputs = {os.path.realpath(job.input): job.input for job in jobs}
    claimed: dict[str, Job] = {}
    for job in jobs:
        if overwritten := inputs.get(os.path.realpath(job.output)):
            raise PrivsdkError(f"{overwritten}: would be overwritten by an output; choose another with -o")
        # Without regard to case, as on macOS and Windows.
        other = claimed.setdefault(str(job.output).casefold(), job)
        if other is not job:
            raise PrivsdkError(
                f"{other.input} and {job.input} would both be written to {job.output}; "
                "rename one, or give their parent folder"
            )
