package org.privsdk;

import java.util.Map;
import java.util.TreeMap;

/** How far one recording's speech stands above the steady sound in its pauses, in whole decibels. */
final class Background {
    static final String TOO_NOISY = "too noisy to judge";
    static final String WARNING =
            TOO_NOISY + ": the background is nearly as loud as the speech; record somewhere quieter, or closer";
    /** A graph gives this or less for digital silence, and as the background of a window that may hold speech. */
    private static final int NO_LEVEL_DB = -120;

    private final double minSnrDb;
    private final TreeMap<Integer, Long> speech = new TreeMap<>();
    private final TreeMap<Integer, Long> pauses = new TreeMap<>();

    Background(double minSnrDb) {
        this.minSnrDb = minSnrDb;
    }

    void add(float[] levelsDb, boolean isSpeech) {
        int level = (int) Math.floor(levelsDb[isSpeech ? 0 : 1]);
        if (isSpeech || level > NO_LEVEL_DB) {
            (isSpeech ? speech : pauses).merge(level, 1L, Long::sum);
        }
    }

    /** The quieter pauses count, so that a cough or a door does not. Without any, nothing is known. */
    boolean isTooNoisy() {
        return !speech.isEmpty() && !pauses.isEmpty() && quantile(speech, 0.75) - quantile(pauses, 0.25) < minSnrDb;
    }

    private static int quantile(TreeMap<Integer, Long> counts, double share) {
        double remaining = 0;
        for (long count : counts.values()) {
            remaining += share * count;
        }
        for (Map.Entry<Integer, Long> level : counts.entrySet()) {
            remaining -= level.getValue();
            if (remaining <= 0) {
                return level.getKey();
            }
        }
        return counts.lastKey();
    }
}
