package org.privsdk.study;

import static org.privsdk.study.Json.has;
import static org.privsdk.study.Json.require;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.nio.charset.StandardCharsets;
import java.time.DateTimeException;
import java.time.LocalDate;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** The rules of record format version 2, which {@code docs/reference/records.md} specifies. */
final class ChangeFormat {
    static final int VERSION = 2;
    static final int MAX_ORDER = 9999;

    private static final LocalDate FIRST_DAY = LocalDate.of(2000, 1, 1);
    private static final LocalDate LAST_DAY = LocalDate.of(2099, 12, 31);
    private static final int MAX_BYTES = 1000;
    private static final int MAX_MEASURES = 64;
    private static final double MAX_CHANGE = 20;
    private static final double MAX_VALUE = 1e6;

    private ChangeFormat() {}

    /** Returns the nearest day that a record can hold. Only a wrong clock gives another. */
    static LocalDate day(LocalDate day) {
        return day.isBefore(FIRST_DAY) ? FIRST_DAY : day.isAfter(LAST_DAY) ? LAST_DAY : day;
    }

    /** Checks all but the fields that both versions share. */
    static void check(JsonObject fields) {
        require(fields.toString().getBytes(StandardCharsets.UTF_8).length < MAX_BYTES, "it is too large");
        require(Json.text(fields, "baseline").matches("[0-9a-f]{32}"), "baseline is malformed");
        Level level = Level.of(Json.text(fields, "level"));
        require(level.followsChange(), "level is not one of this format version");
        if (has(fields, "noise")) {
            Json.allowOnly(fields, "format_version", "id", "model_id", "model_hash", "level", "baseline",
                    "period_start", "period_hours", "noise", "units");
            require(level == Level.CHANGE, "noise belongs with the level change");
            Record.checkPeriod(fields);
            Noise.check(Json.object(fields.get("noise")));
            checkValues(fields, "units", unit -> Json.whole(unit, "units", Integer.MIN_VALUE, Integer.MAX_VALUE));
        } else {
            checkSession(fields, level);
        }
    }

    private static void checkSession(JsonObject fields, Level level) {
        Json.allowOnly(fields, "format_version", "id", "model_id", "model_hash", "level", "baseline", "day", "order",
                "task", "change", "distance", "conditions_changed", "progress", "reason", "measures", "others_percent");
        require(isDay(Json.text(fields, "day")), "day is malformed");
        Json.whole(fields, "order", 0, MAX_ORDER);
        require(Stream.of("change", "progress", "reason").filter(name -> has(fields, name)).count() == 1,
                "a record has one of change, progress and reason");
        if (has(fields, "change") || has(fields, "distance") || has(fields, "conditions_changed")) {
            checkOptionalValues(fields, "change", MAX_CHANGE);
            Json.number(fields, "distance", 0, MAX_VALUE);
            Json.flag(fields, "conditions_changed");
        }
        if (has(fields, "progress")) {
            JsonObject progress = Json.object(fields.get("progress"));
            Json.allowOnly(progress, "filled", "needed");
            Json.whole(progress, "filled", 1, Json.whole(progress, "needed", 3, 100));
        }
        require(!has(fields, "reason") || Record.REASONS.contains(Json.text(fields, "reason")), "reason is not known");
        require(has(fields, "measures") == (level == Level.MEASURES && !has(fields, "reason")),
                "measures belong with a usable session at the level measures");
        if (has(fields, "measures")) {
            checkOptionalValues(fields, "measures", MAX_VALUE);
        }
        require(!has(fields, "others_percent") || Json.whole(fields, "others_percent", 0, 100) % 10 == 0,
                "others_percent is not a multiple of 10");
    }

    private static void checkOptionalValues(JsonObject fields, String name, double most) {
        checkValues(fields, name, value -> {
            if (has(value, name)) {
                Json.number(value, name, -most, most);
            }
        });
    }

    /** Gives {@code check} each value as a field of that name, so that an error names it. */
    private static void checkValues(JsonObject fields, String name, Consumer<JsonObject> check) {
        int count = 0;
        for (JsonElement element : Json.array(fields, name)) {
            JsonObject value = new JsonObject();
            value.add(name, element);
            check.accept(value);
            count++;
        }
        require(count >= 1 && count <= MAX_MEASURES, name + " has the wrong length");
    }

    private static boolean isDay(String text) {
        try {
            LocalDate.parse(text);
            return text.startsWith("20");
        } catch (DateTimeException notADate) {
            return false;
        }
    }
}
