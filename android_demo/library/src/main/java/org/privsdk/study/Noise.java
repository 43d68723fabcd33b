package org.privsdk.study;

import com.google.gson.JsonObject;
import java.util.Random;

/**
 * Local differential privacy for one pooled vector: clip, round to integers, add discrete Laplace noise.
 * Epsilon is counted in thousandths, so that the sampler and the ledger need no floating point.
 */
final class Noise {
    /** The clipping radius, in the integer units to which noise is added. */
    static final int GRID = 1024;
    /** The diameter of the L1 ball: any period's audio may be replaced by any other, or by silence. */
    static final int SENSITIVITY = 2 * GRID;

    static final double LEAST_CLIP = 0.001;
    static final double MOST_CLIP = 1000;

    private Noise() {}

    static long epsilon(double value) {
        return thousandths("epsilon", value, 100);
    }

    static long budget(double value) {
        return thousandths("budget", value, 1_000_000);
    }

    /** Returns what a record says of its noise. */
    static JsonObject toJson(long epsilon, double clip) {
        JsonObject noise = new JsonObject();
        noise.addProperty("epsilon", epsilon / 1000.0);
        noise.addProperty("clip", clip);
        return noise;
    }

    /** Returns {@code pooled} in units of {@code clip / GRID}, shrunk until its L1 norm is at most {@code GRID}. */
    static long[] clipToGrid(double[] pooled, double clip) {
        long[] units = new long[pooled.length];
        long norm = 0;
        for (int index = 0; index < units.length; index++) {
            units[index] = (long) Math.rint(pooled[index] * (GRID / clip));
            norm += Math.abs(units[index]);
        }
        for (int index = 0; index < units.length; index++) {
            units[index] = units[index] * GRID / Math.max(GRID, norm);
        }
        return units;
    }

    static double[] add(long[] units, long epsilon, Random random) {
        double[] noisy = new double[units.length];
        for (int index = 0; index < units.length; index++) {
            long value = units[index] + laplace(SENSITIVITY * 1000, epsilon, random);
            noisy[index] = Math.max(Integer.MIN_VALUE, Math.min(Integer.MAX_VALUE, value));
        }
        return noisy;
    }

    /** Returns the standard deviation that noise adds to each coefficient of one record. */
    static double deviation(long epsilon, double clip) {
        double ratio = Math.exp(-epsilon / 1000.0 / SENSITIVITY);
        return Math.sqrt(2 * ratio) / (1 - ratio) * clip / GRID;
    }

    /**
     * Draws x with a probability proportional to exp(-|x| / scale), where the scale is the given fraction.
     * It is exact, by the method of Canonne, Kamath and Steinke (2020): floating-point noise leaks in its last bits.
     */
    static long laplace(int numerator, long denominator, Random random) {
        while (true) {
            int remainder = random.nextInt(numerator);
            if (!survives(remainder, numerator, random)) {
                continue;
            }
            long wholes = 0;
            while (survives(1, 1, random)) {
                wholes++;
            }
            long magnitude = (wholes * numerator + remainder) / denominator;
            boolean negative = random.nextBoolean();
            // Otherwise zero would come up twice as often as it should.
            if (!negative || magnitude > 0) {
                return negative ? -magnitude : magnitude;
            }
        }
    }

    /** Returns true with the probability exp(-part / whole), for a fraction of at most 1. */
    private static boolean survives(int part, int whole, Random random) {
        int trials = 1;
        while (random.nextInt(whole) < part && random.nextInt(trials) == 0) {
            trials++;
        }
        return trials % 2 == 1;
    }

    private static long thousandths(String name, double value, int most) {
        long thousandths = Math.round(value * 1000);
        Json.require(thousandths >= 1 && value <= most && thousandths / 1000.0 == value,
                name + " must be from 0.001 to " + most + ", with at most three decimals");
        return thousandths;
    }
}
