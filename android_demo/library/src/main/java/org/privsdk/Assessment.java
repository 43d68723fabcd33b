package org.privsdk;

import org.jspecify.annotations.Nullable;

/** The health head's view of one recording. */
public final class Assessment {
    public static final String NOTICE =
            "This is not a diagnosis. Its sensitivity to change in a person over time is unvalidated.";

    private final @Nullable Double score;
    private final @Nullable Boolean flagged;
    private final @Nullable Double estimate;
    private final @Nullable String reason;

    Assessment(@Nullable Double score, @Nullable Boolean flagged, @Nullable Double estimate, @Nullable String reason) {
        this.score = score;
        this.flagged = flagged;
        this.estimate = estimate;
        this.reason = reason;
    }

    /** Returns a calibrated probability, or null with too little speech or too much noise. */
    public @Nullable Double score() {
        return score;
    }

    /** Returns whether the score reaches {@link Card#threshold}, or null where there is a {@link #reason}. */
    public @Nullable Boolean flagged() {
        return flagged;
    }

    /** Returns the rating that the model expects on {@link Card#scale}, or null without a scale or a flag. */
    public @Nullable Double estimate() {
        return estimate;
    }

    /** Returns why there is no score, or no flag. */
    public @Nullable String reason() {
        return reason;
    }
}
