package org.privsdk.android;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertTrue;
import static org.robolectric.Shadows.shadowOf;

import android.media.AudioDeviceInfo;
import android.media.AudioManager;
import java.nio.ShortBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntUnaryOperator;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.privsdk.Extractor;
import org.privsdk.Features;
import org.privsdk.Measures;
import org.privsdk.Samples;
import org.privsdk.Session;
import org.privsdk.TaskKind;
import org.robolectric.RobolectricTestRunner;
import org.robolectric.shadows.AudioDeviceInfoBuilder;

@RunWith(RobolectricTestRunner.class)
public class MicrophoneTest {
    private final Phone phone = new Phone().allowed(false);

    private Features record() {
        try (Extractor extractor = BundledModels.load(phone.app, "default")) {
            return new Microphone(phone.app, extractor).record(10);
        }
    }

    private void afterFourSeconds(Runnable event) {
        AtomicInteger reads = new AtomicInteger();
        phone.onRead = () -> {
            if (reads.incrementAndGet() == 22) {
                event.run();
            }
        };
    }

    @Test
    public void aWholeRecordingIsPrivateAndHasNoWarning() {
        afterFourSeconds(() -> ShadowRecordingMonitor.report(false));
        assertEquals(Collections.emptyList(), record().warnings());
        assertTrue(phone.playing.isPrivacySensitive());
        assertNull(ShadowRecordingMonitor.callback);
    }

    /** Returns two seconds from a USB device, whose channels give these samples for each frame. */
    private short[] fromTwoMicrophones(IntUnaryOperator left, IntUnaryOperator right) {
        shadowOf(phone.app.getSystemService(AudioManager.class)).setInputDevices(Collections.singletonList(
                AudioDeviceInfoBuilder.newBuilder().setType(AudioDeviceInfo.TYPE_USB_DEVICE).build()));
        ShortBuffer heard = ShortBuffer.allocate(2 * Extractor.SAMPLE_RATE);
        short[] pairs = new short[2 * heard.capacity()];
        for (int index = 0; index < pairs.length; index++) {
            pairs[index] = (short) (index % 2 == 0 ? left : right).applyAsInt(index / 2);
        }
        phone.sound = pairs;
        assertNull(new Capture(phone.app, () -> false, () -> false).run(2, (samples, count) -> heard.put(samples, 0, count)));
        return heard.array();
    }

    @Test
    public void ofTwoMicrophonesOneIsHeardWhole() {
        record();
        assertEquals(1, phone.playing.getChannelCount());
        short[] voice = Arrays.copyOfRange(Samples.HELLO.pcm, 8000, 8000 + 2 * Extractor.SAMPLE_RATE);
        assertArrayEquals(voice, fromTwoMicrophones(at -> voice[at], at -> -voice[at]));
        assertArrayEquals(voice, fromTwoMicrophones(at -> voice[at], at -> voice[Math.max(0, at - 3)]));
        assertArrayEquals(voice, fromTwoMicrophones(at -> voice[at], at -> 0));
        assertArrayEquals(voice, fromTwoMicrophones(at -> 20_000, at -> voice[at]));
    }

    @Test
    public void aCallThatCutsInEndsTheRecordingWithAWarning() {
        afterFourSeconds(() -> ShadowRecordingMonitor.report(true));
        Features features = record();
        assertEquals(Collections.singletonList(Microphone.INTERRUPTED), features.warnings());
        assertEquals(4, features.secondsHeard(), 0.1);
        assertTrue(features.vectors().length > 10);
    }

    @Test
    public void soDoZerosThatAndroidDoesNotAnnounce() {
        afterFourSeconds(() -> phone.sound = new short[1]);
        assertEquals(Collections.singletonList(Microphone.INTERRUPTED), record().warnings());
    }

    @Test
    public void aSessionThatWasCutIntoIsUnusable() {
        Measures measures = phone.study.measures();
        assertNull(Microphone.measure(phone.app, measures, TaskKind.READING, 6).reason());
        afterFourSeconds(() -> ShadowRecordingMonitor.report(true));
        Session session = Microphone.measure(phone.app, measures, TaskKind.READING, 6);
        assertEquals("microphone busy", session.reason());
        assertNull(session.values().get("pitch"));
    }

    @Test
    public void aTaskThatWasCutIntoSendsNoVectorsAndStaysDue() {
        afterFourSeconds(() -> ShadowRecordingMonitor.report(true));
        phone.runTask(Phone.READ);
        assertEquals("microphone busy", phone.study.live().missing());
        assertFalse(phone.study.live().record().contains("vectors"));
        assertTrue(phone.study.isDue(Phone.READ));
    }

    @Test
    public void norDoesOneThatWasPaused() {
        endAfterFourSeconds(phone.study::pause);
        assertEquals("paused", phone.study.live().missing());
        assertFalse(phone.study.live().record().contains("vectors"));
        assertTrue(phone.study.isDue(Phone.READ));
    }

    @Test
    public void aTaskThatIsFinishedEarlyCounts() {
        endAfterFourSeconds(phone.study::finishTask);
        assertTrue(phone.study.live().secondsHeard() < 5);
        assertFalse(phone.study.isDue(Phone.READ));
    }

    private void endAfterFourSeconds(Runnable command) {
        Semaphore reads = new Semaphore(22);
        phone.onRead = reads::acquireUninterruptibly;
        phone.study.record(Phone.READ);
        phone.deliver();
        Phone.await(reads::hasQueuedThreads);
        command.run();
        phone.deliver();
        reads.release(10_000);
        phone.awaitStop();
    }
}
