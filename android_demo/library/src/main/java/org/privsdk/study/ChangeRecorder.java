package org.privsdk.study;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.math.BigDecimal;
import java.math.MathContext;
import java.time.LocalDate;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.privsdk.Baseline;
import org.privsdk.Change;
import org.privsdk.Measures;
import org.privsdk.PrivsdkException;
import org.privsdk.Session;
import org.privsdk.TaskKind;

/** From sessions to baselines and to the records of format version 2. */
final class ChangeRecorder implements Recorder {
    private static final int FORMAT_VERSION = 2;

    private final Measures measures;
    private final List<String> names;

    ChangeRecorder(Measures measures) {
        this.measures = measures;
        names = measures.names();
    }

    @Override
    public ChangeRecorder ofChange() {
        return this;
    }

    @Override
    public boolean serves(Link link) {
        return link.pins(measures);
    }

    @Override
    public void join(State state, @Nullable Description description) {
        if (description == null) {
            throw new PrivsdkException("this study follows change; fetch its description, and enrol with that");
        }
        state.diary = new Diary(description);
    }

    @Override
    public boolean checksVoice(@Nullable Description study) {
        return study != null && study.asksForListening()
                && study.tasks().stream().anyMatch(task -> task.kind() != TaskKind.VOWEL);
    }

    @Override
    public void requireNoiseFits(Link link) {
        if (link.epsilon == 0) {
            throw new PrivsdkException("a study that follows change takes noise only if it asks for it");
        }
    }

    @Override
    public Preview preview(Link link, long epsilon, long records) {
        return new Preview(epsilon, records, link.clip, link.clip);
    }

    @Override
    public void queueEnded(State state, long moment) {
        queueDraft(state, moment);
    }

    /** Queues what a {@link Draft} has saved, if its day or period ends by {@code moment}. Returns its record. */
    @Nullable String queueDraft(State state, long moment) {
        JsonObject fields = state.diary == null ? null : state.diary.draft;
        if (fields == null || !fields.has("session") || Json.whole(fields, "until") > moment) {
            return null;
        }
        state.diary.draft = null;
        return add(state, Session.parse(measures, fields.get("session").toString()), null, Json.day(fields, "day"),
                Json.whole(fields, "began"), Json.whole(fields, "ended"));
    }

    /** Queues the session's record and returns it. With noise there is none, and the change is kept for its period. */
    @Nullable String add(State state, Session session, @Nullable String task, LocalDate day, long began, long ended) {
        requireFit(state, session, task);
        Baseline baseline = baseline(state.diary, task);
        Change change = baseline.isReady() && session.reason() == null ? baseline.compare(session) : null;
        // Take one session a day. Those of one day vary so little that every later day would look unusual.
        JsonArray days = state.diary.daysOf(key(task));
        if (!days.contains(new JsonPrimitive(day.toString())) && baseline.add(session)) {
            days.add(day.toString());
        }
        state.diary.baselines.add(key(task), Json.parse(baseline.toJson()));
        if (state.epsilon == 0) {
            JsonObject record = record(state, session, task, day, baseline, change);
            state.outbox.add(record);
            return record.toString();
        }
        long length = state.link.periodSeconds();
        // A session that spans two periods counts in neither, as a record's epsilon covers only its own period's audio.
        if (change != null && began / length == ended / length) {
            sum(change, state.open(began / length * length, null, 2 * names.size()).total);
        }
        return null;
    }

    /** A period without a change counts as 0, and looks like any other. */
    @Override
    public JsonObject noisy(State state, long periodStart) {
        double[] total = state.find(periodStart, null, 2 * names.size()).total;
        double[] mean = new double[names.size()];
        for (int index = 0; index < mean.length; index++) {
            mean[index] = total[index] / Math.max(1, total[mean.length + index]);
        }
        JsonArray units = new JsonArray();
        for (double unit : Noise.add(Noise.clipToGrid(mean, state.link.clip), state.epsilon, RecordFormat.SECURE)) {
            units.add((int) unit);
        }
        JsonObject fields = header(state.link, state.diary.baselineId);
        fields.addProperty("period_start", periodStart);
        fields.addProperty("period_hours", state.link.periodHours());
        fields.add("noise", Noise.toJson(state.epsilon, state.link.clip));
        fields.add("units", units);
        return fields;
    }

    private Baseline baseline(Diary diary, @Nullable String task) {
        int sessions = diary.description.baselineSessions();
        if (!diary.baselines.has(key(task))) {
            return new Baseline(measures, sessions);
        }
        JsonObject stored = Json.object(diary.baselines.get(key(task))).deepCopy();
        // The study may change the length of a baseline that has not begun.
        if (!Json.array(stored, "rows").iterator().hasNext()) {
            stored.addProperty("sessions", sessions);
        }
        return Baseline.parse(measures, stored.toString(), "the stored baseline");
    }

    /** {@code total} holds each measure's sum, and then each one's count. */
    private void sum(Change change, double[] total) {
        for (int index = 0; index < names.size(); index++) {
            Double value = change.values().get(names.get(index));
            if (value != null && !(change.conditionsChanged() && measures.isSensitive(names.get(index)))) {
                total[index] += value;
                total[names.size() + index]++;
            }
        }
    }

    private JsonObject record(
            State state, Session session, @Nullable String task, LocalDate day, Baseline baseline, @Nullable Change change) {
        JsonObject orders = state.diary.orders;
        long order = orders.has(day.toString()) ? Json.whole(orders, day.toString()) : 0;
        orders.addProperty(day.toString(), Math.min(order + 1, RecordFormat.MAX_ORDER));
        JsonObject fields = header(state.link, baseline.id());
        fields.addProperty("day", day.toString());
        fields.addProperty("order", order);
        if (task != null) {
            fields.addProperty("task", task);
        }
        Double others = session.othersShare();
        // A session without speech has no share. Sending 0 would lower the mean in which the study looks for a rise.
        if (others != null && (others > 0 || session.reason() == null)) {
            fields.addProperty("others_percent", 10 * (int) Math.rint(10 * others));
        }
        if (session.reason() != null) {
            fields.addProperty("reason", session.reason());
            return fields;
        }
        if (change == null) {
            JsonObject progress = new JsonObject();
            progress.addProperty("filled", baseline.filled());
            progress.addProperty("needed", baseline.sessions());
            fields.add("progress", progress);
        } else {
            fields.add("change", list(change.values(), value -> Math.round(value * 1000) / 1000.0));
            // Rounded up, so that a session just past the limit stays unusual.
            fields.addProperty("distance", Math.ceil(change.distance() * 1000) / 1000);
            fields.addProperty("conditions_changed", change.conditionsChanged());
        }
        if (state.link.level() == Level.MEASURES) {
            MathContext digits = new MathContext(5);
            fields.add("measures", list(session.values(), value -> new BigDecimal(value, digits).doubleValue()));
        }
        return fields;
    }

    private JsonObject header(Link link, String baselineId) {
        JsonObject fields = RecordFormat.header(FORMAT_VERSION, measures.id(), measures.hash(), link.level());
        fields.addProperty("baseline", baselineId);
        return fields;
    }

    /** A task that the study has just removed is still taken. */
    static void requireFit(State state, Session session, @Nullable String task) {
        TaskKind kind = task == null ? TaskKind.SPEECH : session.task();
        for (Task known : state.diary.description.tasks()) {
            kind = known.name().equals(task) ? known.kind() : kind;
        }
        if (kind != session.task()) {
            throw new PrivsdkException("this session was measured as " + session.task().text() + "; measure "
                    + (task == null ? "listening" : task) + " as " + kind.text());
        }
        if (task == null && state.voice != null && session.othersShare() == null) {
            throw new PrivsdkException("this study takes only the participant's speech; measure with their voice");
        }
    }

    private static JsonArray list(Map<String, @Nullable Double> values, Function<Double, Double> round) {
        JsonArray list = new JsonArray();
        values.values().forEach(value -> list.add(value == null ? null : round.apply(value)));
        return list;
    }

    private static String key(@Nullable String task) {
        return task == null ? "" : task;
    }
}
