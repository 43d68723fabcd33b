"""The `meta` of any run of chunks: of part of one stream, or of several streams."""

from privsdk._core.features import Meta, Reason
from privsdk._core.windows import HOP_SAMPLES, SAMPLE_RATE, WINDOW_SAMPLES
from privsdk._device.listening.loop import Heard


class Tally:
    def __init__(self) -> None:
        self.latest: Meta | None = None
        self.windows = 0
        self.seconds = 0.0
        self._has_signal = False
        self._earlier_warnings: tuple[str, ...] = ()

    @property
    def seconds_speech(self) -> float:
        return self.windows * HOP_SAMPLES / SAMPLE_RATE

    def hear(self, heard: Heard) -> None:
        self.latest = heard.features.meta
        self.windows += len(heard.features.starts)
        self.seconds += heard.seconds
        self._has_signal |= heard.level > 0

    def pause(self) -> None:
        """A stream's warnings are final only at its end. Those of the last one that had any are kept."""
        self._earlier_warnings = self.meta().warnings

    def meta(self) -> Meta:
        assert self.latest
        totals = {
            "windows": self.windows,
            "seconds_heard": round(self.seconds, 6),
            "seconds_speech": self.seconds_speech,
            "reason": self._reason(),
            "warnings": self.latest.warnings or self._earlier_warnings,
        }
        return self.latest.model_copy(update=totals)

    def _reason(self) -> Reason | None:
        if self.windows:
            return None
        if round(self.seconds * SAMPLE_RATE) < WINDOW_SAMPLES:
            return "too short"
        return "no speech" if self._has_signal else "no signal"
