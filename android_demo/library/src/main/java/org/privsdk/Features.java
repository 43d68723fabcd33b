package org.privsdk;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Vectors and their start times. As in Python, those of a push are the windows that it completed,
 * while the seconds, the reason and the warnings describe the whole recording so far.
 */
public final class Features {
    private final Card card;
    private final float[][] vectors;
    private final double[] starts;
    private final double secondsHeard;
    private final double secondsSpeech;
    private final @Nullable Reason reason;
    private final List<String> warnings;

    Features(
            Card card,
            float[][] vectors,
            double[] starts,
            double secondsHeard,
            double secondsSpeech,
            @Nullable Reason reason,
            List<String> warnings) {
        this.card = card;
        this.vectors = vectors;
        this.starts = starts;
        this.secondsHeard = secondsHeard;
        this.secondsSpeech = secondsSpeech;
        this.reason = reason;
        this.warnings = Collections.unmodifiableList(warnings);
    }

    /** Joins what one stream returned, in order, into the features of the whole recording. */
    public static Features join(List<Features> parts) {
        if (parts.isEmpty()) {
            throw new PrivsdkException("there is nothing to join; give at least the result of flush()");
        }
        Features last = parts.get(parts.size() - 1);
        List<float[]> vectors = new ArrayList<>();
        for (Features part : parts) {
            if (!part.modelHash().equals(last.modelHash())) {
                throw new PrivsdkException("these features come from different models; join those of one stream");
            }
            Collections.addAll(vectors, part.vectors);
        }
        double[] starts = new double[vectors.size()];
        int filled = 0;
        for (Features part : parts) {
            System.arraycopy(part.starts, 0, starts, filled, part.starts.length);
            filled += part.starts.length;
        }
        return last.with(vectors.toArray(new float[0][]), starts, last.reason);
    }

    /** Returns these features with another reason for being empty. Features that hold speech have no reason. */
    public Features because(Reason cause) {
        return with(vectors, starts, reason == null ? null : cause);
    }

    /** Returns no vectors, but only this reason. */
    public Features without(Reason cause) {
        return with(new float[0][], new double[0], cause);
    }

    /** Returns these features with one more warning. */
    public Features withWarning(String warning) {
        List<String> all = new ArrayList<>(warnings);
        all.add(warning);
        return new Features(card, vectors, starts, secondsHeard, secondsSpeech, reason, all);
    }

    private Features with(float[][] vectors, double[] starts, @Nullable Reason reason) {
        return new Features(card, vectors, starts, secondsHeard, secondsSpeech, reason, warnings);
    }

    /** Returns {@code [n][896]}. The arrays are the caller's, not copies. */
    public float[][] vectors() {
        return vectors;
    }

    /** Returns each window's start, in seconds from the first sample of the stream. */
    public double[] starts() {
        return starts;
    }

    public String modelId() {
        return card.id();
    }

    public String modelHash() {
        return card.hash();
    }

    public double secondsHeard() {
        return secondsHeard;
    }

    public double secondsSpeech() {
        return secondsSpeech;
    }

    /** Returns why the recording has given no vectors so far, or null once it has given one. */
    public @Nullable Reason reason() {
        return reason;
    }

    /** Returns whether the background is nearly as loud as the speech. A study then takes none of the windows. */
    public boolean isTooNoisy() {
        return warnings.contains(Background.WARNING);
    }

    public List<String> warnings() {
        return warnings;
    }
}
