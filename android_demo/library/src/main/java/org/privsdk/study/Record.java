package org.privsdk.study;

import static org.privsdk.study.Json.has;
import static org.privsdk.study.Json.require;

import com.google.gson.JsonObject;
import java.security.SecureRandom;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import org.privsdk.PrivsdkException;

/** The one thing that leaves the device. {@code docs/reference/records.md} specifies it. */
final class Record {
    static final int FORMAT_VERSION = 1;
    static final int HOUR_SECONDS = 3600;
    static final long LAST_SECOND = 0xffffffffL;
    static final int MAX_PERIOD_HOURS = 744;
    static final SecureRandom SECURE = new SecureRandom();
    /** Where a period has several reasons, the last of them here is given. */
    static final List<String> REASONS = Arrays.asList(
            "too short", "paused", "no permission", "microphone busy", "no signal", "no speech", "too little speech");

    private static final int MAX_BYTES = 1_000_000;

    final String id;
    final Matrix vectors;
    private final JsonObject fields;

    Record(JsonObject fields) {
        this.fields = fields;
        long version = Json.whole(fields, "format_version");
        require(version == FORMAT_VERSION || version == ChangeFormat.VERSION, "its version is not known; upgrade privsdk");
        id = Json.text(fields, "id");
        require(id.matches("[0-9a-f]{32}"), "id is malformed");
        require(isName(Json.text(fields, "model_id"), 128), "model_id is malformed");
        require(Json.text(fields, "model_hash").matches("[0-9a-f]{64}"), "model_hash is malformed");
        require(!has(fields, "task") || isTask(Json.text(fields, "task")), "task is malformed");
        if (version == ChangeFormat.VERSION) {
            ChangeFormat.check(fields);
            vectors = null;
            return;
        }
        Json.allowOnly(fields, "format_version", "id", "model_id", "model_hash", "period_start", "period_hours",
                "level", "task", "speech_seconds", "reason", "vectors", "gaps", "noise");
        checkPeriod(fields);
        Level level = Level.of(Json.text(fields, "level"));
        require(!level.followsChange(), "level is not one of this format version");
        vectors = has(fields, "vectors") ? Matrix.fromJson(Json.object(fields.get("vectors"))) : null;
        require((vectors == null) == has(fields, "reason"), "a record has either vectors or a reason");
        require(has(fields, "gaps") == (level == Level.ORDERED && vectors != null), "gaps belong with ordered vectors");
        if (vectors == null) {
            require(REASONS.contains(Json.text(fields, "reason")), "reason is not known");
        } else {
            checkVectors(level);
        }
        boolean noisy = vectors != null && vectors.encoding.equals("int32");
        require(has(fields, "noise") == noisy, "noise belongs with int32 vectors");
        if (noisy) {
            checkNoise(level);
        } else {
            Json.number(fields, "speech_seconds", 0, 1e8);
        }
    }

    static Record parse(String json) {
        try {
            require(json.length() <= MAX_BYTES, "it is too large");
            return new Record(Json.parse(json));
        } catch (IllegalArgumentException error) {
            throw new PrivsdkException("the record is invalid (" + error.getMessage() + ")", error);
        }
    }

    static String randomId() {
        return String.format(Locale.ROOT, "%016x%016x", SECURE.nextLong(), SECURE.nextLong());
    }

    static void checkPeriod(JsonObject fields) {
        long period = Json.whole(fields, "period_hours", 1, MAX_PERIOD_HOURS) * HOUR_SECONDS;
        require(Json.whole(fields, "period_start", 0, LAST_SECOND) % period == 0, "period_start is within a period");
    }

    static boolean isTask(String task) {
        return isName(task, 64);
    }

    JsonObject toJson() {
        return fields;
    }

    private void checkVectors(Level level) {
        int rows = vectors.rows.length;
        require(rows <= Matrix.maxRows(vectors.encoding, vectors.rows[0].length), "it has too many rows");
        require(level != Level.POOLED || rows == 1 && !vectors.encoding.startsWith("uint"), "it is not pooled");
        if (level == Level.ORDERED) {
            Matrix.decode(Json.text(fields, "gaps"), rows);
        }
    }

    private void checkNoise(Level level) {
        require(level == Level.POOLED && !has(fields, "task") && !has(fields, "speech_seconds"),
                "a record with noise is pooled, and has no task or speech_seconds");
        Noise.check(Json.object(fields.get("noise")));
    }

    private static boolean isName(String text, int maxLength) {
        return !text.isEmpty()
                && text.codePointCount(0, text.length()) <= maxLength
                && text.codePoints()
                        .noneMatch(c -> Character.isISOControl(c) || Character.getType(c) == Character.SURROGATE);
    }
}
