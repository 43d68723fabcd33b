package org.privsdk.study;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import java.time.LocalDate;
import java.time.temporal.ChronoUnit;
import org.jspecify.annotations.Nullable;
import org.privsdk.Baseline;
import org.privsdk.Measures;

/** What a device keeps for a study that follows change. It holds the baselines, and goes with the enrolment. */
final class Diary {
    /** With noise, the one id that stands for all baselines. It is drawn at joining, so it depends on no audio. */
    final String baselineId;
    /** By the task's name, which is empty for unprompted listening. */
    final JsonObject baselines;
    /** The local days whose sessions are in each baseline. */
    final JsonObject baselineDays;
    /** The local day of each task's last usable session. */
    final JsonObject lastDays;
    /** How many records were made for each local day. */
    final JsonObject orders;
    /** What {@link Draft} has saved, or null. */
    @Nullable JsonObject draft;

    Diary() {
        baselineId = RecordFormat.randomId();
        baselines = new JsonObject();
        baselineDays = new JsonObject();
        lastDays = new JsonObject();
        orders = new JsonObject();
    }

    Diary(JsonObject fields, long version) {
        baselineId = Json.text(fields, "baseline_id");
        baselines = Json.object(fields.get("baselines"));
        lastDays = Json.object(fields.get("last_days"));
        orders = Json.object(fields.get("orders"));
        draft = Json.has(fields, "draft") ? Json.object(fields.get("draft")) : null;
        baselineDays = version < 4 ? new JsonObject() : Json.object(fields.get("baseline_days"));
        if (version < 4) {
            // Earlier versions stored only the last of a baseline's days.
            lastDays.asMap().forEach((task, day) -> daysOf(task).add(day));
        }
    }

    JsonArray daysOf(String task) {
        if (!baselineDays.has(task)) {
            baselineDays.add(task, new JsonArray());
        }
        return baselineDays.getAsJsonArray(task);
    }

    /** Returns the hash of the measures that a task's baseline is of, or null if it has no session. */
    @Nullable String hashOf(String task) {
        return rowsOf(task).isEmpty() ? null : Json.text(baselines.getAsJsonObject(task).getAsJsonObject("source"), "model_hash");
    }

    JsonArray rowsOf(String task) {
        return baselines.has(task) ? Json.array(Json.object(baselines.get(task)), "rows") : new JsonArray();
    }

    /** Returns a task's baseline, or a new one if that is of other measures. A {@code redone} day gives up its place. */
    Baseline baseline(String task, Measures measures, int sessions, @Nullable LocalDate redone) {
        if (!baselines.has(task) || hashOf(task) != null && !hashOf(task).equals(measures.hash())) {
            baselineDays.remove(task);
            return new Baseline(measures, sessions);
        }
        JsonObject stored = Json.object(baselines.get(task));
        JsonArray rows = rowsOf(task);
        JsonArray days = daysOf(task);
        // The study may change the length of a baseline that has not begun.
        if (rows.isEmpty()) {
            stored.addProperty("sessions", sessions);
        }
        // A full baseline of an older format may list a day that it does not hold.
        boolean holdsLastDay = !rows.isEmpty() && (rows.size() < Json.whole(stored, "sessions") || days.size() == rows.size());
        if (redone != null && holdsLastDay && !days.isEmpty()
                && days.get(days.size() - 1).getAsString().equals(redone.toString())) {
            rows.remove(rows.size() - 1);
            days.remove(days.size() - 1);
        }
        return Baseline.parse(measures, stored.toString(), "the stored baseline");
    }

    long nextOrder(LocalDate day) {
        long order = orders.has(day.toString()) ? Json.whole(orders, day.toString()) : 0;
        orders.addProperty(day.toString(), Math.min(order + 1, RecordFormat.MAX_ORDER));
        return order;
    }

    void noteDone(String task, LocalDate day, LocalDate today) {
        LocalDate last = credibleDay(task, today);
        lastDays.addProperty(task, (last != null && last.isAfter(day) ? last : day).toString());
    }

    boolean isDue(Task task, LocalDate today) {
        LocalDate last = credibleDay(task.name(), today);
        return last == null || ChronoUnit.DAYS.between(last, today) >= task.everyDays();
    }

    /** A last day beyond tomorrow came from a wrong clock, and does not count. Tomorrow may come from a flight. */
    private @Nullable LocalDate credibleDay(String task, LocalDate today) {
        LocalDate last = Json.day(lastDays, task);
        return last == null || last.isAfter(today.plusDays(1)) ? null : last;
    }

    JsonObject toJson() {
        JsonObject fields = new JsonObject();
        fields.addProperty("baseline_id", baselineId);
        fields.add("baselines", baselines);
        fields.add("baseline_days", baselineDays);
        fields.add("last_days", lastDays);
        fields.add("orders", orders);
        if (draft != null) {
            fields.add("draft", draft);
        }
        return fields;
    }
}
