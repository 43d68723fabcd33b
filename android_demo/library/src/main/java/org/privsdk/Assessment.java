package org.privsdk;

import org.jspecify.annotations.Nullable;

/** The health head's view of one recording. */
public final class Assessment {
    public static final String NOTICE =
            "This is not a diagnosis. Its sensitivity to change in a person over time is unvalidated.";

    private final @Nullable Double score;
    private final double threshold;

    Assessment(@Nullable Double score, double threshold) {
        this.score = score;
        this.threshold = threshold;
    }

    /** Returns a calibrated probability, or null with fewer windows than {@link Card#minWindows}. */
    public @Nullable Double score() {
        return score;
    }

    /** Returns whether the score reaches {@link Card#threshold}, or null where there is no score. */
    public @Nullable Boolean flagged() {
        return score == null ? null : score >= threshold;
    }
}
