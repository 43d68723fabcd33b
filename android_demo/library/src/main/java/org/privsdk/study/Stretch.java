package org.privsdk.study;

import java.io.IOException;
import java.time.Instant;
import org.privsdk.Features;

/**
 * One stream of unprompted listening in a study of vectors, from {@link Device#beginStretch}. Each save is judged for
 * noise as a recording that ends there, and replaces the one before. If the process is killed, the last one counts
 * once listening begins again, or its period is over. A stretch belongs to one thread at a time.
 */
public final class Stretch {
    private final Intake intake;
    private final VectorRecorder recorder;
    private final Instant began;
    private final String id = RecordFormat.randomId();
    private boolean isStored;

    Stretch(Intake intake, Instant began) {
        this.intake = intake;
        this.began = began;
        recorder = intake.recorder.ofVectors();
    }

    /**
     * Keeps all that the stream has given so far, as {@link Features#join} gives it. No flush sends that.
     *
     * @return false if an earlier save has been counted or deleted since; then drop the stream, or it would count twice
     */
    public boolean save(Features soFar) {
        Features features = recorder.taken(soFar);
        double[][] rows = recorder.toRows(features.vectors());
        return replace(state -> {
            state.held = recorder.alone(state, rows, features.starts(), features.reason(), RecordFormat.moment(began));
            state.heldBy = id;
        });
    }

    /** Adds the whole stream in place of what was saved, as {@link Device#add} would. It returns as {@link #save} does. */
    public boolean end(Features whole) {
        Features features = recorder.taken(whole);
        double[][] rows = recorder.toRows(features.vectors());
        return replace(state -> recorder.add(
                state, rows, features.starts(), features.reason(), null, RecordFormat.moment(began), features.secondsHeard()));
    }

    private boolean replace(Store.Edit keep) {
        // Later saves skip the closing of periods, a second transaction, as the microphone is waiting.
        boolean isKept = isStored
                ? intake.store.transact(state -> replaceOwn(state, keep))
                : intake.take(began, intake.day(began), state -> put(state, keep));
        isStored = true;
        return isKept;
    }

    private boolean replaceOwn(State state, Store.Edit keep) throws IOException {
        if (state.held == null || !id.equals(state.heldBy)) {
            return false;
        }
        intake.requireOpen(state, intake.day(began));
        state.held = null;
        return put(state, keep);
    }

    private boolean put(State state, Store.Edit keep) throws IOException {
        state.settleHeld();
        keep.on(state);
        intake.requireRoom(state, recorder.mostBytes(state));
        return true;
    }
}
