package org.privsdk.study;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.util.Random;
import java.util.function.IntFunction;
import org.junit.Test;

public class NoiseTest {
    private static final int TRIALS = 20_000;
    private static final double CLIP = 0.5;

    /** Tells the two furthest periods apart, and bounds epsilon by Hoeffding's inequality, wrongly once in a million. */
    private static double epsilonLowerBound(IntFunction<double[]> releaseOfLevel) {
        double[] rates = new double[2];
        for (int trial = 0; trial < TRIALS; trial++) {
            for (int side = 0; side < 2; side++) {
                double[] values = releaseOfLevel.apply(4 * side);
                rates[side] += Math.min(values[0], values[1]) >= Noise.GRID / 2 ? 1.0 / TRIALS : 0;
            }
        }
        double doubt = Math.sqrt(Math.log(2e6) / (2 * TRIALS));
        double bound = Math.log((rates[1] - doubt) / (rates[0] + doubt));
        System.out.printf("%nepsilon is at least %.2f ", bound);
        return bound;
    }

    @Test
    public void theEmpiricalEpsilonIsWithinThePromiseAndNearIt() {
        RecordMaker maker = new RecordMaker(Examples.CARD, 24);
        double bound = epsilonLowerBound(level -> {
            PeriodBuffer buffer = new PeriodBuffer(Examples.START, null, 2);
            buffer.count(new double[][] {{level, level}}, "no speech");
            return Matrix.fromJson(maker.noisy(buffer, 1000, CLIP).getAsJsonObject("vectors")).rows[0];
        });
        assertTrue(0.5 < bound && bound <= 1);
    }

    @Test
    public void theEmpiricalEpsilonCatchesTheRadiusTakenForTheSensitivity() {
        Random random = new Random(0);
        assertTrue(epsilonLowerBound(level -> {
            double value = level / 2.0 - 1;
            return Noise.add(Noise.clipToGrid(new double[] {value, value}, CLIP), 2 * 1000, random);
        }) > 1);
    }

    @Test
    public void theSamplerIsDiscreteLaplace() {
        Random random = new Random(0);
        int[] counts = new int[7];
        for (int trial = 0; trial < 10 * TRIALS; trial++) {
            long value = Noise.laplace(3, 2, random);
            if (Math.abs(value) <= 3) {
                counts[(int) value + 3]++;
            }
        }
        double ratio = Math.exp(-2.0 / 3);
        for (int value = -3; value <= 3; value++) {
            double chance = (1 - ratio) / (1 + ratio) * Math.pow(ratio, Math.abs(value));
            assertEquals(chance, counts[value + 3] / (10.0 * TRIALS), 0.004);
        }
    }

    @Test
    public void clippingNeverLeavesTheBall() {
        Random random = new Random(0);
        for (int trial = 0; trial < 2000; trial++) {
            double[] pooled = random.doubles(1 + random.nextInt(32), -1, 1).toArray();
            long norm = 0;
            for (long unit : Noise.clipToGrid(pooled, Math.pow(10, 6 * random.nextDouble() - 3))) {
                norm += Math.abs(unit);
            }
            assertTrue(norm <= Noise.GRID);
        }
    }
}
