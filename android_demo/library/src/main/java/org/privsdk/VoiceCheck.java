package org.privsdk;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * One recording at 16 kHz, less other people's speech and the silence on both sides of it, a few seconds late.
 *
 * <p>It follows Python's {@code VoiceCheck}, which explains the method and the constants.
 */
final class VoiceCheck {
    static final double THRESHOLD = 0.2;
    static final double PER_COHERENCE = 0.28;
    static final double SWITCH_IN_SPEECH = 0.3;
    static final double SWITCH_IN_PAUSE = 0.02;

    private static final int BLOCK_WINDOWS = 8;
    private static final int LOOK_AHEAD_WINDOWS = 16;
    private static final int MAX_HELD_WINDOWS = 28;

    final Embedder embedder;
    private final Voice voice;
    private final double threshold;
    private final List<Step> undecided = new ArrayList<>();
    private final List<Embedder.Window> silence = new ArrayList<>();
    private double lead;
    private boolean isOthersTurn;
    private long ownWindows;
    private long othersWindows;

    private final class Step {
        final Embedder.Window window;
        final double evidence;
        final double cost;
        final double leadSoFar;

        Step(Embedder.Window window) {
            this.window = window;
            evidence = window.embedding == null ? 0 : voice.evidence(window.embedding, threshold);
            cost = window.embedding == null ? SWITCH_IN_PAUSE : SWITCH_IN_SPEECH;
            leadSoFar = evidence + cap(lead);
        }

        double cap(double value) {
            return Math.min(Math.max(value, -cost), cost);
        }
    }

    VoiceCheck(Voice voice, DetectorSettings settings) {
        this.voice = voice;
        threshold = THRESHOLD + PER_COHERENCE * voice.coherence;
        embedder = new Embedder(voice.model, settings);
    }

    double othersShare() {
        return (double) othersWindows / Math.max(ownWindows + othersWindows, 1);
    }

    /** Returns the windows that are now known to stay, in order. */
    List<Embedder.Window> push(float[] samples, boolean isLast) {
        List<Embedder.Window> kept = new ArrayList<>();
        for (Embedder.Window window : embedder.push(samples)) {
            Step step = new Step(window);
            lead = step.leadSoFar;
            undecided.add(step);
            if (undecided.size() == BLOCK_WINDOWS + LOOK_AHEAD_WINDOWS) {
                decide(BLOCK_WINDOWS, kept);
            }
        }
        if (isLast) {
            decide(undecided.size(), kept);
            release(kept);
        }
        return kept;
    }

    /** The same, as samples. If it hears nobody else, they are the recording's own. */
    List<float[]> ownAudio(float[] samples, boolean isLast) {
        List<float[]> parts = new ArrayList<>();
        push(samples, isLast).forEach(window -> parts.add(Arrays.copyOf(window.samples, Extractor.HOP_SAMPLES)));
        if (isLast) {
            float[] rest = embedder.windows.flush();
            parts.add(isOthersTurn ? new float[0] : rest);
        }
        return parts;
    }

    private void decide(int count, List<Embedder.Window> kept) {
        boolean[] isOwn = new boolean[undecided.size()];
        double ahead = 0;
        for (int index = isOwn.length - 1; index >= 0; index--) {
            Step step = undecided.get(index);
            isOwn[index] = step.leadSoFar + ahead > 0;
            ahead = step.cap(step.evidence + ahead);
        }
        for (int index = 0; index < count; index++) {
            sort(undecided.remove(0).window, isOwn[index], kept);
        }
    }

    private void sort(Embedder.Window window, boolean isOwn, List<Embedder.Window> kept) {
        boolean isSpeech = window.embedding != null;
        if (isSpeech) {
            isOthersTurn = !isOwn;
            ownWindows += isOwn ? 1 : 0;
            othersWindows += isOwn ? 0 : 1;
        }
        silence.add(window);
        if (isOthersTurn) {
            silence.clear();
        } else if (isSpeech || silence.size() >= MAX_HELD_WINDOWS) {
            release(kept);
        }
    }

    private void release(List<Embedder.Window> kept) {
        kept.addAll(silence);
        silence.clear();
    }
}
