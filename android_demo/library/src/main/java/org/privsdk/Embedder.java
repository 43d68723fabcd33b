package org.privsdk;

import com.google.gson.JsonObject;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One recording at 16 kHz, as windows that the speaker model has heard. */
final class Embedder {
    static final class Window {
        /** Up to the start of the next window. */
        final float[] hop;
        /** Null unless it is speech. */
        final float @Nullable [] embedding;

        Window(float[] hop, float @Nullable [] embedding) {
            this.hop = hop;
            this.embedding = embedding;
        }
    }

    private final SpeakerModel model;
    private final SpeechDetector detector = new SpeechDetector(new DetectorSettings(new JsonObject()));
    private final float[] window = new float[Extractor.WINDOW_SAMPLES];
    private int filled;

    Embedder(SpeakerModel model) {
        this.model = model;
    }

    List<Window> push(float[] samples) {
        List<Window> windows = new ArrayList<>();
        for (int taken = 0; taken < samples.length; ) {
            int count = Math.min(window.length - filled, samples.length - taken);
            System.arraycopy(samples, taken, window, filled, count);
            taken += count;
            filled += count;
            if (filled == window.length) {
                float[] embedding = detector.isSpeech(window) ? model.embed(window) : null;
                windows.add(new Window(Arrays.copyOf(window, Extractor.HOP_SAMPLES), embedding));
                filled = window.length - Extractor.HOP_SAMPLES;
                System.arraycopy(window, Extractor.HOP_SAMPLES, window, 0, filled);
            }
        }
        return windows;
    }

    /** Returns the samples from the start of the next window, and forgets them. */
    float[] flush() {
        float[] rest = Arrays.copyOf(window, filled);
        Arrays.fill(window, 0);
        filled = 0;
        return rest;
    }
}
