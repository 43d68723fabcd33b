package org.privsdk.study;

import com.google.gson.JsonObject;
import java.security.SecureRandom;
import java.time.Instant;
import java.time.LocalDate;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import org.privsdk.PrivsdkException;

/** What all records share. {@code docs/reference/records.md} specifies them, and the server checks each one. */
final class RecordFormat {
    static final int HOUR_SECONDS = 3600;
    static final long LAST_SECOND = 0xffffffffL;
    static final int MAX_PERIOD_HOURS = 744;
    static final int MAX_ORDER = 9999;
    static final SecureRandom SECURE = new SecureRandom();
    /** Where a period has several reasons, the last of them here is given. */
    static final List<String> REASONS = Arrays.asList(
            "too short", "paused", "no permission", "microphone busy", "no signal", "no speech", "too little speech",
            "wrong task", "too noisy");

    private static final LocalDate FIRST_DAY = LocalDate.of(2000, 1, 1);
    private static final LocalDate LAST_DAY = LocalDate.of(2099, 12, 31);

    private RecordFormat() {}

    static JsonObject header(int version, String modelId, String modelHash, Level level) {
        JsonObject fields = new JsonObject();
        fields.addProperty("format_version", version);
        fields.addProperty("id", randomId());
        fields.addProperty("model_id", modelId);
        fields.addProperty("model_hash", modelHash);
        fields.addProperty("level", level.text());
        return fields;
    }

    /** Makes a record without noise version 3 if the study takes that, and otherwise leaves out what that version adds. */
    static JsonObject fit(JsonObject record, @Nullable Description study) {
        if (study != null && study.takesRecordsOfVersion3) {
            record.addProperty("format_version", 3);
            return record;
        }
        record.remove("redo");
        record.remove("endpoints");
        if (record.has("reason") && REASONS.indexOf(Json.text(record, "reason")) > REASONS.indexOf("too little speech")) {
            record.addProperty("reason", "too little speech");
        }
        return record;
    }

    static String randomId() {
        return String.format(Locale.ROOT, "%016x%016x", SECURE.nextLong(), SECURE.nextLong());
    }

    /** Returns the nearest day that a record can hold. Only a wrong clock gives another. */
    static LocalDate day(LocalDate day) {
        return day.isBefore(FIRST_DAY) ? FIRST_DAY : day.isAfter(LAST_DAY) ? LAST_DAY : day;
    }

    static long seconds(Instant moment) {
        return Math.max(0, Math.min(moment.getEpochSecond(), LAST_SECOND));
    }

    /** The same, with the milliseconds. */
    static double moment(Instant moment) {
        return Math.max(0, Math.min(moment.toEpochMilli() / 1000.0, LAST_SECOND));
    }

    static void requireTask(@Nullable String task) {
        if (task != null && !isTask(task)) {
            throw new PrivsdkException("the task is invalid; give 1 to 64 printable characters, or null");
        }
    }

    static boolean isTask(String name) {
        return name.matches("[^\\p{Cc}\\p{Cs}]{1,64}");
    }
}
