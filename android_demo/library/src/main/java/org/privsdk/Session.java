package org.privsdk;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import com.google.gson.JsonParser;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The measures of one recording. They identify a voice, so they belong on the device. */
public final class Session {
    final MeasuresCard card;
    final float[] row;
    private final TaskKind task;
    private final Map<String, String> absent;
    private final @Nullable String reason;
    private final double secondsHeard;
    private final List<String> warnings;
    private final @Nullable Double othersShare;
    /** The same recording under an earlier version of the measures. */
    private final @Nullable Session earlier;

    Session(
            MeasuresCard card,
            TaskKind task,
            float[] row,
            Map<String, String> absent,
            @Nullable String reason,
            double secondsHeard,
            List<String> warnings,
            @Nullable Double othersShare,
            @Nullable Session earlier) {
        this.earlier = earlier;
        this.card = card;
        this.task = task;
        this.row = row;
        this.absent = Collections.unmodifiableMap(absent);
        this.reason = reason;
        this.secondsHeard = secondsHeard;
        this.warnings = Collections.unmodifiableList(warnings);
        this.othersShare = othersShare;
    }

    /** Returns this session as unusable, as when a call cut into it. Half a task is not like a whole one. */
    public Session because(Reason cause) {
        float[] none = row.clone();
        Arrays.fill(none, 0, card.names.size(), Float.NaN);
        Map<String, String> why = new LinkedHashMap<>();
        card.names.forEach(name -> why.put(name, cause.text()));
        return new Session(card, task, none, why, cause.text(), secondsHeard, warnings, othersShare,
                earlier == null ? null : earlier.because(cause));
    }

    /** Returns this recording as {@code measures} saw it, or null if they did not. See {@link Measures#withEarlier}. */
    public @Nullable Session by(Measures measures) {
        return card.hash.equals(measures.hash()) ? this : earlier == null ? null : earlier.by(measures);
    }

    public TaskKind task() {
        return task;
    }

    /** Returns every measure by name, with null where the task or the audio cannot give it. */
    public Map<String, @Nullable Double> values() {
        return Measures.byName(card.names, row, 0);
    }

    /** Returns why, for each measure that is null. */
    public Map<String, String> absent() {
        return absent;
    }

    /** Returns why the whole session cannot be used, or null. */
    public @Nullable String reason() {
        return reason;
    }

    /** Returns what is known of the room and the microphone. */
    public Map<String, @Nullable Double> conditions() {
        return Measures.byName(card.conditions, row, card.names.size());
    }

    public double secondsSpeech() {
        return row[row.length - 1];
    }

    public double secondsHeard() {
        return secondsHeard;
    }

    public List<String> warnings() {
        return warnings;
    }

    /** Returns how much of the speech was left out as another person's, or null if no voice was checked. */
    public @Nullable Double othersShare() {
        return othersShare;
    }

    public String measuresId() {
        return card.id;
    }

    /** Returns it for the device's own storage. It identifies a voice, like a baseline. */
    public String toJson() {
        Gson gson = new GsonBuilder().serializeNulls().create();
        JsonObject fields = new JsonObject();
        fields.addProperty("task", task.text());
        fields.add("values", gson.toJsonTree(values()));
        fields.add("absent", gson.toJsonTree(absent));
        fields.addProperty("reason", reason);
        fields.add("conditions", gson.toJsonTree(conditions()));
        fields.addProperty("seconds_speech", secondsSpeech());
        fields.addProperty("seconds_heard", secondsHeard);
        fields.add("warnings", gson.toJsonTree(warnings));
        fields.addProperty("measures_id", card.id);
        fields.addProperty("others_share", othersShare);
        return fields.toString();
    }

    /** Reads what {@link #toJson} gave. */
    public static Session parse(Measures measures, String json) {
        try {
            JsonObject fields = JsonParser.parseString(json).getAsJsonObject();
            String id = Card.text(fields, "measures_id");
            MeasuresCard card = measures.versions.stream().map(version -> version.card)
                    .filter(each -> each.id.equals(id)).findFirst().orElseThrow(IllegalArgumentException::new);
            float[] row = new float[card.rowLength()];
            fill(row, 0, card.names, Card.section(fields, "values"));
            fill(row, card.names.size(), card.conditions, Card.section(fields, "conditions"));
            row[row.length - 1] = Card.required(fields, "seconds_speech").getAsFloat();
            Map<String, String> absent = new LinkedHashMap<>();
            Card.section(fields, "absent").asMap().forEach((name, cause) -> absent.put(name, cause.getAsString()));
            TaskKind task = TaskKind.of(Card.text(fields, "task"));
            Card.require(card.tasks.containsKey(task), "task");
            return new Session(card, task, row, absent,
                    Card.has(fields, "reason") ? fields.get("reason").getAsString() : null,
                    Card.required(fields, "seconds_heard").getAsDouble(),
                    Arrays.asList(new Gson().fromJson(Card.required(fields, "warnings"), String[].class)),
                    Card.has(fields, "others_share") ? Double.valueOf(fields.get("others_share").getAsDouble()) : null,
                    null);
        } catch (JsonParseException | IllegalArgumentException | IllegalStateException | UnsupportedOperationException error) {
            throw new PrivsdkException("this is not a session of " + measures.id() + ", or it is damaged", error);
        }
    }

    private static void fill(float[] row, int from, List<String> names, JsonObject values) {
        for (int index = 0; index < names.size(); index++) {
            JsonElement value = values.get(names.get(index));
            row[from + index] = value == null || value.isJsonNull() ? Float.NaN : value.getAsFloat();
        }
    }
}
