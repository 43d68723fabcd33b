package org.privsdk.study;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.nio.charset.StandardCharsets;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeParseException;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** What the server, or something in between, said to one request. */
public final class Response {
    static final long LONGEST_RETRY_AFTER_SECONDS = 24 * RecordFormat.HOUR_SECONDS;

    /** The sender's time in seconds since 1970, or null. */
    final @Nullable Long date;

    final byte[] content;
    private final int status;
    private final String retryAfter;

    /** {@code header} gives the value of a header by its name, or null. */
    public Response(int status, Function<String, @Nullable String> header, byte[] content) {
        this.status = status;
        this.content = content;
        date = httpDate(header.apply("Date"));
        retryAfter = Objects.toString(header.apply("Retry-After"), "").trim();
    }

    public int status() {
        return status;
    }

    /** For a replaced link, it does not advise asking for a new one: that would cancel the link that was issued. */
    String tokenProblem() {
        return affirms("replaced")
                ? "this link has been replaced; look for a newer link from the study"
                : "this link is revoked or unknown; ask the study for a new link";
    }

    /** Empty if the answer is not a JSON object. */
    JsonObject fields() {
        try {
            return Json.parse(new String(content, StandardCharsets.UTF_8));
        } catch (IllegalArgumentException notJson) {
            return new JsonObject();
        }
    }

    boolean acknowledges(int sent) {
        try {
            return status == 200 && Json.whole(fields(), "stored") + Json.whole(fields(), "duplicates") == sent;
        } catch (IllegalArgumentException notTheStudy) {
            return false;
        }
    }

    boolean affirms(String name) {
        return new JsonPrimitive(true).equals(fields().get(name));
    }

    boolean says(int expected, String error) {
        return status == expected && oneLine(fields().get("error")).equals(error);
    }

    /** An older server answers so to a newer request. */
    boolean lacksRoute() {
        return status == 404 || status == 405;
    }

    /** The study's server names an error code in every refusal. A proxy or a gateway does not. */
    boolean isFromStudy() {
        return Json.has(fields(), "error");
    }

    /** Returns the cause for each refused record, by its place in the batch. */
    Map<Integer, String> rejections(int sent) {
        Map<Integer, String> causes = new HashMap<>();
        if (status == 413 && sent == 1) {
            causes.put(0, "too large for the server");
        } else if (status == 422) {
            try {
                for (JsonElement element : Json.array(fields(), "rejected")) {
                    JsonObject entry = Json.object(element);
                    causes.put((int) Json.whole(entry, "index", 0, sent - 1), oneLine(entry.get("message")));
                }
            } catch (IllegalArgumentException notTheStudy) {
                causes.clear();
            }
        }
        return causes;
    }

    /** Returns the wait in seconds, up to a day, from a number or an HTTP date. */
    long retryAfter(long now) {
        Long until = httpDate(retryAfter);
        double seconds = retryAfter.matches("[0-9]+")
                ? Double.parseDouble(retryAfter)
                : until == null ? 0 : until - (date == null ? now : date);
        return (long) Math.max(0, Math.min(seconds, LONGEST_RETRY_AFTER_SECONDS));
    }

    String describe() {
        return "status " + status + (Json.has(fields(), "message") ? ", " + oneLine(fields().get("message")) : "");
    }

    private static Long httpDate(String header) {
        try {
            return ZonedDateTime.parse(header == null ? "" : header, DateTimeFormatter.RFC_1123_DATE_TIME)
                    .toEpochSecond();
        } catch (DateTimeParseException none) {
            return null;
        }
    }

    private static String oneLine(JsonElement message) {
        String text = message != null && message.isJsonPrimitive() ? message.getAsString() : "no cause given";
        return text.substring(0, Math.min(200, text.length())).replaceAll("[\\s\\p{Cc}]+", " ");
    }
}
