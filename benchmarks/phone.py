"""Run the demo app's benchmark on a phone over adb, and collect its result.

For battery figures, connect adb over Wi-Fi and unplug the phone. Keep it unlocked.
"""

import argparse
import json
import re
import secrets
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from privsdk._core.files import atomic_write

_PACKAGE = "org.privsdk.demo"
_POLL_SECONDS = 5
_SPARE_SECONDS = 120
_PHASES = 4

Adb = Callable[..., str]


def choose_device(listing: str, wanted: str | None) -> str:
    """Take the output of `adb devices`."""
    states = dict(re.findall(r"^(\S+)\t(\w+)", listing, re.M))
    serials = [serial for serial in states if wanted in (None, serial)]
    if len(serials) != 1:
        sys.exit(f"adb sees {', '.join(states) or 'no phone'}; connect one, or choose with --serial")
    if (state := states[serials[0]]) != "device":
        sys.exit(f"{serials[0]}: adb says {state}; unlock the phone and allow debugging")
    return serials[0]


def collect(adb: Adb, model: str, phase_seconds: int, sleep: Callable[[float], None] = time.sleep) -> str:
    run_id = secrets.token_hex(4)
    adb("shell", f"pm grant {_PACKAGE} android.permission.RECORD_AUDIO")
    extras = f"--es run_id {run_id} --es model {model} --ei phase_seconds {phase_seconds}"
    # It exits with 0 whatever happens.
    if errors := re.findall(
        r"Error: .*|\S*Exception.*", adb("shell", f"am start -n {_PACKAGE}/.AdbBenchmark {extras}")
    ):
        sys.exit(f"the app did not start ({errors[0].strip()}); install it with --apk")
    # Asking would wake the radio, and add to the drain that is being measured.
    sleep(_PHASES * phase_seconds)
    for _ in range(_SPARE_SECONDS // _POLL_SECONDS):
        sleep(_POLL_SECONDS)
        text = adb("shell", f"cat /sdcard/Android/data/{_PACKAGE}/files/benchmark-{run_id}.json")
        if text.startswith("{") and text.rstrip().endswith("}"):
            return text
    sys.exit("the app wrote no result; keep the phone unlocked, with the benchmark on its screen")


def describe(result: dict[str, Any]) -> list[str]:
    if result["format_version"] != 1:
        sys.exit("the app's result has a newer format; update this checkout")
    if result["error"]:
        sys.exit(f"the app says: {result['error']}")
    device, latency = result["device"], result["latency_ms"]
    lines = [
        f"{device['manufacturer']} {device['model']}, API {device['android_api']}, {device['abi']}; "
        f"model {result['model']['id']}, loaded in {result['startup_ms']:.0f} ms",
        ", ".join(f"{name} {latency[name]:.2f} ms" for name in ("p50", "p95", "p99")),
    ]
    # An app from before the measures gives none.
    if measures := result.get("measures"):
        lines += [
            f"{measures['id']}, {task}: {measures[task]['ms_per_second']:.1f} ms a second of audio, "
            f"longest call {measures[task]['longest_call_ms']:.0f} ms"
            for task in ("speech", "vowel")
        ]
    power = {}
    for phase in result["phases"]:
        if reason := phase["missing"] or ("on a charger" if phase["charging"] else None):
            drain = f"power not measured: {reason}"
        elif phase["power_mw"] is None:
            drain = "power not measured: no gauge"
        else:
            power[phase["name"]] = phase["power_mw"]
            drain = f"{phase['power_mw']:.0f} mW"
        lines.append(f"{phase['name']}: CPU {phase['cpu_share']:.1%}, {drain}")
    return lines + [
        f"{work} over {base}: {power[work] - power[base]:+.0f} mW"
        for work in ("extract", "measure")
        for base in ("idle", "record")
        if work in power and base in power
    ]


def _adb(*arguments: str) -> str:
    try:
        return subprocess.run(
            ["adb", *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ).stdout
    except FileNotFoundError:
        sys.exit("adb is missing; on Debian: apt-get install adb")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("phone.json"))
    parser.add_argument("--serial", help="the phone, if adb sees several")
    parser.add_argument("--apk", help="install this first")
    parser.add_argument("--model", default="default")
    parser.add_argument("--phase-seconds", type=int, default=300, help="of each of four phases; 0 for none")
    arguments = parser.parse_args()
    if not re.fullmatch(r"[\w.-]+", arguments.model) or not 0 <= arguments.phase_seconds <= 3600:
        parser.error("give a model's name or id, and 0 to 3600 seconds")

    serial = choose_device(_adb("devices"), arguments.serial)

    def adb(*words: str) -> str:
        return _adb("-s", serial, *words)

    if arguments.apk and "Success" not in (answer := adb("install", "-r", arguments.apk)):
        sys.exit(f"{arguments.apk}: was not installed ({' '.join(answer.split())})")
    text = collect(adb, arguments.model, arguments.phase_seconds)
    with atomic_write(arguments.output) as temporary:
        temporary.write_text(text, encoding="utf-8")
    print("\n".join(describe(json.loads(text))))


if __name__ == "__main__":
    main()
