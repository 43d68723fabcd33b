package org.privsdk;

import java.util.Arrays;

/**
 * Which windows hold speech, judged from each window and the six seconds before it. Show it every window in order.
 *
 * <p>The twin of {@code privsdk/_audio/detector.py}, which explains the constants. Each step rounds to float or double
 * where that file does, because webrtcvad has state: one sample that differs can change later decisions.
 */
final class SpeechDetector {
    private static final int FRAMES = Extractor.WINDOW_SAMPLES / WebRtcVad.FRAME_SAMPLES;
    private static final int MEMORY_WINDOWS = 32;
    private static final int BAND_FRAME_SAMPLES = 80;
    private static final double SILENT_POWER = 1e-12;
    private static final double TARGET_RMS = 0.125 * 32768;
    private static final double MIN_RISE = 5.0;
    private static final double MIN_VOWEL_POWER = 0.1;
    private static final double MIN_PERIODICITY = 0.4;
    private static final int MIN_LAG = 8;
    private static final int MAX_LAG = 70;

    private final WebRtcVad vad;
    private final double minSpeechShare;
    private final double[] windowPowers = new double[MEMORY_WINDOWS];
    private final double[] quietestFrames = new double[MEMORY_WINDOWS];
    private final float[] band = new float[FRAMES * BAND_FRAME_SAMPLES];
    private final short[] frame = new short[WebRtcVad.FRAME_SAMPLES];
    private int oldest;

    SpeechDetector(DetectorSettings settings) {
        vad = new WebRtcVad(settings.aggressiveness);
        minSpeechShare = settings.minSpeechShare;
        Arrays.fill(quietestFrames, Double.POSITIVE_INFINITY);
    }

    boolean isSpeech(float[] window) {
        fillBand(window);
        double total = 0;
        double loudest = 0;
        double quietest = Double.POSITIVE_INFINITY;
        for (int start = 0; start < band.length; start += BAND_FRAME_SAMPLES) {
            double power = bandProduct(start, start, BAND_FRAME_SAMPLES) / BAND_FRAME_SAMPLES;
            total += power;
            loudest = Math.max(loudest, power);
            quietest = power > SILENT_POWER ? Math.min(quietest, power) : quietest;
        }
        double windowPower = total / FRAMES;
        windowPowers[oldest] = windowPower;
        quietestFrames[oldest] = quietest;
        oldest = (oldest + 1) % MEMORY_WINDOWS;
        double peak = 0;
        double floor = Double.POSITIVE_INFINITY;
        for (int index = 0; index < MEMORY_WINDOWS; index++) {
            peak = Math.max(peak, windowPowers[index]);
            floor = Math.min(floor, quietestFrames[index]);
        }

        double share = speechShare(window, (float) (TARGET_RMS / Math.sqrt(Math.max(peak, SILENT_POWER))));
        if (share >= minSpeechShare && loudest > MIN_RISE * floor) {
            return true;
        }
        return windowPower > Math.max(MIN_VOWEL_POWER * peak, SILENT_POWER) && isPeriodic();
    }

    /** At 4 kHz. Sums of four samples remove hiss, and their differences remove rumble. */
    private void fillBand(float[] window) {
        float previous = window[0] + window[1] + window[2] + window[3];
        for (int index = 0; index < band.length; index++) {
            int at = 4 * index;
            float sum = window[at] + window[at + 1] + window[at + 2] + window[at + 3];
            band[index] = sum - previous;
            previous = sum;
        }
    }

    private double speechShare(float[] window, float gain) {
        double sum = 0;
        for (float sample : window) {
            sum += sample;
        }
        float mean = (float) (sum / window.length);
        int votes = 0;
        for (int start = 0; start < window.length; start += frame.length) {
            for (int index = 0; index < frame.length; index++) {
                int scaled = (int) ((window[start + index] - mean) * gain);
                frame[index] = (short) Math.max(Short.MIN_VALUE, Math.min(Short.MAX_VALUE, scaled));
            }
            votes += vad.isSpeech(frame) ? 1 : 0;
        }
        return (double) votes / FRAMES;
    }

    private boolean isPeriodic() {
        int length = band.length - MAX_LAG;
        // Mains hum is periodic too, but so low that its correlation is still positive at the shortest lag.
        boolean isHum = true;
        for (int lag = 0; lag <= MIN_LAG && isHum; lag++) {
            isHum = bandProduct(0, lag, length) >= 0;
        }
        double needed = MIN_PERIODICITY * bandProduct(0, 0, length);
        for (int lag = MIN_LAG; lag <= MAX_LAG && !isHum; lag++) {
            if (bandProduct(0, lag, length) > needed) {
                return true;
            }
        }
        return false;
    }

    private double bandProduct(int first, int second, int length) {
        double sum = 0;
        for (int index = 0; index < length; index++) {
            sum += (double) band[first + index] * band[second + index];
        }
        return sum;
    }
}
