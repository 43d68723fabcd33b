package org.privsdk.study;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.privsdk.PrivsdkException;

/** What a study asks of its participants. {@code docs/reference/protocol.md} specifies it. */
public final class Description {
    private static final int FORMAT_VERSION = 1;
    private static final int MAX_TASKS = 20;

    final JsonObject fields;
    private final String name;
    private final String contact;
    private final boolean closed;
    private final @Nullable LocalDate lastDay;
    private final boolean started;
    private final int baselineSessions;
    private final boolean listening;
    private final List<Task> tasks = new ArrayList<>();

    Description(JsonObject fields) {
        this.fields = fields;
        Json.require(Json.whole(fields, "format_version") == FORMAT_VERSION, "its format is newer; update the app");
        name = Json.text(fields, "name", 1, 200);
        contact = Json.text(fields, "contact", 0, 500);
        closed = Json.flag(fields, "closed");
        lastDay = Json.day(fields, "last_day");
        started = Json.has(fields, "started") && Json.flag(fields, "started");
        baselineSessions = (int) Json.whole(fields, "baseline_sessions", 3, 100);
        listening = Json.flag(fields, "listening");
        Set<String> names = new HashSet<>();
        for (JsonElement element : Json.array(fields, "tasks")) {
            Task task = Task.fromJson(Json.object(element));
            Json.require(names.add(task.name().toLowerCase(Locale.ROOT)), "two tasks share a name");
            tasks.add(task);
        }
        Json.require(tasks.size() <= MAX_TASKS, "it has too many tasks");
    }

    /** Asks the link's server. It blocks, and does not count as joining. */
    public static Description fetch(Link link) {
        return fetch(link, Transport.HTTP);
    }

    public static Description fetch(Link link, Transport transport) {
        Response response = new Client(link, transport).download("study", Client.MAX_ANSWER_BYTES);
        try {
            return new Description(response.fields());
        } catch (IllegalArgumentException error) {
            throw new PrivsdkException(link.server() + ": its answer does not describe a study (" + error.getMessage()
                    + "); try another network, or tell the study", error);
        }
    }

    public String name() {
        return name;
    }

    /** Returns whom participants can ask. It may be empty. */
    public String contact() {
        return contact;
    }

    public boolean isClosed() {
        return closed;
    }

    /** Returns the last day of this participant's time in the study, by their own calendar, or null. */
    public @Nullable LocalDate lastDay() {
        return lastDay;
    }

    /** Returns whether the study has heard from this participant, on any device. */
    public boolean hasStarted() {
        return started;
    }

    public int baselineSessions() {
        return baselineSessions;
    }

    /** Returns whether the study asks for listening in the background. */
    public boolean asksForListening() {
        return listening;
    }

    public List<Task> tasks() {
        return Collections.unmodifiableList(tasks);
    }
}
