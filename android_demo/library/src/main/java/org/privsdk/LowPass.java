package org.privsdk;

import java.util.Arrays;
import java.util.function.IntToDoubleFunction;

/** A long symmetric filter without delay, by fast convolution. Its blocks are fixed, however the input is chunked. */
final class LowPass {
    private final int reach;
    private final int size;
    /** How many outputs one transform gives in each of its two parts. */
    private final int step;

    private final double[] cosines;
    private final double[] sines;
    private final double[] gains;
    // The real and the imaginary part each carry a block of their own.
    private final double[] real;
    private final double[] imaginary;
    private final Windows blocks;
    private long owed;

    /** {@code weight} gives the filter at each distance, up to {@code reach} samples. */
    LowPass(int reach, IntToDoubleFunction weight) {
        this.reach = reach;
        size = Integer.highestOneBit(12 * reach - 1);
        step = size - 2 * reach;
        cosines = new double[size / 2];
        sines = new double[size / 2];
        Arrays.setAll(cosines, at -> Math.cos(2 * Math.PI * at / size));
        Arrays.setAll(sines, at -> Math.sin(2 * Math.PI * at / size));
        real = new double[size];
        imaginary = new double[size];
        for (int at = -reach; at <= reach; at++) {
            real[(at + size) % size] = weight.applyAsDouble(at) / size;
        }
        forward();
        gains = real.clone();
        blocks = new Windows(size + step, 2 * step);
        blocks.push(new float[reach], block -> {});
    }

    float[] push(float[] samples) {
        owed += samples.length;
        float[] output = new float[(int) (Math.max(0, owed - reach) / (2 * step)) * 2 * step];
        long before = blocks.seen;
        blocks.push(samples, block -> filter(block, output, (int) (blocks.seen - before) * 2 * step));
        owed -= output.length;
        return output;
    }

    float[] flush() {
        int rest = (int) owed;
        return Arrays.copyOf(push(new float[2 * (size + step)]), rest);
    }

    private void filter(float[] block, float[] output, int from) {
        for (int at = 0; at < size; at++) {
            real[at] = block[at];
            imaginary[at] = block[step + at];
        }
        forward();
        for (int at = 0; at < size; at++) {
            real[at] *= gains[at];
            imaginary[at] *= gains[at];
        }
        backward();
        for (int at = 0; at < step; at++) {
            output[from + at] = (float) real[reach + at];
            output[from + step + at] = (float) imaginary[reach + at];
        }
    }

    /** A Fourier transform that leaves its bins in bit-reversed order, which is how {@link #backward} takes them. */
    private void forward() {
        for (int half = size / 2, stride = 1; half > 0; half /= 2, stride *= 2) {
            for (int first = 0; first < half; first++) {
                double cosine = cosines[first * stride];
                double sine = sines[first * stride];
                for (int low = first, high = first + half; high < size; low += 2 * half, high += 2 * half) {
                    double x = real[low] - real[high];
                    double y = imaginary[low] - imaginary[high];
                    real[low] += real[high];
                    imaginary[low] += imaginary[high];
                    real[high] = x * cosine + y * sine;
                    imaginary[high] = y * cosine - x * sine;
                }
            }
        }
    }

    private void backward() {
        for (int half = 1, stride = size / 2; stride > 0; half *= 2, stride /= 2) {
            for (int first = 0; first < half; first++) {
                double cosine = cosines[first * stride];
                double sine = sines[first * stride];
                for (int low = first, high = first + half; high < size; low += 2 * half, high += 2 * half) {
                    double x = real[high] * cosine - imaginary[high] * sine;
                    double y = imaginary[high] * cosine + real[high] * sine;
                    real[high] = real[low] - x;
                    imaginary[high] = imaginary[low] - y;
                    real[low] += x;
                    imaginary[low] += y;
                }
            }
        }
    }
}
