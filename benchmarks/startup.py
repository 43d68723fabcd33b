"""Time `privsdk extract` on the example recording, from process start to exit."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time

from _common import EXAMPLE, EXTRACT, describe_machine


def _children_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    parser.add_argument("--repeats", type=int, default=9)
    arguments = parser.parse_args()

    seconds, cpu_seconds = [], []
    with tempfile.TemporaryDirectory() as folder:
        # pip compiles bytecode when it installs. Here the first run does, and is not counted.
        environment = os.environ | {"PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
        command = [*EXTRACT, str(EXAMPLE), "-o", folder, "--model", arguments.model]
        for _ in range(1 + arguments.repeats):
            start, cpu_start = time.perf_counter(), _children_cpu_seconds()
            subprocess.run(command, env=environment, check=True, capture_output=True)
            seconds.append(time.perf_counter() - start)
            cpu_seconds.append(_children_cpu_seconds() - cpu_start)
    first, *rest = seconds
    print(f"{describe_machine()}; model {arguments.model}")
    print(f"wall: median {statistics.median(rest):.2f} s, from {min(rest):.2f} to {max(rest):.2f} s")
    print(f"CPU: median {statistics.median(cpu_seconds[1:]):.2f} s")
    print(f"first run, without bytecode: {first:.2f} s")


if __name__ == "__main__":
    main()
