package org.privsdk.study;

import com.google.gson.JsonObject;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongFunction;

/**
 * When a period's record with noise is made, and when it may leave. The device's clock files audio under a period
 * and closes it. That is provisional: a record leaves only once the server's clock agrees, and until then it can be
 * taken back. So the server can delay or cancel a period, but never shorten one or refill the budget.
 */
final class Periods {
    /** A longer gap is taken for a clock that jumped, and costs nothing. */
    private static final long LONGEST_GAP_SECONDS = 180 * 86_400L;

    private final State state;
    private final Ledger ledger;
    private final Queue queue;
    private final long length;

    Periods(State state, Queue queue) {
        this.state = state;
        this.ledger = state.ledger;
        this.queue = queue;
        this.length = state.link.periodSeconds();
    }

    /**
     * Whether a period goes out depends on the clock, the budget and the queue, and never on audio. One that starts
     * after {@code end}, that of the participant's time in the study, has no record and no cost.
     */
    void close(long now, long end, LongFunction<JsonObject> makeRecord) throws IOException {
        long room = state.maxBytes - queue.sizeBytes();
        for (long start; (start = ledger.closedUntil) + length <= now; room -= Queue.BLOCK_BYTES) {
            if (start >= end || !ledger.covers(state.epsilon) || now - start > LONGEST_GAP_SECONDS) {
                ledger.skipTo(now, length);
                return;
            }
            if (room <= 0) {
                return;
            }
            ledger.debit(new Ledger.Debit(state.position + state.outbox.size(), state.epsilon, start, start + length));
            state.outbox.add(makeRecord.apply(start));
        }
    }

    /** Undoes what the server's time contradicts. */
    void correct(long now, long serverTime) throws IOException {
        long latest = Math.max(now, serverTime) + ClockCheck.TOLERANCE_SECONDS;
        state.settleHeldUnlessOpen(now);
        state.buffers.removeIf(buffer -> buffer.periodStart > latest);
        // Reopen periods that were sent only if both clocks say that they lie in the future. Their cost stays spent.
        if (ledger.sentUntil > latest + length) {
            ledger.sentUntil = 0;
        }
        if (ledger.closedUntil > serverTime + ClockCheck.TOLERANCE_SECONDS) {
            List<Long> held = takeBack();
            state.buffers.forEach(buffer -> held.add(buffer.periodStart));
            long earliest = Math.max(ledger.sentUntil, serverTime - LONGEST_GAP_SECONDS);
            ledger.reopen(held.stream().filter(start -> start >= earliest).reduce(serverTime, Math::min), length);
        } else if (!ledger.confirmed && ledger.closedUntil <= now && now < serverTime - length) {
            // The first period was opened by a clock that is far behind.
            takeBack();
            ledger.reopen(serverTime, length);
        }
        ledger.confirmed = true;
    }

    /** The queued records are about to leave, so they can no longer be made again. */
    void commit() {
        ledger.commit();
        state.buffers.removeIf(buffer -> buffer.periodStart < ledger.sentUntil);
    }

    /** Deletes the unsent records before their refund is saved, so no crash leaves a record without its debit. */
    private List<Long> takeBack() throws IOException {
        List<Long> starts = new ArrayList<>();
        for (Ledger.Debit debit : ledger.unsent) {
            queue.remove(queue.file(debit.position));
            ledger.spent -= debit.cost;
            starts.add(debit.start);
        }
        queue.sync();
        ledger.unsent.clear();
        return starts;
    }
}
