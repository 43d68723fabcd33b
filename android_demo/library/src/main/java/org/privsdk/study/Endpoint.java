package org.privsdk.study;

import org.jspecify.annotations.Nullable;

/** A measure of one task whose change a study also receives in percent, or in the measure's unit. Say so before consent. */
public final class Endpoint {
    private final String measure;
    private final @Nullable String task;

    Endpoint(String line) {
        String[] parts = line.split(":", 2);
        Json.require(parts.length == 2 && parts[0].matches("[a-z][a-z0-9_]{0,47}")
                && (parts[1].isEmpty() || RecordFormat.isTask(parts[1])), "endpoints is malformed");
        measure = parts[0];
        task = parts[1].isEmpty() ? null : parts[1];
    }

    public String measure() {
        return measure;
    }

    /** Returns null for unprompted listening. */
    public @Nullable String task() {
        return task;
    }
}
