package org.privsdk;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** Checks mono samples, brings them to 16 kHz, and notes what is wrong with the recording. */
final class Converter {
    private static final int MIN_RATE = 8_000;
    private static final int MAX_RATE = 192_000;
    // Float recordings may pass full scale, but not by 24 dB: such values are integers in disguise.
    private static final float MAX_PEAK = 16;
    private static final float CLIPPING_LEVEL = 0.999f;
    private static final double CLIPPING_SHARE = 0.001;

    private final int sampleRate;
    private final @Nullable Resampler resampler;
    private long frames;
    private long clipped;
    private long atLowest;
    private long atHighest;
    private float lowest = Float.POSITIVE_INFINITY;
    private float highest = Float.NEGATIVE_INFINITY;
    private boolean flushed;

    Converter(int sampleRate) {
        if (sampleRate < MIN_RATE || sampleRate > MAX_RATE) {
            throw new PrivsdkException("a sample rate of " + sampleRate + " Hz is not supported; give "
                    + MIN_RATE + " to " + MAX_RATE);
        }
        this.sampleRate = sampleRate;
        resampler = sampleRate == Extractor.SAMPLE_RATE ? null : new Resampler(sampleRate);
    }

    static float[] toFloats(short[] samples, int count) {
        if (count < 0 || count > samples.length) {
            throw new PrivsdkException("cannot take " + count + " of " + samples.length
                    + " samples; a negative count from a microphone is an error code");
        }
        float[] scaled = new float[count];
        for (int index = 0; index < count; index++) {
            scaled[index] = samples[index] / 32768f;
        }
        return scaled;
    }

    /** A refused chunk changes nothing. */
    float[] push(float[] samples) {
        if (flushed) {
            throw new PrivsdkException("this stream was flushed; start a new one for the next recording");
        }
        for (float sample : samples) {
            if (!(Math.abs(sample) <= MAX_PEAK)) {
                throw new PrivsdkException(Float.isFinite(sample)
                        ? "samples reach " + sample + ", like integers stored as floats; scale them to -1..1"
                        : "the samples hold NaN or infinity; repair or remove them");
            }
        }
        for (float sample : samples) {
            if (sample <= lowest) {
                atLowest = sample < lowest ? 1 : atLowest + 1;
                lowest = sample;
            }
            if (sample >= highest) {
                atHighest = sample > highest ? 1 : atHighest + 1;
                highest = sample;
            }
            clipped += Math.abs(sample) >= CLIPPING_LEVEL ? 1 : 0;
        }
        frames += samples.length;
        return resampler == null ? samples : resampler.push(samples);
    }

    float[] flush() {
        float[] rest = flushed || resampler == null ? new float[0] : resampler.flush();
        flushed = true;
        return rest;
    }

    double seconds() {
        return (double) frames / sampleRate;
    }

    boolean hasSignal() {
        return highest > lowest;
    }

    /** A recording that was clipped and then made quieter has many samples at its own extremes. */
    double clippedShare() {
        return (double) Math.max(clipped, hasSignal() ? atLowest + atHighest : frames) / Math.max(frames, 1);
    }

    List<String> warnings() {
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
