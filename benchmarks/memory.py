"""Measure the peak memory of `privsdk extract` on recordings of growing length (Linux and macOS)."""

import argparse
import subprocess
import sys
import tempfile
import wave
from pathlib import Path

from _common import EXAMPLE, EXTRACT, describe_machine

_PERIOD_SECONDS = 30
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def write_recording(path: Path, hours: float) -> None:
    """Write the example sentence twice a minute, with silence between."""
    with wave.open(str(EXAMPLE)) as example, wave.open(str(path), "wb") as recording:
        recording.setparams(example.getparams())
        size = _PERIOD_SECONDS * example.getframerate() * example.getsampwidth()
        period = example.readframes(example.getnframes()).ljust(size, b"\0")
        for _ in range(round(hours * 3600 / _PERIOD_SECONDS)):
            recording.writeframes(period)


def peak_megabytes(command: list[str]) -> float:
    """A process's peak starts from its parent's, so a small one stands between."""
    peak = subprocess.check_output([sys.executable, "-c", _MEASURE, *command])
    return int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    parser.add_argument(
        "--hours", type=float, nargs="+", default=[1, 10], help="an hour needs 140 MB of disk"
    )
    arguments = parser.parse_args()

    print(f"{describe_machine()}; model {arguments.model}\n")
    print("| recording | output | peak memory |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        recording, output = Path(folder, "long.wav"), Path(folder, "long.npz")
        for hours in arguments.hours:
            write_recording(recording, hours)
            options = ["-o", str(output), "--model", arguments.model, "--force"]
            peak = peak_megabytes([*EXTRACT, str(recording), *options])
            print(f"| {hours:g} h | {output.stat().st_size / 1e6:.0f} MB | {peak:.0f} MB |")


if __name__ == "__main__":
    main()
