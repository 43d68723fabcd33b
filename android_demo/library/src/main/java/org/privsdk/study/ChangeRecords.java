package org.privsdk.study;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import java.math.BigDecimal;
import java.math.MathContext;
import java.time.LocalDate;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.privsdk.Baseline;
import org.privsdk.Change;
import org.privsdk.Measures;
import org.privsdk.Session;

/** Makes the records of a study that follows change, for one version of the measures. */
final class ChangeRecords {
    private static final int OLDER_VERSION = 2;
    private static final double LARGEST_ENDPOINT = 1e6;

    private final State state;
    private final Measures measures;
    private final List<String> names;

    ChangeRecords(State state, Measures measures) {
        this.state = state;
        this.measures = measures;
        names = measures.names();
    }

    JsonObject of(Session session, @Nullable String task, LocalDate day, boolean isRedo, Baseline baseline,
            @Nullable Change change) {
        JsonObject fields = header(baseline.id());
        fields.addProperty("day", day.toString());
        fields.addProperty("order", state.diary.nextOrder(day));
        if (task != null) {
            fields.addProperty("task", task);
        }
        Double others = session.othersShare();
        // A session without speech has no share. Sending 0 would lower the mean in which the study looks for a rise.
        if (others != null && (others > 0 || session.reason() == null)) {
            fields.addProperty("others_percent", 10 * (int) Math.rint(10 * others));
        }
        if (isRedo) {
            fields.addProperty("redo", true);
        }
        if (session.reason() != null) {
            fields.addProperty("reason", session.reason());
        } else if (change == null) {
            JsonObject progress = new JsonObject();
            progress.addProperty("filled", baseline.filled());
            progress.addProperty("needed", baseline.sessions());
            fields.add("progress", progress);
        } else {
            fields.add("change", list(change.values(), ChangeRecords::thousandths));
            // Rounded up, so that a session just past the limit stays unusual.
            fields.addProperty("distance", Math.ceil(change.distance() * 1000) / 1000);
            fields.addProperty("conditions_changed", change.conditionsChanged());
        }
        if (session.reason() == null && state.link.level() == Level.MEASURES) {
            MathContext digits = new MathContext(5);
            fields.add("measures", list(session.values(), value -> new BigDecimal(value, digits).doubleValue()));
        }
        if (change != null) {
            addEndpoints(fields, change, task);
        }
        return RecordFormat.fit(fields, state.description);
    }

    /** Adds a change to its period's sums, which are kept for each task and day so that a redo can replace them. */
    void sum(Change change, long periodStart, @Nullable String task, LocalDate day, boolean isRedo) {
        String key = day + " " + Objects.toString(task, "");
        if (isRedo) {
            state.buffers.remove(state.find(periodStart, key, 0));
        }
        // Each measure's sum, and then each one's count.
        double[] total = state.open(periodStart, key, 2 * names.size()).total;
        for (int index = 0; index < names.size(); index++) {
            Double value = change.values().get(names.get(index));
            if (value != null && !(change.conditionsChanged() && measures.isSensitive(names.get(index)))) {
                total[index] += value;
                total[names.size() + index]++;
            }
        }
    }

    /** A period without a change counts as 0, and looks like any other. */
    JsonObject noisy(long periodStart) {
        double[] mean = new double[names.size()];
        for (int index = 0; index < mean.length; index++) {
            mean[index] = total(periodStart, index) / Math.max(1, total(periodStart, mean.length + index));
        }
        JsonArray units = new JsonArray();
        for (double unit : Noise.add(Noise.clipToGrid(mean, state.link.clip), state.epsilon, RecordFormat.SECURE)) {
            units.add((int) unit);
        }
        JsonObject fields = header(state.diary.baselineId);
        fields.addProperty("period_start", periodStart);
        fields.addProperty("period_hours", state.link.periodHours());
        fields.add("noise", Noise.toJson(state.epsilon, state.link.clip));
        fields.add("units", units);
        return fields;
    }

    private double total(long periodStart, int index) {
        return state.buffers.stream()
                .filter(each -> each.periodStart == periodStart)
                .mapToDouble(each -> each.total[index])
                .sum();
    }

    private void addEndpoints(JsonObject fields, Change change, @Nullable String task) {
        JsonObject endpoints = new JsonObject();
        for (Endpoint endpoint : state.link.endpoints()) {
            for (String key : new String[] {endpoint.measure() + "_percent", endpoint.measure() + "_difference"}) {
                Double value = Objects.equals(endpoint.task(), task) ? change.inUnits().get(key) : null;
                if (value != null && Math.abs(value) <= LARGEST_ENDPOINT) {
                    endpoints.addProperty(key, thousandths(value));
                }
            }
        }
        if (!endpoints.isEmpty()) {
            fields.add("endpoints", endpoints);
        }
    }

    private JsonObject header(String baselineId) {
        JsonObject fields = RecordFormat.header(OLDER_VERSION, measures.id(), measures.hash(), state.link.level());
        fields.addProperty("baseline", baselineId);
        return fields;
    }

    private static double thousandths(double value) {
        return Math.round(value * 1000) / 1000.0;
    }

    private static JsonArray list(Map<String, @Nullable Double> values, Function<Double, Double> round) {
        JsonArray list = new JsonArray();
        values.values().forEach(value -> list.add(value == null ? null : round.apply(value)));
        return list;
    }
}
