package org.privsdk.android;

/**
 * Two microphones a few centimetres apart cancel parts of the spectrum, so one is followed and they are not averaged.
 * It starts with the left, and moves only to one that is clearly louder, as sdk/privsdk/_audio/mixing.py does.
 */
final class LouderChannel {
    /** 6 dB, as a ratio of variances. */
    private static final double CLEARLY_LOUDER = Math.pow(10, 0.6);

    private int followed;

    /** Takes a hop of interleaved pairs, and moves the followed channel's samples to the front. */
    void keep(short[] pairs, int frames) {
        if (variance(pairs, frames, 1 - followed) > CLEARLY_LOUDER * variance(pairs, frames, followed)) {
            followed = 1 - followed;
        }
        for (int frame = 0; frame < frames; frame++) {
            pairs[frame] = pairs[2 * frame + followed];
        }
    }

    private static double variance(short[] pairs, int frames, int channel) {
        long sum = 0;
        long squares = 0;
        for (int index = channel; index < 2 * frames; index += 2) {
            sum += pairs[index];
            squares += pairs[index] * pairs[index];
        }
        return (double) (frames * squares - sum * sum) / frames / frames;
    }
}
