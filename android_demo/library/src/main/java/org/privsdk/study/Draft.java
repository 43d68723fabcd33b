package org.privsdk.study;

import com.google.gson.JsonObject;
import java.time.Instant;
import java.time.LocalDate;
import org.jspecify.annotations.Nullable;
import org.privsdk.Measures;
import org.privsdk.Session;

/**
 * Unprompted listening that is under way, from {@link Device#beginListening}. If the process is killed, what was last
 * saved is queued when listening begins again, or once its day or period is over.
 */
public final class Draft {
    private final Store store;
    private final Measures measures;
    private final String id = Record.randomId();

    Draft(Store store, Measures measures) {
        this.store = store;
        this.measures = measures;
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
                state -> put(state, session, heardUntil) ? queue(state, measures, Long.MAX_VALUE) : null);
    }

    void begin(State state, LocalDate day, long began, long until) {
        JsonObject fields = new JsonObject();
        fields.addProperty("id", id);
        fields.addProperty("day", day.toString());
        fields.addProperty("began", began);
        fields.addProperty("until", until);
        state.diary.draft = fields;
    }

    /** Queues the saved session, if it ends by {@code moment}. The study was open when it began, and takes it. */
    static @Nullable String queue(State state, Measures measures, long moment) {
        JsonObject fields = state.diary == null ? null : state.diary.draft;
        if (fields == null || !fields.has("session") || Json.whole(fields, "until") > moment) {
            return null;
        }
        state.diary.draft = null;
        LocalDate day = LocalDate.parse(Json.text(fields, "day"));
        return new ChangeRecords(measures).add(state, Session.parse(measures, fields.get("session").toString()), null,
                day, Json.whole(fields, "began"), Json.whole(fields, "ended"));
    }

    private boolean put(State state, Session session, Instant heardUntil) {
        JsonObject fields = state.diary == null ? null : state.diary.draft;
        if (fields == null || !Json.text(fields, "id").equals(id)) {
            return false;
        }
        ChangeRecords.requireFit(state.diary, session, null);
        fields.add("session", Json.parse(session.toJson()));
        fields.addProperty("ended", Device.seconds(heardUntil));
        return true;
    }
}
