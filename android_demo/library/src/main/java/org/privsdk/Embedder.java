package org.privsdk;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One recording at 16 kHz, as windows that the speaker model has heard. */
final class Embedder {
    static final class Window {
        final long number;
        final float[] samples;
        /** Null unless it is speech. */
        final float @Nullable [] embedding;

        Window(long number, float[] samples, float @Nullable [] embedding) {
            this.number = number;
            this.samples = samples;
            this.embedding = embedding;
        }
    }

    final Windows windows = new Windows(Extractor.WINDOW_SAMPLES, Extractor.HOP_SAMPLES);
    private final SpeakerModel model;
    private final SpeechDetector detector;

    Embedder(SpeakerModel model, DetectorSettings settings) {
        this.model = model;
        detector = new SpeechDetector(settings);
    }

    List<Window> push(float[] samples) {
        List<Window> heard = new ArrayList<>();
        windows.push(samples, window ->
                heard.add(new Window(windows.seen, window.clone(), detector.isSpeech(window) ? model.embed(window) : null)));
        return heard;
    }
}
