package org.privsdk;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/**
 * One recording in progress; get one from {@link Extractor#stream}. The chunk size never changes the result.
 * It belongs to one thread at a time, and holds nothing that needs closing.
 */
public final class SpeechStream {
    private static final int MIN_RATE = 8_000;
    private static final int MAX_RATE = 192_000;
    // Float recordings may pass full scale, but not by 24 dB: such values are integers in disguise.
    private static final float MAX_PEAK = 16;
    private static final float CLIPPING_LEVEL = 0.999f;
    private static final double CLIPPING_SHARE = 0.001;

    private final Extractor extractor;
    private final int sampleRate;
    private final Resampler resampler;
    private final SpeechDetector detector;
    private final float[] window = new float[Extractor.WINDOW_SAMPLES];
    private int filled;
    private long frames;
    private long clipped;
    private float lowest = Float.POSITIVE_INFINITY;
    private float highest = Float.NEGATIVE_INFINITY;
    private long windowsSeen;
    private long windowsKept;
    private boolean flushed;

    SpeechStream(Extractor extractor, int sampleRate, boolean detectSpeech) {
        if (sampleRate < MIN_RATE || sampleRate > MAX_RATE) {
            throw new PrivsdkException("a sample rate of " + sampleRate + " Hz is not supported; give "
                    + MIN_RATE + " to " + MAX_RATE);
        }
        this.extractor = extractor;
        this.sampleRate = sampleRate;
        resampler = sampleRate == Extractor.SAMPLE_RATE ? null : new Resampler(sampleRate);
        detector = detectSpeech ? new SpeechDetector(extractor.card().detector) : null;
    }

    /** Takes the first {@code count} 16-bit samples, and returns the windows that they completed. */
    public Features push(short[] samples, int count) {
        if (count < 0 || count > samples.length) {
            throw new PrivsdkException("cannot take " + count + " of " + samples.length
                    + " samples; a negative count from a microphone is an error code");
        }
        float[] scaled = new float[count];
        for (int index = 0; index < count; index++) {
            scaled[index] = samples[index] / 32768f;
        }
        return push(scaled);
    }

    /** Takes floats in -1..1, and returns the windows that they completed. A refused chunk changes nothing. */
    public Features push(float[] samples) {
        if (flushed) {
            throw new PrivsdkException("this stream was flushed; start a new one for the next recording");
        }
        measure(samples);
        return advance(resampler == null ? samples : resampler.push(samples));
    }

    /** Ends the recording and returns its remaining windows. A last partial window is dropped. */
    public Features flush() {
        float[] rest = flushed || resampler == null ? new float[0] : resampler.flush();
        flushed = true;
        Features features = advance(rest);
        Arrays.fill(window, 0);
        return features;
    }

    private void measure(float[] samples) {
        for (float sample : samples) {
            if (!(Math.abs(sample) <= MAX_PEAK)) {
                throw new PrivsdkException(Float.isFinite(sample)
                        ? "samples reach " + sample + ", like integers stored as floats; scale them to -1..1"
                        : "the samples hold NaN or infinity; repair or remove them");
            }
        }
        for (float sample : samples) {
            lowest = Math.min(lowest, sample);
            highest = Math.max(highest, sample);
            clipped += Math.abs(sample) >= CLIPPING_LEVEL ? 1 : 0;
        }
        frames += samples.length;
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
        return new Features(
                extractor.card(),
                vectors.toArray(new float[0][]),
                Arrays.copyOf(starts, vectors.size()),
                (double) frames / sampleRate,
                seconds(windowsKept),
                reason(),
                warnings());
    }

    private float[] vectorIfKept() {
        if (detector != null && !detector.isSpeech(window)) {
            return null;
        }
        Extractor.Embedding embedding = extractor.embed(window);
        return detector == null || embedding.isSpeech ? embedding.vector : null;
    }

    private static double seconds(long windows) {
        return (double) (windows * Extractor.HOP_SAMPLES) / Extractor.SAMPLE_RATE;
    }

    private boolean hasSignal() {
        return highest > lowest;
    }

    private Reason reason() {
        if (windowsKept > 0) {
            return null;
        }
        if (windowsSeen == 0) {
            return Reason.TOO_SHORT;
        }
        return hasSignal() ? Reason.NO_SPEECH : Reason.NO_SIGNAL;
    }

    private List<String> warnings() {
        List<String> warnings = new ArrayList<>();
        double share = (double) clipped / Math.max(frames, 1);
        if (share > CLIPPING_SHARE) {
            warnings.add(String.format(
                    Locale.ROOT, "%.1f%% of the samples are clipped; lower the recording level", 100 * share));
        }
        if (frames > 0 && !hasSignal()) {
            warnings.add("every sample is the same; the microphone may be muted or in use");
        }
        return warnings;
    }
}
