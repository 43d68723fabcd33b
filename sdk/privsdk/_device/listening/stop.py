"""Ctrl-C as a request to finish, and not as an exception that could strike in the middle of a write."""

import signal
import time
from typing import Self

_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)
]
POLL_SECONDS = 0.1


class Stop:
    """Within its `with` block, the signals that would end the process only set `requested`."""

    requested = False

    def __enter__(self) -> Self:
        # Under nohup a hang-up is ignored, and stays so.
        wanted = [
            number
            for number in _SIGNALS
            if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN
        ]
        self._before = {number: signal.signal(number, self._request) for number in wanted}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def wait(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self.requested and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, POLL_SECONDS))

    def _request(self, *_: object) -> None:
        self.requested = True
