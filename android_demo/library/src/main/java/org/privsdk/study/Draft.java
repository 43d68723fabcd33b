package org.privsdk.study;

import com.google.gson.JsonObject;
import java.time.Instant;
import java.time.LocalDate;
import org.jspecify.annotations.Nullable;
import org.privsdk.Session;

/**
 * Unprompted listening that is under way, from {@link Device#beginListening}. If the process is killed, what was last
 * saved is queued when listening begins again, or once its day or period is over.
 */
public final class Draft {
    private final Store store;
    private final ChangeRecorder recorder;
    private final String id = RecordFormat.randomId();

    Draft(Store store, ChangeRecorder recorder) {
        this.store = store;
        this.recorder = recorder;
    }

    /**
     * Keeps the measures so far, as {@code MeasureStream.soFar} gives them.
     *
     * @return false if the draft has been queued or deleted since; then drop its stream, or it would count twice
     */
    public boolean save(Session session, Instant heardUntil) {
        return store.transact(state -> put(state, session, heardUntil));
    }

    /** Queues the whole session. Returns its record, for the participant's eyes, or null if there is none. */
    public @Nullable String end(Session session, Instant heardUntil) {
        return store.transact(
                state -> put(state, session, heardUntil) ? recorder.queueDraft(state, Long.MAX_VALUE) : null);
    }

    Draft begin(State state, LocalDate day, Instant began, Instant until) {
        JsonObject fields = new JsonObject();
        fields.addProperty("id", id);
        fields.addProperty("day", day.toString());
        fields.addProperty("began", RecordFormat.seconds(began));
        fields.addProperty("until", RecordFormat.seconds(until));
        state.diary.draft = fields;
        return this;
    }

    private boolean put(State state, Session session, Instant heardUntil) {
        JsonObject fields = state.diary == null ? null : state.diary.draft;
        if (fields == null || !Json.text(fields, "id").equals(id)) {
            return false;
        }
        fields.add("session", Json.parse(recorder.fit(state, session, null).toJson()));
        fields.addProperty("ended", RecordFormat.seconds(heardUntil));
        return true;
    }
}
