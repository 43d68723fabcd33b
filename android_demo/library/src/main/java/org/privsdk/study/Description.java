package org.privsdk.study;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.privsdk.Measures;
import org.privsdk.PrivsdkException;

/** What a study asks of its participants. {@code docs/reference/protocol.md} specifies it. */
public final class Description {
    private static final int FORMAT_VERSION = 1;
    private static final int MAX_TASKS = 20;
    private static final int MAX_MOVES = 20;

    final JsonObject fields;
    /** The tasks under the link's measures. */
    final List<Task> firstTasks;
    /** The oldest first. */
    final List<Stage> moves = new ArrayList<>();

    final boolean takesRecordsOfVersion3;
    final boolean stopped;
    private final String name;
    private final String contact;
    private final boolean closed;
    private final @Nullable LocalDate lastDay;
    private final boolean started;
    private final int baselineSessions;
    private final boolean listening;
    private final @Nullable Consent consent;
    private final @Nullable Integer days;
    private final @Nullable LocalDate deleteOn;
    private List<Task> tasks;
    private @Nullable Measures measures;

    /** The measures and the tasks with which a study began, or to which it has moved. */
    static final class Stage {
        final String model;
        final String hash;
        final List<Task> tasks;

        Stage(String model, String hash, List<Task> tasks) {
            this.model = model;
            this.hash = hash;
            this.tasks = tasks;
        }
    }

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
        tasks = firstTasks = tasksIn(fields);
        for (JsonElement element : Json.optionalArray(fields, "moves")) {
            JsonObject move = Json.object(element);
            Json.require(Json.text(move, "hash").matches("[0-9a-f]{64}"), "a move's hash is malformed");
            moves.add(new Stage(Json.text(move, "model", 1, 200), Json.text(move, "hash"), tasksIn(move)));
        }
        Json.require(moves.size() <= MAX_MOVES, "it has too many moves");
        takesRecordsOfVersion3 = Json.optionalArray(fields, "record_versions").contains(new JsonPrimitive(3));
        stopped = Json.has(fields, "stopped") && Json.flag(fields, "stopped");
        consent = Json.has(fields, "consent") ? Consent.fromJson(Json.object(fields.get("consent"))) : null;
        days = Json.has(fields, "days") ? Integer.valueOf((int) Json.whole(fields, "days", 1, Integer.MAX_VALUE)) : null;
        deleteOn = Json.day(fields, "delete_on");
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

    /** From {@link Device#description} or {@link Device#fetchDescription}, they are those that this app can measure. */
    public List<Task> tasks() {
        return Collections.unmodifiableList(tasks);
    }

    /** From {@link Device#description} or {@link Device#fetchDescription}, returns what to measure with. Otherwise null. */
    public @Nullable Measures measures() {
        return measures;
    }

    /** Returns the form of this link's version, or null from an older server. Show its text before the button that agrees. */
    public @Nullable Consent consent() {
        return consent;
    }

    /** Returns for how many days each person takes part, or null. */
    public @Nullable Integer days() {
        return days;
    }

    /** Returns the date on which the server deletes the whole study, or null. */
    public @Nullable LocalDate deleteOn() {
        return deleteOn;
    }

    Description at(Stage stage, Measures current) {
        Description resolved = new Description(fields);
        resolved.measures = current;
        resolved.tasks = stage.tasks.stream().filter(task -> current.kinds().contains(task.kind())).collect(Collectors.toList());
        return resolved;
    }

    private static List<Task> tasksIn(JsonObject fields) {
        List<Task> tasks = new ArrayList<>();
        Set<String> names = new HashSet<>();
        for (JsonElement element : Json.array(fields, "tasks")) {
            Task task = Task.fromJson(Json.object(element));
            Json.require(names.add(task.name().toLowerCase(Locale.ROOT)), "two tasks share a name");
            tasks.add(task);
        }
        Json.require(tasks.size() <= MAX_TASKS, "it has too many tasks");
        return tasks;
    }
}
