package org.privsdk.study;

import com.google.gson.JsonObject;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.privsdk.Card;
import org.privsdk.Extractor;
import org.privsdk.Features;
import org.privsdk.PrivsdkException;
import org.privsdk.Reason;

/** From an extractor's windows to records. */
final class VectorRecorder implements Recorder {
    /** A buffer that holds this many values becomes a record early. At rank 1 that is over a day of speech. */
    private static final int MAX_BUFFER_VALUES = 600_000;
    /** The most that a {@code Microphone} records at once. */
    private static final int LONGEST_RECORDING_SECONDS = 600;
    /** Audio this close to the end of a period may lie on either side of it. */
    private static final double MARGIN_SECONDS = 1;

    private static final double WINDOW_SECONDS = (double) Extractor.WINDOW_SAMPLES / Extractor.SAMPLE_RATE;

    private final Card card;

    VectorRecorder(Card card) {
        this.card = card;
    }

    @Override
    public VectorRecorder ofVectors() {
        return this;
    }

    @Override
    public boolean serves(Link link, @Nullable Description description) {
        return link.pins(card);
    }

    @Override
    public void join(State state, @Nullable Description description) {}

    /** Such a study sets no tasks, so the voice is learned from the app's own. */
    @Override
    public boolean checksVoice(@Nullable Description description) {
        return description == null || description.asksForListening();
    }

    @Override
    public void requireNoiseFits(Link link) {
        Coding.requireSealing(card);
    }

    @Override
    public Preview preview(Link link, long epsilon, long records) {
        Card.Sealing sealing = Coding.requireSealing(card);
        return new Preview(epsilon, records, Coding.largest(sealing), link.clip(sealing));
    }

    @Override
    public void queueEnded(State state, long moment) {
        for (PeriodBuffer buffer : new ArrayList<>(state.buffers)) {
            if (state.epsilon == 0 && buffer.periodStart + state.link.periodSeconds() <= moment) {
                release(state, buffer);
            }
        }
    }

    @Override
    public JsonObject noisy(State state, long periodStart) {
        return noisy(state, state.find(periodStart, null, Coding.width(card)));
    }

    /** Returns what a study may have of these features. */
    Features taken(Features features) {
        if (!features.modelId().equals(card.id()) || !features.modelHash().equals(card.hash())) {
            throw new PrivsdkException("these features come from another model; extract with " + card.id());
        }
        return features.isTooNoisy() ? features.without(Reason.TOO_NOISY) : features;
    }

    double[][] toRows(float[][] vectors) {
        return Coding.toRows(vectors, card);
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
            while (head < tail && !endsBy(began + starts[tail - 1], period + length)) {
                tail--;
            }
            if (period == first || !noisy || isLong) {
                double[][] kept = Arrays.copyOfRange(rows, head, tail);
                keep(state, period, task, kept, Arrays.copyOfRange(starts, head, tail), reason);
            }
        }
    }

    /** Returns what {@link #add} would keep of unprompted listening for the period in which it began, by itself. */
    PeriodBuffer alone(State state, double[][] rows, double[] starts, @Nullable Reason reason, double began) {
        long length = state.link.periodSeconds();
        PeriodBuffer buffer = new PeriodBuffer((long) began / length * length, null, Coding.width(card));
        int count = (int) Arrays.stream(starts).filter(start -> endsBy(began + start, buffer.periodStart + length)).count();
        fill(buffer, Arrays.copyOf(rows, count), Arrays.copyOf(starts, count), reason, keepsWindows(state));
        return buffer;
    }

    /** Returns a bound on what the queue has yet to take for the windows that were kept. */
    long mostBytes(State state) {
        RecordMaker maker = new RecordMaker(card, state.link.periodHours());
        return state.outbox.stream().mapToLong(record -> record.toString().length()).sum()
                + Stream.concat(state.buffers.stream(), Stream.of(state.held))
                        .filter(buffer -> buffer != null && !buffer.rows.isEmpty())
                        .mapToLong(buffer -> maker.mostBytes(state.link.level(), buffer.windows))
                        .sum();
    }

    /** Returns, a line for each, the records that these features would become by themselves. */
    String describe(State state, Features given, @Nullable String task, long now) {
        Features features = taken(given);
        boolean isOurs = state.link != null && !state.link.level().followsChange();
        int hours = isOurs ? state.link.periodHours() : 24;
        long length = (long) hours * RecordFormat.HOUR_SECONDS;
        PeriodBuffer buffer = new PeriodBuffer(now / length * length, task, Coding.width(card));
        fill(buffer, toRows(features.vectors()), features.starts(), features.reason(), true);
        if (isOurs && state.epsilon > 0) {
            return noisy(state, buffer).toString();
        }
        return new RecordMaker(card, hours).release(buffer, isOurs ? state.link.level() : Level.UNORDERED).stream()
                .map(record -> RecordFormat.fit(record, state.description).toString())
                .collect(Collectors.joining("\n"));
    }

    private static boolean endsBy(double windowStart, long periodEnd) {
        return windowStart + WINDOW_SECONDS <= periodEnd - MARGIN_SECONDS;
    }

    private static boolean keepsWindows(State state) {
        return state.epsilon == 0 && state.link.level() != Level.POOLED;
    }

    private void release(State state, PeriodBuffer buffer) {
        new RecordMaker(card, state.link.periodHours()).release(buffer, state.link.level())
                .forEach(record -> state.outbox.add(RecordFormat.fit(record, state.description)));
        state.buffers.remove(buffer);
    }

    private void keep(
            State state, long period, @Nullable String task, double[][] rows, double[] starts, @Nullable Reason reason) {
        PeriodBuffer buffer = state.open(period, state.epsilon > 0 ? null : task, Coding.width(card));
        fill(buffer, rows, starts, reason, keepsWindows(state));
        if ((long) buffer.rows.size() * Coding.width(card) >= MAX_BUFFER_VALUES) {
            release(state, buffer);
        }
    }

    private void fill(
            PeriodBuffer buffer, double[][] rows, double[] starts, @Nullable Reason reason, boolean keepsWindows) {
        buffer.count(rows, (reason == null ? Reason.NO_SPEECH : reason).text());
        if (keepsWindows) {
            buffer.keep(new Matrix(Coding.windowEncoding(card), rows), starts);
        }
    }

    private JsonObject noisy(State state, PeriodBuffer buffer) {
        double clip = state.link.clip(Coding.requireSealing(card));
        return new RecordMaker(card, state.link.periodHours()).noisy(buffer, state.epsilon, clip);
    }
}
