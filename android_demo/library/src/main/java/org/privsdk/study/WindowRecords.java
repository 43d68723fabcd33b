package org.privsdk.study;

import java.util.Arrays;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.privsdk.Card;
import org.privsdk.Extractor;
import org.privsdk.Features;
import org.privsdk.Reason;

/** From an extractor's windows to the records of format version 1. It works inside the store's transaction. */
final class WindowRecords {
    /** A session that holds this many values becomes a record early. At rank 1 that is over a day of speech. */
    private static final int MAX_SESSION_VALUES = 600_000;
    /** The most that a {@code Microphone} records at once. */
    private static final int LONGEST_RECORDING_SECONDS = 600;
    /** Audio this close to the end of a period may lie on either side of it. */
    private static final double MARGIN_SECONDS = 1;

    private static final double WINDOW_SECONDS = (double) Extractor.WINDOW_SAMPLES / Extractor.SAMPLE_RATE;

    private final Card card;

    WindowRecords(Card card) {
        this.card = card;
    }

    /** Keeps each window for the period in which it was heard. */
    void add(State state, double[][] rows, double[] starts, @Nullable Reason reason, @Nullable String task,
            double began, double seconds) {
        boolean noisy = state.epsilon > 0;
        boolean isLong = seconds > LONGEST_RECORDING_SECONDS;
        long length = state.link.periodSeconds();
        long first = (long) (began + (isLong && starts.length == 0 ? seconds : 0)) / length * length;
        if (starts.length == 0) {
            keep(state, first, task, rows, starts, reason);
        }
        for (int from = 0, to; from < starts.length; from = to) {
            long period = (long) (began + starts[from]) / length * length;
            for (to = from; to < starts.length && began + starts[to] < period + length; ) {
                to++;
            }
            int head = from;
            int tail = to;
            while (period != first && head < tail && began + starts[head] < period + MARGIN_SECONDS) {
                head++;
            }
            while (head < tail && began + starts[tail - 1] + WINDOW_SECONDS > period + length - MARGIN_SECONDS) {
                tail--;
            }
            if (period == first || !noisy || isLong) {
                double[][] kept = Arrays.copyOfRange(rows, head, tail);
                keep(state, period, task, kept, Arrays.copyOfRange(starts, head, tail), reason);
            }
        }
    }

    /** Returns a bound on what the queue has yet to take for the windows that were kept. */
    long mostBytes(State state) {
        RecordMaker maker = new RecordMaker(card, state.link.periodHours());
        return state.outbox.stream().mapToLong(record -> record.toJson().toString().length()).sum()
                + state.sessions.stream()
                        .filter(session -> !session.rows.isEmpty())
                        .mapToLong(session -> maker.mostBytes(state.link.level(), session.windows))
                        .sum();
    }

    /** Returns, a line for each, the records that these features would become by themselves. */
    String describe(State state, Features features, @Nullable String task, long now) {
        boolean isOurs = state.link != null && !state.link.level().followsChange();
        int hours = isOurs ? state.link.periodHours() : 24;
        long length = (long) hours * Record.HOUR_SECONDS;
        WindowSession session = new WindowSession(now / length * length, task, Coding.width(card));
        fill(session, Coding.toRows(features.vectors(), card), features.starts(), features.reason(), true);
        if (isOurs && state.epsilon > 0) {
            return noisy(state, session).toJson().toString();
        }
        return new RecordMaker(card, hours).release(session, isOurs ? state.link.level() : Level.UNORDERED).stream()
                .map(record -> record.toJson().toString())
                .collect(Collectors.joining("\n"));
    }

    Record noisy(State state, long periodStart) {
        return noisy(state, state.find(periodStart, null, Coding.width(card)));
    }

    void release(State state, WindowSession session) {
        state.outbox.addAll(new RecordMaker(card, state.link.periodHours()).release(session, state.link.level()));
        state.sessions.remove(session);
    }

    private void keep(
            State state, long period, @Nullable String task, double[][] rows, double[] starts, @Nullable Reason reason) {
        boolean noisy = state.epsilon > 0;
        WindowSession session = state.open(period, noisy ? null : task, Coding.width(card));
        fill(session, rows, starts, reason, !noisy && state.link.level() != Level.POOLED);
        if ((long) session.rows.size() * Coding.width(card) >= MAX_SESSION_VALUES) {
            release(state, session);
        }
    }

    private void fill(
            WindowSession session, double[][] rows, double[] starts, @Nullable Reason reason, boolean keepsWindows) {
        session.count(rows, (reason == null ? Reason.NO_SPEECH : reason).text());
        if (keepsWindows) {
            session.keep(new Matrix(Coding.windowEncoding(card), rows), starts);
        }
    }

    private Record noisy(State state, WindowSession session) {
        double clip = state.link.clip(Coding.requireSealing(card));
        return new RecordMaker(card, state.link.periodHours()).noisy(session, state.epsilon, clip);
    }
}
