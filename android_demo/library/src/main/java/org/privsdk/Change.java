package org.privsdk;

import java.util.Map;
import org.jspecify.annotations.Nullable;

/** How one session differs from the baseline. This is what may leave the device. */
public final class Change {
    private final Map<String, @Nullable Double> values;
    private final Map<String, Double> inUnits;
    private final float[] vector;
    private final double distance;
    private final boolean conditionsChanged;

    Change(Map<String, @Nullable Double> values, Map<String, Double> inUnits, float[] vector, double distance,
            boolean conditionsChanged) {
        this.inUnits = inUnits;
        this.values = values;
        this.vector = vector;
        this.distance = distance;
        this.conditionsChanged = conditionsChanged;
    }

    /** Returns each measure's change by name, in the person's own spreads, with null where it is absent. */
    public Map<String, @Nullable Double> values() {
        return values;
    }

    /**
     * Returns the changes from the usual values as {@code NAME_percent}, or as {@code NAME_difference} in the measure's
     * unit where a ratio means nothing. They show how much the voice usually varies, so only endpoints are sent.
     */
    public Map<String, Double> inUnits() {
        return inUnits;
    }

    /** Returns a copy of the 896 values. */
    public float[] vector() {
        return vector.clone();
    }

    /** Returns the size of the change. Above 1 it is {@link #unusual}. */
    public double distance() {
        return distance;
    }

    public boolean unusual() {
        return distance > 1;
    }

    /** Returns whether the room or the microphone differs. What that can move is left out of the distance. */
    public boolean conditionsChanged() {
        return conditionsChanged;
    }
}
