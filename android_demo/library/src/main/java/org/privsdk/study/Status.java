package org.privsdk.study;

import java.io.IOException;
import java.time.Instant;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The queue and the budget at one moment. */
public final class Status {
    private final State state;
    private final int queued;
    private final List<String> rejections;
    private final long queuedBytes;
    private final String clockWarning;
    private final boolean finished;

    Status(State state, Queue queue, long now, LocalDate today) throws IOException {
        this.state = state;
        queued = queue.waiting().size();
        rejections = Collections.unmodifiableList(new ArrayList<>(queue.rejected().values()));
        queuedBytes = queue.sizeBytes();
        finished = state.isFinished(today);
        clockWarning = ClockCheck.warning(state, now);
    }

    public int queued() {
        return queued;
    }

    /** Returns the cause for each record that was set aside. */
    public List<String> rejections() {
        return rejections;
    }

    public boolean isFull() {
        return queuedBytes >= state.maxBytes;
    }

    /** Returns the epsilon of one record, or 0 if no noise is added. */
    public double epsilon() {
        return state.epsilon / 1000.0;
    }

    public double spent() {
        return state.ledger.spent / 1000.0;
    }

    /** Returns 0 if none was ever set. */
    public double budget() {
        return state.ledger.budget / 1000.0;
    }

    /** Returns when the next record with noise is due, or null if no noise is added. */
    public @Nullable Instant periodEnd() {
        return state.epsilon == 0 ? null : Instant.ofEpochSecond(state.ledger.closedUntil + state.link.periodSeconds());
    }

    /** Returns when the server last accepted an upload, or null. */
    public @Nullable Instant lastContact() {
        return state.lastContact == 0 ? null : Instant.ofEpochSecond(state.lastContact);
    }

    /** Returns one line for the participant if this device's clock is wrong, or null. */
    public @Nullable String clockWarning() {
        return clockWarning;
    }

    /** Returns whether the participant's time in the study is over. Ask this before {@link #isClosed}. */
    public boolean isFinished() {
        return finished;
    }

    /** Returns whether the study has said that it takes no new session, or the participant has stopped. */
    public boolean isClosed() {
        return state.closed || state.stop != null;
    }

    /** Returns null unless the participant has stopped. Ask this before {@link #isFinished}. */
    public @Nullable Stop stop() {
        return state.stop;
    }

    /** Returns whether the server has yet to be told of a withdrawal. */
    public boolean isWithdrawing() {
        return state.withdrawing;
    }
}
