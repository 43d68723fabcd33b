package org.privsdk.study;

import com.google.gson.JsonObject;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import org.privsdk.Card;

/** Makes the records that each level allows of a period's vectors. */
final class RecordMaker {
    private static final int FORMAT_VERSION = 1;
    /** All of a record but its rows and gaps, with the longest task and model id. */
    private static final int HEADER_BYTES = 1200;

    private final Card card;
    private final int periodHours;
    /** Used only for rounding and thinning, so that a test can seed it. Noise and ids use the secure generator. */
    private final Random rounding;

    RecordMaker(Card card, int periodHours) {
        this(card, periodHours, RecordFormat.SECURE);
    }

    RecordMaker(Card card, int periodHours, Random rounding) {
        this.card = card;
        this.periodHours = periodHours;
        this.rounding = rounding;
    }

    /** Rounds down to {@code minWindows} times a power of two, or to 0. An exact count would help to identify the speaker. */
    static int coarseCount(int windows, int minWindows) {
        return minWindows * Integer.highestOneBit(windows / minWindows);
    }

    List<JsonObject> release(PeriodBuffer buffer, Level level) {
        if (level == Level.ORDERED && buffer.windows > 0) {
            return ordered(buffer);
        }
        int count = coarseCount(buffer.windows, card.minWindows());
        JsonObject fields = start(buffer, level, count);
        if (count == 0) {
            fields.addProperty("reason", buffer.windows == 0 ? buffer.reason : "too little speech");
        } else {
            fields.add("vectors", (level == Level.POOLED ? pooled(buffer, count) : thinned(buffer, count)).toJson());
        }
        return Collections.singletonList(fields);
    }

    /** Silence counts as the middle of the model's range, and looks like any other period. */
    JsonObject noisy(PeriodBuffer buffer, long epsilon, double clip) {
        Card.Sealing sealing = Coding.requireSealing(card);
        double[] mean = new double[sealing.rank()];
        for (int column = 0; buffer.windows > 0 && column < mean.length; column++) {
            mean[column] = Coding.fromLevel(buffer.total[column] / buffer.windows, sealing);
        }
        double[] values = Noise.add(Noise.clipToGrid(mean, clip), epsilon, RecordFormat.SECURE);
        JsonObject fields = header(buffer, Level.POOLED);
        fields.add("vectors", new Matrix("int32", new double[][] {values}).toJson());
        fields.add("noise", Noise.toJson(epsilon, clip));
        return fields;
    }

    private List<JsonObject> ordered(PeriodBuffer buffer) {
        List<JsonObject> records = new ArrayList<>();
        byte[] gaps = buffer.gaps.toByteArray();
        int parts = (buffer.windows - 1) / maxRows() + 1;
        int from = 0;
        for (int part = 0; part < parts; part++) {
            int to = from + (buffer.windows + parts - 1 - part) / parts;
            JsonObject fields = start(buffer, Level.ORDERED, to - from);
            double[][] rows = buffer.rows.subList(from, to).toArray(new double[0][]);
            fields.add("vectors", new Matrix(Coding.windowEncoding(card), rows).toJson());
            fields.addProperty("gaps", Matrix.encode(Arrays.copyOfRange(gaps, from, to)));
            records.add(fields);
            from = to;
        }
        return records;
    }

    /** Sorts the rows and keeps some at even steps, which keeps their distribution. */
    private Matrix thinned(PeriodBuffer buffer, int count) {
        List<double[]> sorted = new ArrayList<>(buffer.rows);
        sorted.sort(RecordMaker::compare);
        double[][] kept = new double[Math.min(count, maxRows())][];
        long offset = (long) (rounding.nextDouble() * sorted.size());
        for (int index = 0; index < kept.length; index++) {
            kept[index] = sorted.get((int) (((long) index * sorted.size() + offset) / kept.length));
        }
        return new Matrix(Coding.windowEncoding(card), kept);
    }

    private Matrix pooled(PeriodBuffer buffer, int count) {
        Card.Sealing sealing = card.sealing();
        double[] mean = new double[buffer.total.length];
        for (int column = 0; column < mean.length; column++) {
            mean[column] = buffer.total[column] / buffer.windows;
            if (sealing != null) {
                // Round the sum at random. The exact mean is a fraction that would reveal the number of windows.
                double sum = Math.floor(buffer.total[column] * count / buffer.windows + rounding.nextDouble());
                mean[column] = Coding.fromLevel(Math.min(sum / count, sealing.levels() - 1), sealing);
            }
        }
        return new Matrix("float32", new double[][] {mean});
    }

    /** Returns a bound on the size of the ordered or unordered records of that many windows. */
    long mostBytes(Level level, int windows) {
        long rows = level == Level.ORDERED ? windows : Math.min(windows, maxRows());
        long rowBits = (long) Matrix.bits(Coding.windowEncoding(card)) * Coding.width(card) + 8;
        // Base64 takes a byte for every six bits.
        return rows * rowBits / 6 + (rows / maxRows() + 1) * HEADER_BYTES;
    }

    private int maxRows() {
        return Matrix.maxRows(Coding.windowEncoding(card), Coding.width(card));
    }

    private JsonObject start(PeriodBuffer buffer, Level level, int windows) {
        JsonObject fields = header(buffer, level);
        if (buffer.task != null) {
            fields.addProperty("task", buffer.task);
        }
        fields.addProperty("speech_seconds", Math.round(windows * PeriodBuffer.HOP_SECONDS * 100) / 100.0);
        return fields;
    }

    private JsonObject header(PeriodBuffer buffer, Level level) {
        JsonObject fields = RecordFormat.header(FORMAT_VERSION, card.id(), card.hash(), level);
        fields.addProperty("period_start", buffer.periodStart);
        fields.addProperty("period_hours", periodHours);
        return fields;
    }

    private static int compare(double[] first, double[] second) {
        for (int column = 0; column < first.length; column++) {
            if (first[column] != second[column]) {
                return Double.compare(first[column], second[column]);
            }
        }
        return 0;
    }
}
