package org.privsdk;

import java.util.ArrayList;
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
    private final @Nullable VoiceCheck check;
    private final List<float[]> vectors = new ArrayList<>();
    private final List<Double> starts = new ArrayList<>();
    private final Windows windows;
    private long windowsKept;

    SpeechStream(Extractor extractor, int sampleRate, boolean detectSpeech, @Nullable Voice voice) {
        this.extractor = extractor;
        converter = new Converter(sampleRate);
        this.detectSpeech = detectSpeech;
        DetectorSettings settings = extractor.card().detector;
        detector = detectSpeech && !settings.graphOnly ? new SpeechDetector(settings) : null;
        background = settings.minSnrDb == null ? null : new Background(settings.minSnrDb);
        check = voice == null ? null : new VoiceCheck(voice, settings);
        windows = check == null ? new Windows(Extractor.WINDOW_SAMPLES, Extractor.HOP_SAMPLES) : check.embedder.windows;
    }

    /** Takes the first {@code count} 16-bit samples, and returns the windows that they completed. */
    public Features push(short[] samples, int count) {
        return push(Converter.toFloats(samples, count));
    }

    /** Takes floats in -1..1, and returns the windows that they completed. A refused chunk changes nothing. */
    public Features push(float[] samples) {
        return advance(converter.push(samples), false);
    }

    /** Ends the recording and returns its remaining windows. A last partial window is dropped. */
    public Features flush() {
        Features features = advance(converter.flush(), true);
        windows.flush();
        return features;
    }

    private Features advance(float[] samples, boolean isLast) {
        if (check == null) {
            windows.push(samples, window -> {
                if (detector == null || detector.isSpeech(window)) {
                    embed(window, windows.seen, true);
                }
            });
        } else {
            for (Embedder.Window own : check.push(samples, isLast)) {
                if (own.embedding != null || detector == null) {
                    embed(own.samples, own.number, own.embedding != null);
                }
            }
        }
        List<String> warnings = new ArrayList<>(converter.warnings());
        long others = check == null ? 0 : (long) Math.rint(100 * check.othersShare());
        if (others > 0) {
            warnings.add(others + "% of the speech was left out as another person's");
        }
        if (background != null && background.isTooNoisy()) {
            warnings.add(Background.WARNING);
        }
        Features features = new Features(extractor.card(), vectors.toArray(new float[0][]),
                starts.stream().mapToDouble(Double::doubleValue).toArray(), converter.seconds(), seconds(windowsKept),
                reason(), warnings);
        vectors.clear();
        starts.clear();
        return features;
    }

    /** A window that the voice check took for silence may be anyone's, and so counts only as background. */
    private void embed(float[] samples, long number, boolean mayBeSpeech) {
        Extractor.Embedding embedding = extractor.embed(samples);
        boolean isSpeech = embedding.isSpeech && mayBeSpeech;
        if (background != null) {
            background.add(embedding.levelsDb, isSpeech);
        }
        if (isSpeech || !detectSpeech) {
            vectors.add(embedding.vector);
            starts.add(seconds(number));
            windowsKept++;
        }
    }

    private static double seconds(long windows) {
        return (double) (windows * Extractor.HOP_SAMPLES) / Extractor.SAMPLE_RATE;
    }

    private @Nullable Reason reason() {
        if (windowsKept > 0) {
            return null;
        }
        if (windows.seen == 0) {
            return Reason.TOO_SHORT;
        }
        return converter.hasSignal() ? Reason.NO_SPEECH : Reason.NO_SIGNAL;
    }
}
