"""Energy from Linux's power sensors, where there are any that this user may read."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_COUNTERS = ("powercap/intel-rapl:?/energy_uj", "hwmon/*/energy1_input")
_GAUGES = ("hwmon/*/power1_input", "power_supply/*/power_now")


def find_sensor(root: Path = Path("/sys/class")) -> Path | None:
    for path in (path for pattern in _COUNTERS + _GAUGES for path in sorted(root.glob(pattern))):
        status = path.with_name("status")
        with suppress(OSError, ValueError):
            # A battery on a charger does not show what the machine draws.
            if int(path.read_text()) and (not status.exists() or status.read_text().strip() == "Discharging"):
                return path
    return None


def mean_watts(
    sensor: Path | None, step: Callable[[], object], steps: int, clock: Callable[[], float] = time.monotonic
) -> float | None:
    """Take the steps, and return the mean over them. None without a sensor, or if its counter wrapped."""

    def read() -> float:
        return abs(int(sensor.read_text())) / 1e6 if sensor else 0

    began, readings = clock(), [read()]
    for _ in range(steps):
        step()
        readings.append(read())
    if sensor is None:
        return None
    if sensor.name.startswith("power"):
        return sum(readings[1:]) / steps
    return (readings[-1] - readings[0]) / (clock() - began) if readings == sorted(readings) else None
