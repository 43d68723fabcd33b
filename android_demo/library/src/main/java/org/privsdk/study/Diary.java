package org.privsdk.study;

import com.google.gson.JsonObject;
import java.time.LocalDate;
import java.time.temporal.ChronoUnit;
import org.jspecify.annotations.Nullable;

/** What a device keeps for a study that follows change. It holds the baselines, and goes with the enrolment. */
final class Diary {
    Description description;
    /** With noise, the one id that stands for all baselines. It is drawn at joining, so no audio moves it. */
    final String baselineId;
    /** By the task's name, which is empty for unprompted listening. */
    final JsonObject baselines;
    /** The local day of each task's last usable session. */
    final JsonObject lastDays;
    /** How many records were made for each local day. */
    final JsonObject orders;
    /** What {@link OwnVoice} has learned, or null if the study does not check who speaks. */
    final @Nullable JsonObject voice;

    Diary(Description description) {
        this.description = description;
        baselineId = Record.randomId();
        baselines = new JsonObject();
        lastDays = new JsonObject();
        orders = new JsonObject();
        voice = OwnVoice.isCheckedIn(description) ? new JsonObject() : null;
    }

    Diary(JsonObject fields) {
        description = new Description(Json.object(fields.get("description")));
        baselineId = Json.text(fields, "baseline_id");
        baselines = Json.object(fields.get("baselines"));
        lastDays = Json.object(fields.get("last_days"));
        orders = Json.object(fields.get("orders"));
        voice = Json.has(fields, "voice") ? Json.object(fields.get("voice")) : null;
    }

    boolean isDue(Task task, LocalDate today) {
        if (!lastDays.has(task.name())) {
            return true;
        }
        // A day in the future only shows that the clock was wrong, or that the participant flew west.
        long days = ChronoUnit.DAYS.between(LocalDate.parse(Json.text(lastDays, task.name())), today);
        return days >= task.everyDays() || days < -1;
    }

    JsonObject toJson() {
        JsonObject fields = new JsonObject();
        fields.add("description", description.fields);
        fields.addProperty("baseline_id", baselineId);
        fields.add("baselines", baselines);
        fields.add("last_days", lastDays);
        fields.add("orders", orders);
        if (voice != null) {
            fields.add("voice", voice);
        }
        return fields;
    }
}
