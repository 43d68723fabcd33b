package org.privsdk;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One recording in progress; get one from {@link Extractor#stream}. The chunk size never changes the result.
 * It belongs to one thread at a time, and holds nothing that needs closing.
 */
public final class SpeechStream {
    private final Extractor extractor;
    private final Converter converter;
    private final boolean detectSpeech;
    private final @Nullable SpeechDetector detector;
    private final @Nullable Background background;
    private final float[] window = new float[Extractor.WINDOW_SAMPLES];
    private int filled;
    private long windowsSeen;
    private long windowsKept;

    SpeechStream(Extractor extractor, int sampleRate, boolean detectSpeech) {
        this.extractor = extractor;
        converter = new Converter(sampleRate);
        this.detectSpeech = detectSpeech;
        DetectorSettings settings = extractor.card().detector;
        detector = detectSpeech && !settings.graphOnly ? new SpeechDetector(settings) : null;
        background = settings.minSnrDb == null ? null : new Background(settings.minSnrDb);
    }

    /** Takes the first {@code count} 16-bit samples, and returns the windows that they completed. */
    public Features push(short[] samples, int count) {
        return push(Converter.toFloats(samples, count));
    }

    /** Takes floats in -1..1, and returns the windows that they completed. A refused chunk changes nothing. */
    public Features push(float[] samples) {
        return advance(converter.push(samples));
    }

    /** Ends the recording and returns its remaining windows. A last partial window is dropped. */
    public Features flush() {
        Features features = advance(converter.flush());
        Arrays.fill(window, 0);
        return features;
    }

    private Features advance(float[] samples) {
        List<float[]> vectors = new ArrayList<>();
        double[] starts = new double[samples.length / Extractor.HOP_SAMPLES + 1];
        for (int taken = 0; taken < samples.length; ) {
            int count = Math.min(window.length - filled, samples.length - taken);
            System.arraycopy(samples, taken, window, filled, count);
            taken += count;
            filled += count;
            if (filled == window.length) {
                float[] vector = vectorIfKept();
                if (vector != null) {
                    starts[vectors.size()] = seconds(windowsSeen);
                    vectors.add(vector);
                    windowsKept++;
                }
                windowsSeen++;
                filled = window.length - Extractor.HOP_SAMPLES;
                System.arraycopy(window, Extractor.HOP_SAMPLES, window, 0, filled);
            }
        }
        Features features = new Features(
                extractor.card(),
                vectors.toArray(new float[0][]),
                Arrays.copyOf(starts, vectors.size()),
                converter.seconds(),
                seconds(windowsKept),
                reason(),
                converter.warnings());
        return background != null && background.isTooNoisy() ? features.withWarning(Background.WARNING) : features;
    }

    private float @Nullable [] vectorIfKept() {
        if (detector != null && !detector.isSpeech(window)) {
            return null;
        }
        Extractor.Embedding embedding = extractor.embed(window);
        if (background != null) {
            background.add(embedding.levelsDb, embedding.isSpeech);
        }
        return !detectSpeech || embedding.isSpeech ? embedding.vector : null;
    }

    private static double seconds(long windows) {
        return (double) (windows * Extractor.HOP_SAMPLES) / Extractor.SAMPLE_RATE;
    }

    private @Nullable Reason reason() {
        if (windowsKept > 0) {
            return null;
        }
        if (windowsSeen == 0) {
            return Reason.TOO_SHORT;
        }
        return converter.hasSignal() ? Reason.NO_SPEECH : Reason.NO_SIGNAL;
    }
}
