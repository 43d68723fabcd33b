package org.privsdk.study;

import com.google.gson.JsonObject;
import org.privsdk.PrivsdkException;
import org.privsdk.TaskKind;

/** Something that a participant is asked to say. Its prompt is the study's own plain text: never show it as markup. */
public final class Task {
    private final String name;
    private final TaskKind kind;
    private final String prompt;
    private final String language;
    private final int everyDays;
    private final int seconds;

    /** A daily task in English, for a study that sets none. */
    public Task(String name, TaskKind kind, String prompt, int seconds) {
        this(name, kind, prompt, "en", 1, seconds);
    }

    Task(String name, TaskKind kind, String prompt, String language, int everyDays, int seconds) {
        if (!RecordFormat.isTask(name) || seconds < 3 || seconds > 600) {
            throw new PrivsdkException("a task needs a name of 1 to 64 printable characters, and 3 to 600 seconds");
        }
        this.name = name;
        this.kind = kind;
        this.prompt = prompt;
        this.language = language;
        this.everyDays = everyDays;
        this.seconds = seconds;
    }

    static Task fromJson(JsonObject fields) {
        String kind = Json.text(fields, "kind");
        Json.require(kind.matches("[a-z_]{1,32}"), "a task's kind is malformed");
        Json.require(RecordFormat.isTask(Json.text(fields, "name")), "a task's name is malformed");
        String language = Json.text(fields, "language");
        Json.require(language.matches("[A-Za-z]{2,8}(-[A-Za-z0-9]{1,8})*"), "language is malformed");
        return new Task(Json.text(fields, "name"), TaskKind.of(kind),
                Json.text(fields, "prompt", 1, 4000), language,
                (int) Json.whole(fields, "every_days", 1, 365), (int) Json.whole(fields, "seconds", 3, 600));
    }

    public String name() {
        return name;
    }

    public TaskKind kind() {
        return kind;
    }

    public String prompt() {
        return prompt;
    }

    /** Returns the prompt's language, as a BCP 47 tag. */
    public String language() {
        return language;
    }

    public int everyDays() {
        return everyDays;
    }

    /** Returns when a recording of it stops by itself. */
    public int seconds() {
        return seconds;
    }
}
