package org.privsdk.study;

import com.google.gson.JsonObject;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import org.privsdk.Card;

/** What each level releases of a session. */
final class RecordMaker {
    /** All of a record but its rows and gaps, with the longest task and model id. */
    private static final int HEADER_BYTES = 1200;

    private final Card card;
    private final int periodHours;
    /** Only rounds. Noise and ids never come from it. */
    private final Random rounding;

    RecordMaker(Card card, int periodHours) {
        this(card, periodHours, Record.SECURE);
    }

    RecordMaker(Card card, int periodHours, Random rounding) {
        this.card = card;
        this.periodHours = periodHours;
        this.rounding = rounding;
    }

    /** Rounds down to {@code minWindows} times a power of two, or to 0. Exact lengths link speakers. */
    static int coarseCount(int windows, int minWindows) {
        return minWindows * Integer.highestOneBit(windows / minWindows);
    }

    List<Record> release(WindowSession session, Level level) {
        if (level == Level.ORDERED && session.windows > 0) {
            return ordered(session);
        }
        int count = coarseCount(session.windows, card.minWindows());
        JsonObject fields = start(session, level, count);
        if (count == 0) {
            fields.addProperty("reason", session.windows == 0 ? session.reason : "too little speech");
        } else {
            fields.add("vectors", (level == Level.POOLED ? pooled(session, count) : thinned(session, count)).toJson());
        }
        return Collections.singletonList(new Record(fields));
    }

    /** Silence counts as the middle of the model's range, and looks like any other period. */
    Record noisy(WindowSession session, long epsilon, double clip) {
        Card.Sealing sealing = Coding.requireSealing(card);
        double[] mean = new double[sealing.rank()];
        for (int column = 0; session.windows > 0 && column < mean.length; column++) {
            mean[column] = Coding.fromLevel(session.total[column] / session.windows, sealing);
        }
        double[] values = Noise.add(Noise.clipToGrid(mean, clip), epsilon, Record.SECURE);
        JsonObject fields = header(session, Level.POOLED);
        fields.add("vectors", new Matrix("int32", new double[][] {values}).toJson());
        fields.add("noise", Noise.toJson(epsilon, clip));
        return new Record(fields);
    }

    private List<Record> ordered(WindowSession session) {
        List<Record> records = new ArrayList<>();
        byte[] gaps = session.gaps.toByteArray();
        int parts = (session.windows - 1) / maxRows() + 1;
        int from = 0;
        for (int part = 0; part < parts; part++) {
            int to = from + (session.windows + parts - 1 - part) / parts;
            JsonObject fields = start(session, Level.ORDERED, to - from);
            double[][] rows = session.rows.subList(from, to).toArray(new double[0][]);
            fields.add("vectors", new Matrix(Coding.windowEncoding(card), rows).toJson());
            fields.addProperty("gaps", Matrix.encode(Arrays.copyOfRange(gaps, from, to)));
            records.add(new Record(fields));
            from = to;
        }
        return records;
    }

    /** Sorts the rows and keeps some at even steps, which keeps their distribution. */
    private Matrix thinned(WindowSession session, int count) {
        List<double[]> sorted = new ArrayList<>(session.rows);
        sorted.sort(RecordMaker::compare);
        double[][] kept = new double[Math.min(count, maxRows())][];
        long offset = (long) (rounding.nextDouble() * sorted.size());
        for (int index = 0; index < kept.length; index++) {
            kept[index] = sorted.get((int) (((long) index * sorted.size() + offset) / kept.length));
        }
        return new Matrix(Coding.windowEncoding(card), kept);
    }

    private Matrix pooled(WindowSession session, int count) {
        Card.Sealing sealing = card.sealing();
        double[] mean = new double[session.total.length];
        for (int column = 0; column < mean.length; column++) {
            mean[column] = session.total[column] / session.windows;
            if (sealing != null) {
                // The exact mean of a few levels is a fraction, whose denominator is the number of windows.
                double sum = Math.floor(session.total[column] * count / session.windows + rounding.nextDouble());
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

    private JsonObject start(WindowSession session, Level level, int windows) {
        JsonObject fields = header(session, level);
        if (session.task != null) {
            fields.addProperty("task", session.task);
        }
        fields.addProperty("speech_seconds", Math.round(windows * WindowSession.HOP_SECONDS * 100) / 100.0);
        return fields;
    }

    private JsonObject header(WindowSession session, Level level) {
        JsonObject fields = new JsonObject();
        fields.addProperty("format_version", Record.FORMAT_VERSION);
        fields.addProperty("id", Record.randomId());
        fields.addProperty("model_id", card.id());
        fields.addProperty("model_hash", card.hash());
        fields.addProperty("period_start", session.periodStart);
        fields.addProperty("period_hours", periodHours);
        fields.addProperty("level", level.text());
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
