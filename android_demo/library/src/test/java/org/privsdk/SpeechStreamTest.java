package org.privsdk;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.junit.AfterClass;
import org.junit.Test;

public class SpeechStreamTest {
    private static final Extractor PAPER = Extractor.load(Samples.model("paper"));
    private static final float[] HELLO = Samples.HELLO.floats();

    @AfterClass
    public static void close() {
        PAPER.close();
    }

    @Test
    public void theChunkSizeNeverChangesTheResult() {
        Random random = new Random(0);
        for (int rate : new int[] {8_000, 11_025, 16_000, 16_001, 22_050, 44_100}) {
            Features whole = PAPER.extract(HELLO, rate);
            assertTrue(whole.vectors().length > 0);
            for (int largest : new int[] {3, 500, 9000}) {
                SpeechStream stream = PAPER.stream(rate);
                List<Features> parts = new ArrayList<>();
                for (int at = 0; at < HELLO.length; ) {
                    int end = Math.min(HELLO.length, at + random.nextInt(largest));
                    parts.add(stream.push(Arrays.copyOfRange(HELLO, at, end)));
                    at = end;
                }
                parts.add(stream.flush());
                assertSame(whole, Features.join(parts));
            }
        }
    }

    @Test
    public void sixteenBitSamplesGiveWhatTheirFloatsGive() {
        short[] padded = Arrays.copyOf(Samples.HELLO.pcm, HELLO.length + 5000);
        assertSame(PAPER.extract(HELLO, 16_000), PAPER.stream(16_000).push(padded, HELLO.length));
    }

    @Test
    public void aRefusedChunkChangesNothing() {
        SpeechStream stream = PAPER.stream(16_000);
        assertRefused("NaN", () -> stream.push(new float[] {0.5f, Float.NaN}));
        assertRefused("infinity", () -> stream.push(new float[] {Float.NEGATIVE_INFINITY}));
        assertRefused("integers stored as floats", () -> stream.push(new float[] {0, 12000}));
        assertRefused("error code", () -> stream.push(new short[4], -3));
        assertSame(PAPER.extract(HELLO, 16_000), stream.push(HELLO));
    }

    @Test
    public void wrongUseIsRefused() {
        assertRefused("7999 Hz", () -> PAPER.stream(7_999));
        assertRefused("192001 Hz", () -> PAPER.stream(192_001));
        SpeechStream stream = PAPER.stream(48_000);
        stream.flush();
        assertEquals(0, stream.flush().vectors().length);
        assertRefused("flushed", () -> stream.push(HELLO));
    }

    @Test
    public void withoutDetectionEveryWindowIsKept() {
        Features features = PAPER.stream(16_000, false).push(new float[3200 + 2 * 3040 + 3039]);
        assertArrayEquals(new double[] {0, 0.19, 0.38}, features.starts(), 0);
        assertNull(features.reason());
    }

    @Test
    public void onlyEmptyFeaturesHaveAReason() {
        assertEquals(Reason.PAUSED, PAPER.stream(16_000).flush().because(Reason.PAUSED).reason());
        assertNull(PAPER.extract(HELLO, 16_000).because(Reason.PAUSED).reason());
    }

    @Test
    public void resamplingKeepsSpeechFrequenciesAndRemovesThoseThatWouldAlias() {
        for (int rate : new int[] {8_000, 11_025, 16_001, 44_100, 48_000, 191_999}) {
            float[] kept = resampledTone(rate, 3000);
            assertEquals(Extractor.SAMPLE_RATE / 4, kept.length, 1);
            for (int index = 400; index < kept.length - 400; index++) {
                assertEquals(Math.sin(2 * Math.PI * 3000 * index / Extractor.SAMPLE_RATE), kept[index], 1e-5);
            }
            if (rate > 20_000) {
                assertArrayEquals(new float[3000], Arrays.copyOfRange(resampledTone(rate, 8100), 400, 3400), 1e-5f);
            }
        }
    }

    private static float[] resampledTone(int rate, double hertz) {
        float[] tone = new float[rate / 4];
        for (int index = 0; index < tone.length; index++) {
            tone[index] = (float) Math.sin(2 * Math.PI * hertz * index / rate);
        }
        Resampler resampler = new Resampler(rate);
        float[] first = resampler.push(tone);
        float[] rest = resampler.flush();
        float[] whole = Arrays.copyOf(first, first.length + rest.length);
        System.arraycopy(rest, 0, whole, first.length, rest.length);
        return whole;
    }

    private static void assertSame(Features expected, Features actual) {
        assertArrayEquals(expected.starts(), actual.starts(), 0);
        assertTrue(Arrays.deepEquals(expected.vectors(), actual.vectors()));
        assertEquals(expected.secondsHeard(), actual.secondsHeard(), 0);
        assertEquals(expected.secondsSpeech(), actual.secondsSpeech(), 0);
    }

    static void assertRefused(String words, Runnable action) {
        String message = assertThrows(PrivsdkException.class, action::run).getMessage();
        assertTrue(message, message.contains(words) && !message.contains("\n"));
    }
}
