"""Time file-to-vectors, or to measures, beside openSMILE eGeMAPSv02, on one thread in one run."""

import os

# Read when numpy loads. Idle BLAS threads would count as CPU time.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import opensmile
import soundfile
from _common import describe_machine, sample_recordings

from privsdk import Extractor, measure
from privsdk._audio.file import read_audio
from privsdk._core.windows import SAMPLE_RATE


def time_tools(paths: list[Path], ours: Callable[[Path], object], repeats: int) -> dict[str, float]:
    """Return CPU milliseconds per second of audio. Tools take turns, so that load falls on all alike."""
    smile = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.Functionals)
    audio = {path: read_audio(path) for path in paths}
    tools: dict[str, Callable[[Path], object]] = {
        # `process_file` would start FFmpeg for Opus. Decoding in the process is quicker, and so fairer.
        "eGeMAPSv02": lambda path: smile.process_signal(*soundfile.read(path, dtype="float32")),
        "privsdk": ours,
        "decoding": read_audio,
    }
    for tool in tools.values():
        tool(paths[0])
    totals = {name: [0.0] * repeats for name in tools}
    for repeat in range(repeats):
        for path in paths:
            for name, tool in tools.items():
                start = time.process_time()
                tool(path)
                totals[name][repeat] += time.process_time() - start
    seconds = sum(map(len, audio.values())) / SAMPLE_RATE
    return {"seconds": seconds} | {name: 1000 * statistics.median(totals[name]) / seconds for name in tools}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="folders of mono recordings, one row each")
    parser.add_argument("--model", default="default")
    parser.add_argument("--measures", choices=["speech", "vowel"], help="time the named measures instead")
    parser.add_argument("--files", type=int, default=20, help="recordings to take from each folder")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    tool = (
        partial(measure, task=arguments.measures)
        if arguments.measures
        else Extractor(arguments.model).extract
    )
    print(f"{describe_machine()}; {arguments.measures or arguments.model}; CPU ms per second of audio\n")
    print("| recordings | audio | eGeMAPSv02 | privsdk | speed-up | of which decoding |")
    print("|---|---|---|---|---|---|")
    for folder in arguments.folders:
        paths = sample_recordings(folder, arguments.files)
        cost = time_tools(paths, tool, arguments.repeats)
        theirs, ours = cost["eGeMAPSv02"], cost["privsdk"]
        print(
            f"| {folder.name}, {len(paths)} {paths[0].suffix} | {cost['seconds']:.0f} s "
            f"| {theirs:.1f} | {ours:.2f} | {theirs / ours:.1f}x "
            f"| {cost['decoding']:.2f} |"
        )


if __name__ == "__main__":
    main()
