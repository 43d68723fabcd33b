package org.privsdk.demo;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNotNull;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertTrue;
import static org.privsdk.demo.Phone.await;
import static org.robolectric.Shadows.shadowOf;

import android.app.AlarmManager;
import android.content.Intent;
import android.os.Looper;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.Semaphore;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.robolectric.RobolectricTestRunner;

@RunWith(RobolectricTestRunner.class)
public class RecordingServiceTest {
    private final Phone phone = new Phone();
    private final DemoApp app = phone.app;

    private void listen() {
        phone.send(RecordingService.intent(app, RecordingService.LISTEN));
    }

    private void awaitRest() {
        await(() -> phone.noticeText(Notices.RECORDING).startsWith("Resting"));
    }

    private void press(String label) {
        assertEquals(label, phone.notice(Notices.RECORDING).actions[0].title);
        phone.send(shadowOf(phone.notice(Notices.RECORDING).actions[0].actionIntent).getSavedIntent());
    }

    @Test
    public void nothingIsRecordedWithoutConsentNorPassivelyWithoutThatChoice() {
        phone.allowed(false);
        listen();
        phone.awaitStop();
        app.endConsent();
        phone.runTask(Task.READ);
        assertEquals(0, phone.opened.get());
    }

    @Test
    public void passiveListeningKeepsItsDutyCycleInTheForeground() {
        phone.allowed(true);
        listen();
        assertEquals(Notices.RECORDING, shadowOf(phone.service).getLastForegroundNotificationId());
        awaitRest();
        assertEquals(Turn.LISTEN_SECONDS, app.live.secondsHeard, 0);
        shadowOf(Looper.getMainLooper()).idleFor(Duration.ofSeconds(Turn.EVERY_SECONDS - 5));
        assertEquals(1, phone.opened.get());
        shadowOf(Looper.getMainLooper()).idleFor(Duration.ofSeconds(10));
        awaitRest();
        assertEquals(2, phone.opened.get());
    }

    @Test
    public void theNotificationPausesAndResumes() {
        Semaphore reads = new Semaphore(5);
        phone.allowed(true).onRead = reads::acquireUninterruptibly;
        listen();
        await(reads::hasQueuedThreads);
        press("Pause");
        reads.release(10_000);
        await(() -> !app.live.microphoneOn);
        assertTrue(app.live.secondsHeard < 1.2);
        await(() -> {
            shadowOf(Looper.getMainLooper()).idleFor(Duration.ofSeconds(Turn.EVERY_SECONDS));
            return "paused".equals(app.live.missing);
        });
        assertEquals(1, phone.opened.get());
        press("Resume");
        awaitRest();
        assertEquals(2, phone.opened.get());
    }

    @Test
    public void noPartOfATurnRunsIntoTheNextPeriod() {
        assertEquals(30, Turn.partSeconds(600, Instant.parse("2026-01-01T23:59:30Z"), 24));
        assertEquals(120, Turn.partSeconds(570, Instant.parse("2026-01-02T00:00:00Z"), 24));
        assertEquals(12, Turn.partSeconds(12, Instant.parse("2026-01-02T00:59:30Z"), 1));
    }

    @Test
    public void missingDataHasItsReason() {
        app.choices.consent(false);
        phone.runTask(Task.VOWEL);
        assertEquals("no permission", app.live.missing);
        phone.allowed(false).sound = new short[1];
        phone.runTask(Task.VOWEL);
        assertEquals("microphone busy", app.live.missing);
        phone.sound = new short[] {40, -40};
        phone.runTask(Task.VOWEL);
        assertEquals("no speech", app.live.missing);
        assertFalse(app.choices.isDoneToday(Task.VOWEL));
    }

    @Test
    public void aRebootOrAKillAsksToResumeAndOpensNoMicrophone() {
        phone.allowed(true);
        new Alarms().onReceive(app, new Intent(Intent.ACTION_BOOT_COMPLETED));
        assertNull(phone.notice(Notices.RESUME));
        app.choices.setListening(Choices.Listening.ON);
        new Alarms().onReceive(app, new Intent(Intent.ACTION_BOOT_COMPLETED));
        assertNotNull(phone.notice(Notices.RESUME));
        Notices.cancel(app, Notices.RESUME);
        phone.send(null);
        phone.awaitStop();
        assertNotNull(phone.notice(Notices.RESUME));
        assertEquals(0, phone.opened.get());
    }

    @Test
    public void theReminderComesDailyUntilTheTasksAreDone() {
        phone.allowed(false);
        new Alarms().onReceive(app, new Intent(Alarms.REMIND));
        assertNotNull(phone.notice(Notices.REMINDER));
        assertEquals(1, shadowOf(app.getSystemService(AlarmManager.class)).getScheduledAlarms().size());
        phone.runTask(Task.READ);
        phone.runTask(Task.VOWEL);
        new Alarms().onReceive(app, new Intent(Alarms.REMIND));
        assertNull(phone.notice(Notices.REMINDER));
    }
}
