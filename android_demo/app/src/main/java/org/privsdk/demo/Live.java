package org.privsdk.demo;

import android.os.Handler;
import org.privsdk.Features;

/** What the main screen shows of the latest recording. The recording thread writes it, and it is never stored. */
final class Live {
    private static final int LONGEST_RECORD_TEXT = 700;

    /** Whether the service runs in this process. */
    volatile boolean serving;

    volatile boolean microphoneOn;
    volatile Task task;
    volatile double level;
    volatile boolean speaking;
    volatile double secondsHeard;
    volatile double secondsSpeech;
    volatile double windowMilliseconds;
    volatile String record;
    /** Why there is no data, or null. */
    volatile String missing;

    private final Handler main;
    private volatile Runnable observer;

    Live(Handler main) {
        this.main = main;
    }

    void observe(Runnable observer) {
        this.observer = observer;
    }

    boolean isObserved() {
        return observer != null;
    }

    void begin(Task task) {
        this.task = task;
        secondsHeard = 0;
        secondsSpeech = 0;
        windowMilliseconds = 0;
        record = null;
        missing = null;
        changed();
    }

    void hop(Features features, double level, long nanoseconds) {
        this.level = level;
        speaking = features.vectors().length > 0;
        secondsHeard = features.secondsHeard();
        secondsSpeech = features.secondsSpeech();
        // Silence skips the model, and would flatter the figure.
        if (speaking) {
            windowMilliseconds = nanoseconds / 1e6;
        }
        changed();
    }

    void showRecord(String text) {
        record = text.length() > LONGEST_RECORD_TEXT ? text.substring(0, LONGEST_RECORD_TEXT) + "…" : text;
    }

    void changed() {
        if (isObserved()) {
            main.post(() -> {
                if (observer != null) {
                    observer.run();
                }
            });
        }
    }
}
