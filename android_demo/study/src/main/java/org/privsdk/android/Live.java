package org.privsdk.android;

import android.os.Handler;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.privsdk.Extractor;
import org.privsdk.Features;
import org.privsdk.Reason;
import org.privsdk.study.Task;

/** The latest recording, for a screen to show. It is never stored, and any thread may read it. */
public final class Live {
    private static final int LONGEST_RECORD_TEXT = 700;

    volatile boolean serving;
    volatile boolean microphoneOn;
    volatile double secondsSpeech;
    volatile @Nullable String missing;

    private final Handler main;
    private volatile @Nullable Runnable observer;
    private volatile @Nullable Task task;
    private volatile @Nullable Attempt attempt;
    private volatile double level;
    private volatile boolean hasEnded;
    private volatile boolean speaking;
    private volatile long samplesHeard;
    private volatile double windowMilliseconds;
    private volatile @Nullable String record;

    Live(Handler main) {
        this.main = main;
    }

    /** Has the main thread run {@code observer} after each change here or in the study, until it is set to null. */
    public void observe(@Nullable Runnable observer) {
        this.observer = observer;
    }

    /** Returns whether the service runs in this process. */
    public boolean isServing() {
        return serving;
    }

    public boolean isMicrophoneOn() {
        return microphoneOn;
    }

    /** Returns null for listening. */
    public @Nullable Task task() {
        return task;
    }

    /** Returns the RMS of the last 190 ms, from 0 to 1. */
    public double level() {
        return level;
    }

    /** Returns whether an extractor kept the last window. Measures give no such verdict. */
    public boolean isSpeaking() {
        return speaking;
    }

    public double secondsHeard() {
        return (double) samplesHeard / Extractor.SAMPLE_RATE;
    }

    /** Measures give it only at a task's end. */
    public double secondsSpeech() {
        return secondsSpeech;
    }

    /** Returns how long an extractor took for its last window of speech, or 0. */
    public double windowMilliseconds() {
        return windowMilliseconds;
    }

    /** Returns the start of the record that is sent or would be, for the participant's eyes, or null. */
    public @Nullable String record() {
        return record;
    }

    /** Returns why there is no data, or null. */
    public @Nullable String missing() {
        return missing;
    }

    /** Returns how the latest try at a task went, or null before the first and while one is recorded. */
    public @Nullable Attempt attempt() {
        return task != null && !hasEnded ? null : attempt;
    }

    void ended(boolean isDone) {
        attempt = new Attempt(task, isDone ? null : Objects.toString(missing, Reason.PAUSED.text()), attempt);
        hasEnded = true;
    }

    boolean isObserved() {
        return observer != null;
    }

    void begin(@Nullable Task task) {
        hasEnded = false;
        this.task = task;
        speaking = false;
        samplesHeard = 0;
        secondsSpeech = 0;
        windowMilliseconds = 0;
        record = null;
        missing = null;
        changed();
    }

    void hop(Features features, long nanoseconds) {
        speaking = features.vectors().length > 0;
        secondsSpeech = features.secondsSpeech();
        // Time only windows of speech: silence skips the model, and takes almost no time.
        if (speaking) {
            windowMilliseconds = nanoseconds / 1e6;
        }
    }

    void hop(int samples, double level) {
        samplesHeard += samples;
        this.level = level;
        microphoneOn = true;
        changed();
    }

    void showRecord(@Nullable String text) {
        boolean isLong = text != null && text.length() > LONGEST_RECORD_TEXT;
        record = isLong ? text.substring(0, LONGEST_RECORD_TEXT) + "…" : text;
    }

    void changed() {
        if (isObserved()) {
            main.post(() -> {
                Runnable current = observer;
                if (current != null) {
                    current.run();
                }
            });
        }
    }
}
