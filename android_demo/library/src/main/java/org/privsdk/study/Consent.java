package org.privsdk.study;

import com.google.gson.JsonObject;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.format.DateTimeParseException;
import org.jspecify.annotations.Nullable;

/** One version of a study's consent form. Its text is the study's own, and plain: never show it as markup. */
public final class Consent {
    private final String version;
    private final @Nullable String text;
    private final @Nullable Instant agreedAt;

    Consent(String version, @Nullable String text, @Nullable Instant agreedAt) {
        this.version = version;
        this.text = text;
        this.agreedAt = agreedAt;
    }

    static Consent fromJson(JsonObject fields) {
        try {
            return new Consent(Json.text(fields, "version"),
                    Json.has(fields, "text") ? Json.text(fields, "text", 0, 50_000) : null,
                    Json.has(fields, "agreed_at") ? OffsetDateTime.parse(Json.text(fields, "agreed_at")).toInstant() : null);
        } catch (DateTimeParseException error) {
            throw new IllegalArgumentException("agreed_at is not a time", error);
        }
    }

    public String version() {
        return version;
    }

    /** Returns null if the study gives its form in another way. */
    public @Nullable String text() {
        return text;
    }

    /** Returns when this participant agreed to this version, or null if that is not known. */
    public @Nullable Instant agreedAt() {
        return agreedAt;
    }

    JsonObject toJson() {
        JsonObject fields = new JsonObject();
        fields.addProperty("version", version);
        fields.addProperty("text", text);
        fields.addProperty("agreed_at", agreedAt == null ? null : agreedAt.toString());
        return fields;
    }
}
