"""Stream each model and the measures beside openSMILE: latency, CPU, memory, size, start-up and power.

Each tool has a process of its own, and they take turns. It needs Linux, on any processor.
"""

import argparse
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

# Read when numpy loads. Idle BLAS threads would count as CPU time.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import _tools
import numpy as np
from _common import describe_machine
from _power import find_sensor, mean_watts

_HOP_SECONDS = _tools.HOP_SAMPLES / _tools.RATE
_TURN_WINDOWS = 100


class Runner:
    """Lives in the tool's process."""

    def __init__(self, tool: str) -> None:
        began = time.perf_counter()
        self._step = _tools.load(tool)
        self._step()
        self._startup_seconds = time.perf_counter() - began

    def time_windows(self) -> list[float]:
        self._step()
        stamps = [time.perf_counter()]
        for _ in range(_TURN_WINDOWS):
            self._step()
            stamps.append(time.perf_counter())
        return np.diff(stamps).tolist()

    def time_session(self) -> tuple[float, float]:
        """Return the CPU seconds for a second of audio, and those of the longest step."""
        stamps = [time.process_time()]
        for _ in range(_tools.SESSION_HOPS):
            self._step()
            stamps.append(time.process_time())
        return np.diff(stamps).mean() / _HOP_SECONDS, np.diff(stamps).max()

    def stream(self, hops: int) -> tuple[float, float | None]:
        """Return the share of a core and the watts, at a microphone's pace. Caches cool between hops."""
        busy = 0.0

        def hop() -> None:
            nonlocal busy
            began = time.process_time()
            self._step()
            busy += time.process_time() - began
            time.sleep(_HOP_SECONDS - time.monotonic() % _HOP_SECONDS)

        watts = mean_watts(find_sensor(), hop, hops)
        return busy / (hops * _HOP_SECONDS), watts

    def footprint(self) -> tuple[float, float]:
        peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
        return int(peak) * 1024 / 1e6, self._startup_seconds


def _serve(tool: str, pipe: Connection) -> None:
    runner = Runner(tool)
    with suppress(EOFError):
        while True:
            method, *arguments = pipe.recv()
            pipe.send(getattr(runner, method)(*arguments))


def _start(tool: str) -> Connection:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    context.Process(target=_serve, args=(tool, theirs), daemon=True).start()
    theirs.close()
    _ask(ours, "time_windows")
    return ours


def _ask(pipe: Connection, *request: object) -> Any:
    pipe.send(request)
    return pipe.recv()


def _model_size(tool: str) -> str:
    from privsdk._core.model import load_model

    if tool in _tools.SMILE_SETS:
        return ""
    return f"{(load_model(tool).folder / 'extractor.onnx').stat().st_size / 1e3:.0f} kB"


def _over_idle(watts: float | None, idle: float | None) -> str:
    return "not measured" if watts is None or idle is None else f"{1000 * (watts - idle):.0f} mW"


def _print_windows(turns: int, hops: int, idle: float | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, Path(__file__).with_name("_unpruned.py"), folder], check=True)
        tools = {"unpruned": folder} | {name: name for name in ("paper", "default", *_tools.SMILE_SETS)}
        pipes = {name: _start(tool) for name, tool in tools.items()}
        sizes = {name: _model_size(tool) for name, tool in tools.items()}
    seconds: dict[str, list[float]] = {name: [] for name in tools}
    for _ in range(turns):
        for name, pipe in pipes.items():
            seconds[name] += _ask(pipe, "time_windows")
    print("| | p50 ms | p95 ms | p99 ms | against eGeMAPSv02 | CPU | memory | size | start-up | over idle |")
    print("|---" * 10 + "|")
    for name, pipe in pipes.items():
        share, watts = _ask(pipe, "stream", hops)
        megabytes, startup = _ask(pipe, "footprint")
        cells = [f"{1000 * value:.2f}" for value in np.percentile(seconds[name], [50, 95, 99])]
        cells += [f"{np.median(seconds['eGeMAPSv02']) / np.median(seconds[name]):.1f}x", f"{share:.2%}"]
        cells += [f"{megabytes:.0f} MB", sizes[name], f"{startup:.2f} s"]
        cells += [_over_idle(watts, idle)]
        print(f"| {name} | {' | '.join(cells)} |")


def _print_sessions(turns: int, hops: int, idle: float | None) -> None:
    pipes = {name: _start(name) for name in (*_tools.MEASURES, "eGeMAPSv02")}
    times = [{name: _ask(pipe, "time_session") for name, pipe in pipes.items()} for _ in range(turns)]
    medians = {name: np.median([turn[name] for turn in times], axis=0) for name in pipes}
    print("| | CPU ms a second of audio | against eGeMAPSv02 | longest call, ms | CPU | memory | over idle |")
    print("|---" * 7 + "|")
    for name, pipe in pipes.items():
        (mean, longest), whole_sessions = medians[name], -(-hops // _tools.SESSION_HOPS) * _tools.SESSION_HOPS
        share, watts = _ask(pipe, "stream", whole_sessions)
        cells = [f"{1000 * mean:.2f}", f"{medians['eGeMAPSv02'][0] / mean:.1f}x", f"{1000 * longest:.0f}"]
        cells += [f"{share:.2%}", f"{_ask(pipe, 'footprint')[0]:.0f} MB", _over_idle(watts, idle)]
        print(f"| {name} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--turns", type=int, default=20, help=f"of {_TURN_WINDOWS} windows, or one session, each"
    )
    parser.add_argument("--seconds", type=float, default=10, help="of streaming in real time, for each tool")
    parser.add_argument("--only", choices=("models", "measures"), help="print one of the two tables")
    arguments = parser.parse_args()
    hops, sensor = max(1, round(arguments.seconds / _HOP_SECONDS)), find_sensor()
    idle = mean_watts(sensor, lambda: time.sleep(_HOP_SECONDS), hops if sensor else 0)
    print(f"{describe_machine()}; {f'power from {sensor}' if sensor else 'no power sensor'}\n")
    if arguments.only != "measures":
        _print_windows(arguments.turns, hops, idle)
        print()
    if arguments.only != "models":
        _print_sessions(arguments.turns, hops, idle)


if __name__ == "__main__":
    main()
