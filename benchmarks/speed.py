"""Time each feature through each interface, beside openSMILE's eGeMAPSv02, and print the table of speed.md.

Times are CPU time on one thread, the median of passes in which all rows take turns. It needs Linux.
"""

import os

# Read when numpy loads. Idle BLAS threads would count as CPU time.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import re
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import opensmile
import soundfile
from _common import describe_machine, put_in_page
from _interfaces import Commands, Runner
from _speed_inputs import Input, make_hour, make_inputs

import privsdk
from privsdk._core.measures import load_measures
from privsdk._core.model import load_model

PASSES = {5: 9, 60: 5, 600: 1}
"""By the seconds of the input."""
COMMAND_PASSES = 3
PEER = "eGeMAPSv02"
PEER_PROGRAM = """
import opensmile, sys
opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.Functionals).process_file(sys.argv[1])
"""

Key = tuple[str, str, str]


@dataclass(frozen=True)
class Row:
    interface: str
    title: str
    time: Callable[[Input], float]
    """Returns CPU seconds."""
    sound: str = "speech"

    @property
    def key(self) -> Key:
        return self.interface, self.title, self.sound

    @property
    def peer(self) -> Key:
        """A command is compared with a whole process, and a library with a call."""
        return "Command" if self.interface == "Command" else "Python", PEER, self.sound


def timed(call: Callable[[Input], object]) -> Callable[[Input], float]:
    def run(given: Input) -> float:
        began = time.process_time()
        result = call(given)
        seconds = time.process_time() - began
        if reason := getattr(getattr(result, "meta", result), "reason", None):
            sys.exit(f"{given.wav}: gave no result ({reason}), so its time means nothing")
        return seconds

    return run


def python_rows(voice: privsdk.Voice) -> Iterator[Row]:
    smile = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.Functionals)
    default, paper, measure = privsdk.Extractor(), privsdk.Extractor("paper"), privsdk.measure

    def live(
        start: Callable[[int], privsdk.Stream | privsdk.MeasureStream], chunk: int, given: Input
    ) -> object:
        stream, samples = start(48_000), given.microphone
        for at in range(0, len(samples), chunk):
            stream.push(samples[at : at + chunk])
        return stream.flush()

    calls: dict[str, Callable[[Input], object]] = {
        "Vectors": lambda given: default.extract(given.wav),
        "Vectors, `paper`": lambda given: paper.extract(given.wav),
        "Vectors and score": lambda given: default.assess(default.extract(given.wav)).score,
        "Vectors, voice check": lambda given: default.extract(given.wav, voice=voice),
        "Vectors, 44.1 kHz stereo WAV": lambda given: default.extract(given.stereo),
        "Vectors, 48 kHz M4A": lambda given: default.extract(given.m4a),
        "Vectors, 48 kHz in chunks of 10 ms": partial(live, default.stream, 480),
        "Vectors, 48 kHz in chunks of 128": partial(live, default.stream, 128),
        "Measures": lambda given: measure(given.wav),
        "Measures, FLAC": lambda given: measure(given.flac),
        "Measures and contours": lambda given: measure(given.wav, contours=True),
        "Measures, voice check": lambda given: measure(given.wav, voice=voice),
        "Measures, 44.1 kHz stereo WAV": lambda given: measure(given.stereo),
        "Measures, 48 kHz M4A": lambda given: measure(given.m4a),
        "Measures, 48 kHz in chunks of 10 ms": partial(live, privsdk.MeasureStream, 480),
        "Measures, 48 kHz in chunks of 128": partial(live, privsdk.MeasureStream, 128),
        "`tabulate` measures, rows of 5 s": lambda given: privsdk.tabulate(given.manifest),
        "`tabulate` vectors, rows of 5 s": lambda given: privsdk.tabulate(given.manifest, "vectors"),
    }
    # `process_file` would add the cost of finding a decoder.
    peer = timed(lambda given: smile.process_signal(*soundfile.read(given.wav, dtype="float32")).values)
    yield Row("Python", PEER, peer)
    yield from (Row("Python", title, timed(call)) for title, call in calls.items())
    for kind, title in {"vowel": "Measures of a vowel", "syllables": "Measures of syllables"}.items():
        yield Row("Python", PEER, peer, kind)
        yield Row("Python", title, timed(lambda given, kind=kind: measure(given.wav, task=kind)), kind)  # type: ignore[misc]


def command_rows(commands: Commands) -> Iterator[Row]:
    run = commands.privsdk
    calls: dict[str, Callable[[Input], tuple[float, float]]] = {
        PEER: lambda given: commands.python("-c", PEER_PROGRAM, given.wav),
        "`extract`": lambda given: run("extract", given.wav, "--force"),
        "`extract --pooled`, rows of 5 s": lambda given: run(
            "extract", given.manifest, "--pooled", "-o", "v.csv"
        ),
        "`assess`": lambda given: run("assess", given.wav),
        "`measure`": lambda given: run("measure", given.wav, "-o", "m.csv"),
        "`measure`, rows of 5 s": lambda given: run("measure", given.manifest, "-o", "m.csv"),
        "`listen --stdin`, 48 kHz": lambda given: run(
            "listen", "--stdin", "--rate", "48000", "-o", f"{time.monotonic_ns()}.npz", stdin=given.pcm
        ),
    }
    for title, call in calls.items():
        yield Row("Command", title, lambda given, call=call: call(given)[0])  # type: ignore[misc]


def library_rows(runner: Runner, warm_up: dict[str, Input]) -> Iterator[Row]:
    features = {
        "Vectors": ("vectors", 0),
        "Vectors, 48 kHz in chunks of 128": ("vectors", 128),
        "Measures": ("measures", 0),
        "Measures, 48 kHz in chunks of 10 ms": ("measures", 480),
        "Measures, voice check": ("voice", 0),
        "Measures of a vowel": ("vowel", 0),
    }
    for title, (feature, chunk) in features.items():
        sound = "vowel" if feature == "vowel" else "speech"
        run = partial(runner.time, feature, chunk)
        # These also let the just-in-time compiler finish.
        if all(run(warm_up[sound]) for _ in range(2)):
            yield Row(runner.name, title, run, sound)


def take_times(rows: list[Row], inputs: dict[int, dict[str, Input]]) -> dict[tuple[int, Key], float]:
    times = defaultdict(list)
    for row in rows:
        row.time(inputs[min(inputs)][row.sound])  # To warm up.
    for seconds, sounds in inputs.items():
        for number in range(PASSES[seconds]):
            for row in rows:
                if row.sound in sounds and (row.interface != "Command" or number < COMMAND_PASSES):
                    times[seconds, row.key].append(row.time(sounds[row.sound]))
    return {key: statistics.median(found) for key, found in times.items()}


def speed_table(rows: list[Row], inputs: dict[int, dict[str, Input]]) -> Iterator[str]:
    times = take_times(rows, inputs)

    def cell(row: Row, seconds: int) -> str:
        if (seconds, row.key) not in times:
            return ""
        ours, peer = times[seconds, row.key], times[seconds, row.peer]
        spent = f"{1000 * ours:.{int(ours < 0.01)}f} ms" if ours < 1 else f"{ours:.1f} s"
        return spent if row.title == PEER else f"**{peer / ours:.1f}x** {spent}"

    yield (
        "| interface | feature | "
        + " | ".join(f"{n} s" if n < 60 else f"{n // 60} min" for n in inputs)
        + " |"
    )
    yield "|---" * (2 + len(inputs)) + "|"
    for row in rows:
        if row.title != PEER or row.sound == "speech":
            yield f"| {row.interface} | {row.title} | {' | '.join(cell(row, n) for n in inputs)} |"


def hour_table(commands: Commands, minute: Input) -> Iterator[str]:
    wav, manifest = make_hour(minute)
    yield "| command | peak memory on 1 min | on an hour | CPU time for the hour |\n|---|---|---|---|"
    for title, (command, *options), paths in [
        ("`extract`", ["extract", "--force"], (minute.wav, wav)),
        ("`measure`", ["measure", "-o", "m.csv"], (minute.wav, wav)),
        ("`measure`, rows of 5 s", ["measure", "-o", "m.csv"], (minute.manifest, manifest)),
    ]:
        (_, small), (seconds, large) = (commands.privsdk(command, path, *options) for path in paths)
        yield f"| {title} | {small:.0f} MB | {large:.0f} MB | {seconds:.1f} s |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the manifests of librispeech and italian")
    parser.add_argument("--only", metavar="REGEX", default="", help='of rows, such as "Python.*chunks"')
    parser.add_argument("--seconds", type=int, nargs="+", choices=PASSES, default=[*PASSES])
    parser.add_argument("--write", action="store_true", help="put the tables in speed.md")
    arguments = parser.parse_args()
    if arguments.write and (arguments.only or arguments.seconds != [*PASSES]):
        parser.error("--write takes all rows and lengths")

    with tempfile.TemporaryDirectory() as name, ExitStack() as running:
        inputs = make_inputs(arguments.data, Path(name), sorted({60, *arguments.seconds}))
        minute, commands = inputs[60], Commands(Path(name))
        rows = [*python_rows(privsdk.Voice.enrol(minute["speech"].wav)), *command_rows(commands)]
        for library in Runner.COMMANDS:
            if not arguments.only or library in arguments.only:
                rows += library_rows(running.enter_context(Runner(library)), minute)
        chosen = [row for row in rows if re.search(arguments.only, f"{row.interface} {row.title}")]
        peers = {row.peer for row in chosen}
        rows = [row for row in rows if row in chosen or row.key in peers]
        lines = [f"{describe_machine()}; `{load_model().card.id}` and `{load_measures().id}`.", ""]
        lines += speed_table(rows, {seconds: inputs[seconds] for seconds in arguments.seconds})
        if not arguments.only:
            lines += ["", *hour_table(commands, minute["speech"])]
    print(text := "\n".join(lines))
    if arguments.write:
        put_in_page("evidence/speed.md", "tables", text)


if __name__ == "__main__":
    main()
