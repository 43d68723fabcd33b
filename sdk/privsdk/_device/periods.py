"""When a period's record with noise is made, and when it may leave.

The device's clock files audio under a period and closes it. That is provisional: a record leaves only once
the server's clock agrees, and until then it can be taken back. So the server can delay or cancel a period,
but never shorten one or refill the budget.
"""

from collections.abc import Callable

from privsdk._device.clock import TOLERANCE_SECONDS
from privsdk._device.ledger import Ledger
from privsdk._device.queue import Queue
from privsdk._protocol.buffers import PeriodBuffers
from privsdk._protocol.change import NoisyChangeRecord
from privsdk._protocol.record import Record

# A longer gap is taken for a clock that jumped, and costs nothing.
_LONGEST_GAP_SECONDS = 180 * 86_400


class Periods:
    """Call its methods inside a transaction. Times are in seconds since 1970."""

    def __init__(
        self, ledger: Ledger, queue: Queue, buffers: PeriodBuffers, epsilon: float, period_seconds: int
    ) -> None:
        self._ledger, self._queue, self._buffers = ledger, queue, buffers
        self._epsilon, self._length = epsilon, period_seconds

    def close(self, now: float, end: float, make_record: Callable[[int], Record | NoisyChangeRecord]) -> int:
        """Whether a period goes out depends on the clock, the budget and the queue, and never on audio.

        One that starts after `end`, that of the participant's time in the study, has no record and no cost.
        """
        ledger, closed = self._ledger, 0
        while (start := ledger.closed_until) + self._length <= now:
            if start >= end or not ledger.records_left(self._epsilon) or now - start > _LONGEST_GAP_SECONDS:
                ledger.skip_to(now, self._length)
                break
            if self._queue.is_full:
                break
            record = make_record(start)
            ledger.debit(record.id, self._epsilon, start, start + self._length)
            self._queue.put(record)
            closed += 1
        return closed

    def correct(self, now: float, server_time: float) -> bool:
        """Undo what the server's time contradicts, and return whether there was any."""
        ledger, latest = self._ledger, max(now, server_time) + TOLERANCE_SECONDS
        before = ledger.closed_until
        self._buffers.discard_after(latest)
        # Dates that were sent reopen only if both clocks put them in the future. Their ε is not refunded.
        if ledger.sent_until > latest + self._length:
            ledger.forget_sent_dates()
        if before > server_time + TOLERANCE_SECONDS:
            held = self._take_back() + [buffer.period_start for buffer in self._buffers.before(latest)]
            earliest = max(ledger.sent_until, server_time - _LONGEST_GAP_SECONDS)
            ledger.reopen(min([server_time, *(start for start in held if start >= earliest)]), self._length)
        elif not ledger.is_confirmed and before <= now < server_time - self._length:
            # The first period was opened by a clock that is far behind.
            self._take_back()
            ledger.reopen(server_time, self._length)
        ledger.confirm()
        return ledger.closed_until != before

    def commit(self) -> None:
        """The queued records are about to leave, so they can no longer be made again."""
        self._ledger.commit()
        for buffer in self._buffers.before(self._ledger.sent_until):
            self._buffers.remove(buffer)

    def _take_back(self) -> list[int]:
        starts = self._ledger.refund_unsent()
        self._queue.remove(starts)
        return list(starts.values())
