package org.privsdk;

import java.util.ArrayList;
import java.util.List;

/** The speech of one recording, as {@link Voice#enrol} takes it. It keeps ten minutes at most, and no audio. */
public final class VoiceSample {
    private static final int MAX_SECONDS = 600;

    private final Converter converter;
    private final Embedder embedder;
    private final List<float[]> embeddings = new ArrayList<>();

    VoiceSample(SpeakerModel model, int sampleRate) {
        converter = new Converter(sampleRate);
        embedder = new Embedder(model, DetectorSettings.DEFAULT);
    }

    /** Takes the first {@code count} 16-bit samples. */
    public void push(short[] samples, int count) {
        push(Converter.toFloats(samples, count));
    }

    /** Takes floats in -1..1. */
    public void push(float[] samples) {
        take(converter.push(samples));
    }

    /** Ends the recording, and returns an embedding for each window of speech. They identify the speaker. */
    public List<float[]> flush() {
        take(converter.flush());
        embedder.windows.flush();
        return new ArrayList<>(embeddings);
    }

    private void take(float[] samples) {
        for (Embedder.Window window : embedder.push(samples)) {
            if (window.embedding != null && Voice.secondsOf(embeddings) < MAX_SECONDS) {
                embeddings.add(window.embedding);
            }
        }
    }
}
