package org.privsdk.study;

import java.io.IOException;
import java.time.Clock;
import java.time.Instant;
import java.time.LocalDate;
import org.jspecify.annotations.Nullable;
import org.privsdk.PrivsdkException;

/** When a device may take a recording, and when what it has taken becomes records. */
final class Intake {
    final Store store;
    final Recorder recorder;
    final Clock clock;

    Intake(Store store, Recorder recorder, Clock clock) {
        this.store = store;
        this.recorder = recorder;
        this.clock = clock;
    }

    /** Runs {@code work} if a recording of that local day may be taken. Periods close only up to {@code heard}. */
    <T> T take(Instant heard, LocalDate day, Store.Work<T> work) {
        // Committed by itself, so that a refusal below does not undo it.
        store.change(state -> closePeriods(state, RecordFormat.seconds(heard)));
        return store.transact(state -> {
            requireOpen(state, day);
            return work.on(state);
        });
    }

    void requireOpen(State state, LocalDate day) throws IOException {
        requireModel(state.requireEnrolled(), state.description);
        state.requireRunning(day);
        if (state.epsilon > 0) {
            state.ledger.require(state.epsilon);
        }
        requireRoom(state, 1);
    }

    void closePeriods(State state, long notAfter) throws IOException {
        // Do not throw if the app lacks the study's model: it must still send the queue, and withdraw.
        if (state.link == null || state.withdrawing || state.stop != null || !recorder.serves(state.link, state.description)) {
            return;
        }
        long moment = Math.min(notAfter, now());
        state.settleHeldUnlessOpen(moment);
        recorder.queueEnded(state, moment);
        if (state.epsilon > 0) {
            long until = Math.min(moment, ClockCheck.closingTime(state, now()));
            long end = state.isFinished(today())
                    ? state.lastDay.plusDays(1).atStartOfDay(clock.getZone()).toEpochSecond()
                    : Long.MAX_VALUE;
            new Periods(state, store.queue).close(until, end, start -> recorder.noisy(state, start));
        }
    }

    /** Also queues the vectors that wait without noise, although their periods have not ended. */
    void flush(State state) throws IOException {
        closePeriods(state, now());
        if (state.epsilon == 0 && !state.buffers.isEmpty()) {
            requireModel(state.link, state.description);
            recorder.queueEnded(state, Long.MAX_VALUE);
        }
    }

    void requireRoom(State state, long moreBytes) throws IOException {
        if (store.queue.sizeBytes() + moreBytes > state.maxBytes) {
            throw new QueueFullException("the queue is full; upload it, or discard the rejected records");
        }
    }

    void requireModel(Link link, @Nullable Description description) {
        if (!recorder.serves(link, description)) {
            throw new PrivsdkException("the study uses the model " + link.modelId() + " ("
                    + link.modelHash().substring(0, 12) + "), which this app lacks; ask the study for its app");
        }
    }

    long now() {
        return RecordFormat.seconds(clock.instant());
    }

    LocalDate today() {
        return day(clock.instant());
    }

    LocalDate day(Instant moment) {
        return RecordFormat.day(moment.atZone(clock.getZone()).toLocalDate());
    }
}
