package org.privsdk;

import java.util.Arrays;
import java.util.function.Consumer;

/** Cuts a stream of samples into overlapping windows. */
final class Windows {
    /** How many were complete before the present one. */
    long seen;

    private final float[] window;
    private final int hop;
    private int filled;

    Windows(int size, int hop) {
        window = new float[size];
        this.hop = hop;
    }

    /** Hands over each window that these samples complete. The array is reused. */
    void push(float[] samples, Consumer<float[]> onWindow) {
        for (int taken = 0, count; taken < samples.length; taken += count) {
            count = Math.min(window.length - filled, samples.length - taken);
            System.arraycopy(samples, taken, window, filled, count);
            filled += count;
            if (filled == window.length) {
                onWindow.accept(window);
                seen++;
                filled -= hop;
                System.arraycopy(window, hop, window, 0, filled);
            }
        }
    }

    /** Returns the samples from the start of the next window, and forgets all audio. */
    float[] flush() {
        float[] rest = Arrays.copyOf(window, filled);
        Arrays.fill(window, 0);
        filled = 0;
        return rest;
    }
}
