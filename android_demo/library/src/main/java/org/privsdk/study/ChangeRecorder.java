package org.privsdk.study;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.privsdk.Baseline;
import org.privsdk.Change;
import org.privsdk.Measures;
import org.privsdk.PrivsdkException;
import org.privsdk.Session;
import org.privsdk.TaskKind;

/** From sessions to baselines and changes, under the newest of the study's measures that the app has. */
final class ChangeRecorder implements Recorder {
    private final Measures available;

    ChangeRecorder(Measures available) {
        this.available = available;
    }

    @Override
    public ChangeRecorder ofChange() {
        return this;
    }

    @Override
    public boolean serves(Link link, @Nullable Description description) {
        return !stages(link, description).isEmpty();
    }

    @Override
    public Description resolve(Link link, Description description) {
        List<Description.Stage> stages = stages(link, description);
        return stages.isEmpty() ? description : description.at(stages.get(0), available.version(stages.get(0).hash));
    }

    @Override
    public void join(State state, @Nullable Description description) {
        if (description == null) {
            throw new PrivsdkException("this study follows change; fetch its description, and enrol with that");
        }
        state.diary = new Diary();
    }

    @Override
    public boolean checksVoice(@Nullable Description study) {
        return study != null && study.asksForListening()
                && study.tasks().stream().anyMatch(task -> available.isTalk(task.kind()));
    }

    @Override
    public void requireNoiseFits(Link link) {
        if (link.epsilon == 0) {
            throw new PrivsdkException("a study that follows change takes noise only if it asks for it");
        }
    }

    @Override
    public Preview preview(Link link, long epsilon, long records) {
        return new Preview(epsilon, records, link.clip, link.clip);
    }

    @Override
    public void queueEnded(State state, long moment) {
        queueDraft(state, moment);
    }

    @Override
    public JsonObject noisy(State state, long periodStart) {
        return new ChangeRecords(state, available.version(state.link.modelHash())).noisy(periodStart);
    }

    /** Queues what a {@link Draft} has saved, if its day or period ends by {@code moment}. Returns its record. */
    @Nullable String queueDraft(State state, long moment) {
        JsonObject fields = state.diary == null ? null : state.diary.draft;
        if (fields == null || !fields.has("session") || Json.whole(fields, "until") > moment) {
            return null;
        }
        state.diary.draft = null;
        JsonObject saved = Json.object(fields.get("session"));
        for (Description.Stage stage : stages(state.link, state.description)) {
            if (stage.model.equals(Json.text(saved, "measures_id")) && takes(state, stage, null)) {
                return add(state, Session.parse(available.version(stage.hash), saved.toString()), null,
                        Json.day(fields, "day"), Json.whole(fields, "began"), Json.whole(fields, "ended"), false);
            }
        }
        return null;
    }

    /** Queues the session's record and returns it. With noise there is none, and the change is kept for its period. */
    @Nullable String add(
            State state, Session given, @Nullable String task, LocalDate day, long began, long ended, boolean isRedo) {
        Description.Stage stage = stageOf(state, given, task);
        if (!takes(state, stage, task)) {
            throw new PrivsdkException("the study has moved to other measures since this recording began; record it again");
        }
        Measures measures = available.version(stage.hash);
        Session session = given.by(measures);
        Baseline baseline = state.diary.baseline(key(task), measures, state.description.baselineSessions(), isRedo ? day : null);
        Change change = baseline.isReady() && session.reason() == null ? baseline.compare(session) : null;
        // Take one session a day. Those of one day vary so little that every later day would look unusual.
        JsonArray days = state.diary.daysOf(key(task));
        if (!days.contains(new JsonPrimitive(day.toString())) && baseline.add(session)) {
            days.add(day.toString());
        }
        state.diary.baselines.add(key(task), Json.parse(baseline.toJson()));
        ChangeRecords records = new ChangeRecords(state, measures);
        if (state.epsilon == 0) {
            JsonObject record = records.of(session, task, day, isRedo, baseline, change);
            state.outbox.add(record);
            return record.toString();
        }
        long length = state.link.periodSeconds();
        // A session that spans two periods counts in neither, as a record's epsilon covers only its own period's audio.
        if (change != null && began / length == ended / length) {
            records.sum(change, began / length * length, task, day, isRedo);
        }
        return null;
    }

    /** Returns the session as the study takes it, or throws. */
    Session fit(State state, Session given, @Nullable String task) {
        return given.by(available.version(stageOf(state, given, task).hash));
    }

    /** Returns how many sessions a task's baseline has. One of earlier measures is about to be replaced. */
    int filled(State state, String task) {
        List<Description.Stage> stages = stages(state.link, state.description);
        return !stages.isEmpty() && stages.get(0).hash.equals(state.diary.hashOf(task)) ? state.diary.rowsOf(task).size() : 0;
    }

    /** A task that the study has just removed is still taken. */
    private Description.Stage stageOf(State state, Session session, @Nullable String task) {
        List<Description.Stage> stages = stages(state.link, state.description);
        Description.Stage stage = stages.stream().filter(each -> session.by(available.version(each.hash)) != null).findFirst()
                .orElseThrow(() -> new PrivsdkException("this session comes from other measures; measure with "
                        + (stages.isEmpty() ? state.link.modelId() : stages.get(0).model)));
        TaskKind kind = task == null ? TaskKind.SPEECH : session.task();
        for (Task known : stage.tasks) {
            kind = known.name().equals(task) ? known.kind() : kind;
        }
        if (kind != session.task()) {
            throw new PrivsdkException("this session was measured as " + session.task() + "; measure "
                    + (task == null ? "listening" : task) + " as " + kind);
        }
        if (task == null && state.voice != null && session.othersShare() == null) {
            throw new PrivsdkException("this study takes only the participant's speech; measure with their voice");
        }
        return stage;
    }

    /** Only a session of the current measures may replace a baseline of others. */
    private boolean takes(State state, Description.Stage stage, @Nullable String task) {
        String stored = state.diary.hashOf(key(task));
        return stored == null || stored.equals(stage.hash)
                || stages(state.link, state.description).get(0).hash.equals(stage.hash);
    }

    /** Returns those of the study's stages whose measures the app has, the latest first. A study with noise never moves. */
    private List<Description.Stage> stages(Link link, @Nullable Description description) {
        List<Description.Stage> stages = new ArrayList<>();
        if (link.level().followsChange()) {
            stages.add(new Description.Stage(link.modelId(), link.modelHash(),
                    description == null ? new ArrayList<>() : description.firstTasks));
        }
        if (link.level().followsChange() && link.epsilon == 0 && description != null) {
            description.moves.forEach(move -> stages.add(0, move));
        }
        stages.removeIf(stage -> available.version(stage.hash) == null
                || !available.version(stage.hash).id().equals(stage.model));
        return stages;
    }

    private static String key(@Nullable String task) {
        return Objects.toString(task, "");
    }
}
