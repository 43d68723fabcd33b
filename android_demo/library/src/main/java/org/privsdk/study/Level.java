package org.privsdk.study;

import java.util.Locale;

/** How much of the speech a record holds. */
public enum Level {
    /** Every window, in order and with the pauses. */
    ORDERED,
    /** Windows without order or timing. */
    UNORDERED,
    /** One mean vector. */
    POOLED;

    /** Returns the spelling that links and records use. */
    public String text() {
        return name().toLowerCase(Locale.ROOT);
    }

    static Level of(String text) {
        for (Level level : new Level[] {ORDERED, UNORDERED, POOLED}) {
            if (level.text().equals(text)) {
                return level;
            }
        }
        throw new IllegalArgumentException("level is not known");
    }
}
