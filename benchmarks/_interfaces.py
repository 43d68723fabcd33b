"""Timing privsdk outside this process: as a command, in Java and in TypeScript."""

import os
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Self

from _common import REPOSITORY
from _speed_inputs import Input

# A process's peak of memory starts from its parent's, so a small one stands between.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)
"""


class Commands:
    """Each call returns the CPU seconds from the process's start to its exit, and its peak megabytes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # pip compiles bytecode when it installs. Here the run that warms up does.
        self._environment = os.environ | {"PYTHONPYCACHEPREFIX": str(folder), "PYTHONDONTWRITEBYTECODE": ""}

    def python(self, *arguments: object, stdin: Path | None = None) -> tuple[float, float]:
        command = [sys.executable, "-S", "-c", _MEASURE, sys.executable, *map(str, arguments)]
        with stdin.open("rb") if stdin else nullcontext() as file:
            done = subprocess.run(
                command, stdin=file, cwd=self._folder, env=self._environment, capture_output=True, text=True
            )
        if done.returncode:
            sys.exit(done.stderr)
        seconds, megabytes = map(float, done.stdout.split())
        return seconds, megabytes

    def privsdk(self, *arguments: object, stdin: Path | None = None) -> tuple[float, float]:
        return self.python("-m", "privsdk", *arguments, stdin=stdin)


class Runner:
    """A library's own timer. It takes `FEATURE RATE CHUNK PATH`, and answers with seconds and a count."""

    COMMANDS = {"Java": ["android_demo/scripts/speed.sh"], "TypeScript": ["node", "web/scripts/speed.js"]}

    def __init__(self, name: str) -> None:
        self.name = name
        self._process = subprocess.Popen(
            self.COMMANDS[name], cwd=REPOSITORY, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.communicate()

    def time(self, feature: str, chunk: int, given: Input) -> float:
        """Return 0 for a feature that the library lacks. Chunks come at 48 kHz, and a whole array at 16."""
        assert self._process.stdin and self._process.stdout
        rate = 48_000 if chunk else 16_000
        print(feature, rate, chunk, given.floats[rate], file=self._process.stdin, flush=True)
        match self._process.stdout.readline().split():
            case ["-", _]:
                return 0
            case [seconds, count] if int(count):
                return float(seconds)
        sys.exit(f"{self.name} gave no {feature} for {given.stem.name}")
