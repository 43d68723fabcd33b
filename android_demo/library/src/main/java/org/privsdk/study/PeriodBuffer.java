package org.privsdk.study;

import com.google.gson.Gson;
import com.google.gson.JsonObject;
import java.io.ByteArrayOutputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import org.privsdk.Extractor;

/**
 * All heard for one task in one period, since its last record. With noise, it stays until that is sent, and a study
 * that follows change keeps its period's sums in {@link #total}.
 */
final class PeriodBuffer {
    static final double HOP_SECONDS = (double) Extractor.HOP_SAMPLES / Extractor.SAMPLE_RATE;
    private static final int LONGEST_GAP = 255;

    final long periodStart;
    final String task;
    final List<double[]> rows = new ArrayList<>();
    final ByteArrayOutputStream gaps = new ByteArrayOutputStream();
    final double[] total;
    int windows;
    /** What to say if there are no windows. */
    String reason = RecordFormat.REASONS.get(0);

    private String encoding;
    private double lastStart;

    PeriodBuffer(long periodStart, String task, int width) {
        this.periodStart = periodStart;
        this.task = task;
        total = new double[width];
    }

    /** Counts and sums the rows. A pooled record needs no more, so no more is kept for one. */
    void count(double[][] added, String cause) {
        windows += added.length;
        for (double[] row : added) {
            for (int column = 0; column < total.length; column++) {
                total[column] += row[column];
            }
        }
        explain(cause);
    }

    private void explain(String cause) {
        if (RecordFormat.REASONS.indexOf(cause) > RecordFormat.REASONS.indexOf(reason)) {
            reason = cause;
        }
    }

    void keep(Matrix added, double[] starts) {
        encoding = added.encoding;
        for (int index = 0; index < starts.length; index++) {
            long steps = rows.isEmpty() ? 1 : Math.round((starts[index] - lastStart) / HOP_SECONDS);
            gaps.write((int) (steps < 1 ? LONGEST_GAP : Math.min(LONGEST_GAP, steps - 1)));
            rows.add(added.rows[index]);
            lastStart = starts[index];
        }
    }

    /** Takes in a later recording. The gap before it is not known, and so is the longest. */
    void append(PeriodBuffer later) {
        windows += later.windows;
        Arrays.setAll(total, column -> total[column] + later.total[column]);
        explain(later.reason);
        if (!later.rows.isEmpty()) {
            gaps.write(rows.isEmpty() ? 0 : LONGEST_GAP);
            gaps.write(later.gaps.toByteArray(), 1, later.rows.size() - 1);
            rows.addAll(later.rows);
            encoding = later.encoding;
            lastStart = later.lastStart;
        }
    }

    static PeriodBuffer fromJson(JsonObject fields) {
        double[] sums = new Gson().fromJson(fields.get("total"), double[].class);
        Json.require(sums != null, "total is missing");
        String task = Json.has(fields, "task") ? Json.text(fields, "task") : null;
        PeriodBuffer buffer = new PeriodBuffer(Json.whole(fields, "period_start"), task, sums.length);
        System.arraycopy(sums, 0, buffer.total, 0, sums.length);
        buffer.windows = (int) Json.whole(fields, "windows");
        buffer.reason = Json.text(fields, "reason");
        if (Json.has(fields, "rows")) {
            Matrix kept = Matrix.fromJson(Json.object(fields.get("rows")));
            buffer.encoding = kept.encoding;
            Collections.addAll(buffer.rows, kept.rows);
            buffer.gaps.write(Matrix.decode(Json.text(fields, "gaps"), kept.rows.length), 0, kept.rows.length);
            buffer.lastStart = Json.number(fields, "last_start", 0, Double.MAX_VALUE);
        }
        return buffer;
    }

    JsonObject toJson() {
        JsonObject fields = new JsonObject();
        fields.addProperty("period_start", periodStart);
        fields.addProperty("task", task);
        fields.addProperty("windows", windows);
        fields.addProperty("reason", reason);
        fields.add("total", new Gson().toJsonTree(total));
        if (!rows.isEmpty()) {
            fields.add("rows", new Matrix(encoding, rows.toArray(new double[0][])).toJson());
            fields.addProperty("gaps", Matrix.encode(gaps.toByteArray()));
            fields.addProperty("last_start", lastStart);
        }
        return fields;
    }
}
