"""This device's clock, and what the study's server has shown of it."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

TOLERANCE_SECONDS = 600
"""Clocks that differ by less agree."""
_FIRST_RELEASE = 1_767_225_600
_UNITS = {"days": 86_400, "hours": 3600, "minutes": 60}


def midnight(day: date, days_later: int = 0) -> float:
    """Return when a local day begins, in seconds since 1970."""
    return datetime.combine(day + timedelta(days_later), time()).timestamp()


@dataclass(frozen=True)
class ClockCheck:
    """The last comparison with the server."""

    at: float
    """By the device's clock."""
    error_seconds: float
    """Above 0 if the device was ahead."""

    def lead(self, now: float) -> float:
        """Return how far a clock that says `now` is ahead, or 0 if it agreed or has since been set."""
        if self.error_seconds > TOLERANCE_SECONDS and now >= self.at:
            return self.error_seconds
        if now < self.at - self.error_seconds - TOLERANCE_SECONDS and self.error_seconds < -TOLERANCE_SECONDS:
            return self.error_seconds
        return 0

    def problem(self, now: float) -> str | None:
        if lead := self.lead(now):
            unit = next(unit for unit, seconds in _UNITS.items() if abs(lead) >= 2 * seconds)
            side = "ahead of" if lead > 0 else "behind"
            return f"this device's clock is {abs(lead) / _UNITS[unit]:.0f} {unit} {side} the study's server"
        return "this device's clock says a year that has passed" if now < _FIRST_RELEASE else None
