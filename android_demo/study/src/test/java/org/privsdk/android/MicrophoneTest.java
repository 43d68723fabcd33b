package org.privsdk.android;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertTrue;

import java.util.Collections;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.privsdk.Extractor;
import org.privsdk.Features;
import org.privsdk.Measures;
import org.privsdk.Session;
import org.privsdk.TaskKind;
import org.robolectric.RobolectricTestRunner;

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
    public void aTaskThatIsFinishedEarlyCounts() {
        Semaphore reads = new Semaphore(22);
        phone.onRead = reads::acquireUninterruptibly;
        phone.study.record(Phone.READ);
        phone.deliver();
        Phone.await(reads::hasQueuedThreads);
        phone.study.finishTask();
        phone.deliver();
        reads.release(10_000);
        phone.awaitStop();
        assertTrue(phone.study.live().secondsHeard() < 5);
        assertFalse(phone.study.isDue(Phone.READ));
    }
}
