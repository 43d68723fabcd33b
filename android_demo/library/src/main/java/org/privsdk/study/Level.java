package org.privsdk.study;

import java.util.Locale;

/** How much of the speech a record holds. */
public enum Level {
    /** Every window, in order and with the pauses. */
    ORDERED,
    /** Windows without order or timing. */
    UNORDERED,
    /** One mean vector. */
    POOLED,
    /** A session's change from the participant's baseline. */
    CHANGE,
    /** The change, and the measures themselves, which identify a voice. */
    MEASURES;

    /** Returns whether the study takes sessions and keeps baselines, where the others take an extractor's features. */
    public boolean followsChange() {
        return this == CHANGE || this == MEASURES;
    }

    /** Returns the spelling that links and records use. */
    public String text() {
        return name().toLowerCase(Locale.ROOT);
    }

    static Level of(String text) {
        for (Level level : values()) {
            if (level.text().equals(text)) {
                return level;
            }
        }
        throw new IllegalArgumentException("level is not known");
    }
}
