"""One line on the terminal that shows the level, and whether speech is being kept."""

import math
import shutil
import sys
import time
from contextlib import suppress

from privsdk._device.listening.loop import Heard
from privsdk._device.listening.tally import Tally

_BAR_CELLS = 20
_FLOOR_DECIBELS = -60
_REDRAW_SECONDS = 0.08
# Longer than a hop and the resampler's delay, so that unbroken speech does not flicker.
_HOLD_SECONDS = 0.45


class Display:
    """It also keeps the run's totals."""

    def __init__(self, kept: str) -> None:
        self.total = Tally()
        self._kept = kept
        self._since_kept = math.inf
        self._drawn_at = -math.inf
        self._width = 0
        self._is_live = sys.stderr.isatty()

    def hear(self, heard: Heard) -> None:
        self.total.hear(heard)
        self._since_kept = 0 if len(heard.features.starts) else self._since_kept + heard.seconds
        if heard.seconds:
            self.show(
                heard.level, self._kept if self._since_kept < _HOLD_SECONDS else "listening", self._totals
            )

    def pause(self) -> None:
        self.total.pause()
        self._since_kept = math.inf
        self.show_pause(self._totals)

    def show(self, level: float, state: str, totals: str) -> None:
        if self._is_live and time.monotonic() - self._drawn_at >= _REDRAW_SECONDS:
            self._draw(level, state if level or state == self._kept else "no signal", totals)

    def show_pause(self, totals: str) -> None:
        if self._is_live:
            self._draw(0, "paused", totals)

    def clear(self) -> None:
        if self._width:
            self._write(f"\r{' ' * self._width}\r")
            self._width = 0

    @property
    def _totals(self) -> str:
        return f"{self.total.seconds_speech:.1f} s kept of {self.total.seconds:.0f} s"

    def _draw(self, level: float, state: str, totals: str) -> None:
        decibels = 20 * math.log10(level) if level else -math.inf
        cells = round(_BAR_CELLS * min(max(1 - decibels / _FLOOR_DECIBELS, 0), 1))
        line = f"[{'#' * cells:<{_BAR_CELLS}}] {decibels:4.0f} dB  {state:<9}  {totals}"
        line = line.ljust(self._width)[: shutil.get_terminal_size().columns - 1]
        self._write(f"\r{line}")
        self._width, self._drawn_at = len(line), time.monotonic()

    def _write(self, text: str) -> None:
        # The terminal may have been closed, and there is still a file to finish.
        with suppress(OSError):
            print(text, end="", file=sys.stderr, flush=True)
