package org.privsdk.study;

import java.time.Duration;

/** How one contact with the server went, and when to make the next. */
public final class Sync {
    public enum Outcome {
        /** Nothing waits. Sync again for the next heartbeat or period. */
        DONE,
        /** The server could not be reached or was busy, or the thread was interrupted. Nothing is lost. */
        RETRY,
        /** The server refuses this device, as after a revoked token or in a closed study. Nothing is lost; show the message. */
        REFUSED,
        /** The device is in no study, or no longer. There is no need to sync again. */
        NOT_ENROLLED
    }

    private final Outcome outcome;
    private final int sent;
    private final long waitSeconds;
    private final String message;

    Sync(Outcome outcome, int sent, long waitSeconds, String message) {
        this.outcome = outcome;
        this.sent = sent;
        this.waitSeconds = waitSeconds;
        this.message = message;
    }

    public Outcome outcome() {
        return outcome;
    }

    /** Returns how many records the server acknowledged. */
    public int sent() {
        return sent;
    }

    /** Returns how long to wait before the next sync, unless a new record comes first. */
    public Duration next() {
        return Duration.ofSeconds(waitSeconds);
    }

    /** Returns one line for the participant. */
    public String message() {
        return message;
    }
}
