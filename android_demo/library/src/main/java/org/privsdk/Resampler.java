package org.privsdk;

import java.util.Arrays;
import java.util.function.DoubleUnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Any rate to 16 kHz with a Kaiser-windowed sinc, without delay, however the input is chunked.
 *
 * <p>Python resamples with soxr, which has no JVM build. This filter's cut-off, length and shape are fitted to
 * soxr's measured impulse response, so that the two also agree between 7.3 and 8 kHz, where both roll off.
 */
final class Resampler {
    /** Where the gain is one half, as a share of the lower Nyquist frequency. */
    private static final double CUTOFF = 0.9568718;
    /** The kernel's reach to either side, in periods of the lower rate. */
    private static final double REACH = 96.8335;
    private static final double BETA = 13.04;
    /** Rates whose ratio needs more phases than this interpolate between neighbouring ones. */
    private static final int MAX_PHASES = 640;
    /** From twice the output's rate, the long filter runs apart. What it lets through needs only this reach to interpolate. */
    private static final int SHORT_REACH = 9;

    private final @Nullable LowPass lowPass;
    private final int rate;
    private final int reach;
    private final int phases;
    /** Row p weighs the inputs around an output that falls p / phases after an input. */
    private final float[][] kernel;

    private float[] history;
    private int held;
    /** The index in the input of history[0]. Before the input there are zeros. */
    private long first;
    private long received;
    private long produced;

    Resampler(int rate) {
        this.rate = rate;
        double scale = Math.min(1, (double) Extractor.SAMPLE_RATE / rate);
        int longReach = (int) Math.ceil(REACH / scale);
        DoubleUnaryOperator longFilter = distance -> scale * windowedSinc(distance * scale, CUTOFF, REACH);
        lowPass = rate >= 2 * Extractor.SAMPLE_RATE ? new LowPass(longReach, longFilter::applyAsDouble) : null;
        reach = lowPass == null ? longReach : SHORT_REACH;
        DoubleUnaryOperator weight = lowPass == null ? longFilter : distance -> windowedSinc(distance, 1, SHORT_REACH);
        phases = Math.min(MAX_PHASES, Extractor.SAMPLE_RATE / greatestCommonDivisor(rate, Extractor.SAMPLE_RATE));
        kernel = new float[phases + 1][2 * reach];
        for (int phase = 0; phase <= phases; phase++) {
            for (int tap = 0; tap < 2 * reach; tap++) {
                kernel[phase][tap] = (float) weight.applyAsDouble(tap - reach + 1 - (double) phase / phases);
            }
        }
        history = new float[4 * reach];
        held = reach;
        first = -reach;
    }

    float[] push(float[] given) {
        float[] samples = lowPass == null ? given : lowPass.push(given);
        append(samples);
        received += samples.length;
        // An output needs the inputs up to `reach` after it.
        long complete = Math.max(0, received - reach);
        return produce((complete * Extractor.SAMPLE_RATE + rate - 1) / rate);
    }

    float[] flush() {
        float[] last = lowPass == null ? new float[0] : lowPass.flush();
        received += last.length;
        append(Arrays.copyOf(last, last.length + reach));
        float[] rest = produce((received * Extractor.SAMPLE_RATE + rate / 2) / rate);
        Arrays.fill(history, 0);
        return rest;
    }

    private void append(float[] samples) {
        if (held + samples.length > history.length) {
            history = Arrays.copyOf(history, held + samples.length);
        }
        System.arraycopy(samples, 0, history, held, samples.length);
        held += samples.length;
    }

    private float[] produce(long total) {
        float[] output = new float[(int) (total - produced)];
        for (int index = 0; index < output.length; index++, produced++) {
            long position = produced * rate;
            int start = (int) (position / Extractor.SAMPLE_RATE - reach + 1 - first);
            int fraction = (int) (position % Extractor.SAMPLE_RATE) * phases;
            int phase = fraction / Extractor.SAMPLE_RATE;
            double beyond = (double) (fraction % Extractor.SAMPLE_RATE) / Extractor.SAMPLE_RATE;
            double value = weigh(kernel[phase], start);
            output[index] = (float) (beyond == 0 ? value : value + beyond * (weigh(kernel[phase + 1], start) - value));
        }
        int spent = (int) (produced * rate / Extractor.SAMPLE_RATE - reach + 1 - first);
        held -= spent;
        first += spent;
        System.arraycopy(history, spent, history, 0, held);
        return output;
    }

    private double weigh(float[] taps, int start) {
        // Two sums, so that each addition need not wait for the one before.
        double even = 0;
        double odd = 0;
        for (int tap = 0; tap < taps.length; tap += 2) {
            even += taps[tap] * history[start + tap];
            odd += taps[tap + 1] * history[start + tap + 1];
        }
        return even + odd;
    }

    private static double windowedSinc(double periods, double cutoff, double reach) {
        if (Math.abs(periods) >= reach) {
            return 0;
        }
        double sinc = periods == 0 ? cutoff : Math.sin(Math.PI * cutoff * periods) / (Math.PI * periods);
        return sinc * bessel(BETA * Math.sqrt(1 - periods * periods / (reach * reach))) / bessel(BETA);
    }

    /** The modified Bessel function of order 0, by its power series. */
    private static double bessel(double x) {
        double sum = 1;
        double term = 1;
        for (int k = 1; term > 1e-12 * sum; k++) {
            term *= x * x / (4.0 * k * k);
            sum += term;
        }
        return sum;
    }

    private static int greatestCommonDivisor(int a, int b) {
        return b == 0 ? a : greatestCommonDivisor(b, a % b);
    }
}
