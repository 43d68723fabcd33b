package org.privsdk.android;

import org.jspecify.annotations.Nullable;
import org.privsdk.study.Task;

/** How one try at a task went. The phone knows that as soon as the recording ends. */
public final class Attempt {
    private final Task task;
    private final @Nullable String reason;
    private final int failures;

    Attempt(Task task, @Nullable String reason, @Nullable Attempt before) {
        this.task = task;
        this.reason = reason;
        failures = reason == null ? 0 : 1 + (before != null && before.task.name().equals(task.name()) ? before.failures : 0);
    }

    public Task task() {
        return task;
    }

    /** Returns why it cannot be used, as records spell it, or null if the task is done. */
    public @Nullable String reason() {
        return reason;
    }

    /** Returns how many tries in a row at this task could not be used. After two, suggest a rest and not a third. */
    public int failures() {
        return failures;
    }
}
