package org.privsdk.android;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNotNull;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertTrue;
import static org.privsdk.android.Phone.await;
import static org.robolectric.Shadows.shadowOf;

import android.app.Application;
import android.content.Intent;
import android.os.Looper;
import android.os.PowerManager;
import com.google.gson.JsonParser;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.time.ZonedDateTime;
import java.util.Arrays;
import java.util.concurrent.Semaphore;
import java.util.stream.Stream;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.privsdk.Samples;
import org.privsdk.TaskKind;
import org.privsdk.study.Device;
import org.privsdk.study.Link;
import org.privsdk.study.MockServer;
import org.privsdk.study.Task;
import org.robolectric.RobolectricTestRunner;
import org.robolectric.shadows.ShadowPowerManager;

@RunWith(RobolectricTestRunner.class)
public class RecordingServiceTest {
    private final Phone phone = new Phone();
    private final Application app = phone.app;
    private final Study study = phone.study;

    private void listen() {
        study.listen();
        phone.deliver();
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
        study.endConsent();
        phone.runTask(Phone.READ);
        assertEquals(0, phone.opened.get());
    }

    @Test
    public void passiveListeningKeepsItsDutyCycleInTheForeground() {
        phone.allowed(true);
        listen();
        assertEquals(Notices.RECORDING, shadowOf(phone.service).getLastForegroundNotificationId());
        phone.awaitRest();
        assertEquals(Turn.LISTEN_SECONDS, study.live.secondsHeard(), 0);
        shadowOf(Looper.getMainLooper()).idleFor(Duration.ofSeconds(Turn.EVERY_SECONDS - 5));
        assertEquals(1, phone.opened.get());
        shadowOf(Looper.getMainLooper()).idleFor(Duration.ofSeconds(10));
        phone.awaitRest();
        assertEquals(2, phone.opened.get());
    }

    @Test
    public void aStudyOfVectorsListensOnlyOnceItKnowsTheVoiceAndLeavesOthersOut() throws IOException {
        try (MockServer server = new MockServer(() -> 0)) {
            String link = phone.permitted().link(server.port()).replace("listen=60", "listen=10");
            assertTrue(await(study.join(link, true)).checksVoice());
            listen();
            phone.awaitRest();
            assertTrue(study.live.missing, study.live.missing.contains("knows your voice"));
            assertEquals(0, phone.opened.get());
            study.stop();
            phone.destroy();
            phone.runTask(new Task("talk", TaskKind.SPEECH, "Talk.", 40));

            // The same sentence at twice the speed and pitch is someone else's.
            short[] other = new short[Samples.HELLO.pcm.length / 2];
            for (int index = 0; index < other.length; index++) {
                other[index] = Samples.HELLO.pcm[2 * index];
            }
            for (short[] sound : new short[][] {Samples.HELLO.pcm, other}) {
                phone.sound = sound;
                listen();
                phone.awaitRest();
                assertEquals(sound == other ? "no speech" : null, study.live.missing);
                study.stop();
                phone.destroy();
            }
            await(study.withdraw());
            assertFalse(Samples.text(app.getNoBackupFilesDir().toPath().resolve("study/state.json")).contains("voiceprint"));
        }
    }

    @Test
    public void aKillWhileListeningLosesFiveSecondsAtMostAndATurnThatEndsCountsOnce() throws IOException {
        try (MockServer server = new MockServer(() -> 0)) {
            String link = phone.permitted().link(server.port()).replace("listen=60", "listen=26").replace("pooled", "ordered");
            await(study.join(link, true));
            phone.runTask(new Task("talk", TaskKind.SPEECH, "Talk.", 40));

            // A kill leaves what is on disk. It comes at the worst moment, one hop before a save.
            Semaphore reads = new Semaphore(129);
            phone.onRead = reads::acquireUninterruptibly;
            listen();
            await(reads::hasQueuedThreads);
            Path killed = Files.createDirectories(app.getCacheDir().toPath().resolve("killed"));
            Files.copy(study.folder.resolve("state.json"), killed.resolve("state.json"));
            double heard = study.live.secondsSpeech();
            assertTrue(heard + " s", heard > 10);
            assertEquals(heard - 2.5, secondsListened(killed), 2.5);

            reads.release(10_000);
            phone.awaitRest();
            study.stop();
            phone.destroy();
            assertTrue(secondsListened(study.folder) > heard && secondsListened(study.folder) <= 26);
        }
    }

    /** Returns how much unprompted speech is queued once the period has ended. */
    private double secondsListened(Path folder) throws IOException {
        new Device(folder, BundledModels.card(app, "default"), Clock.offset(Clock.systemUTC(), Duration.ofDays(1))).flush();
        try (Stream<Path> queue = Files.list(folder.resolve("queue"))) {
            return queue.map(file -> JsonParser.parseString(Samples.text(file)).getAsJsonObject())
                    .filter(record -> !record.has("task"))
                    .mapToDouble(record -> record.get("speech_seconds").getAsDouble())
                    .sum();
        }
    }

    @Test
    public void thePhoneStaysAwakeFromTheAlarmUntilTheTurnIsSavedAndNoLonger() {
        Semaphore reads = new Semaphore(10_000);
        phone.allowed(true).onRead = reads::acquireUninterruptibly;
        listen();
        phone.awaitRest();
        assertFalse(ShadowPowerManager.getLatestWakeLock().isHeld());
        new TurnAlarm().onReceive(app, new Intent(RecordingService.TURN));
        assertTrue(ShadowPowerManager.getLatestWakeLock().isHeld());

        reads.drainPermits();
        phone.deliver();
        await(reads::hasQueuedThreads);
        PowerManager.WakeLock turn = ShadowPowerManager.getLatestWakeLock();
        shadowOf(Looper.getMainLooper()).idleFor(Duration.ofSeconds(Turn.LISTEN_SECONDS + 30));
        phone.service.onDestroy();
        PowerManager.WakeLock saving = ShadowPowerManager.getLatestWakeLock();
        assertTrue(turn != saving && turn.isHeld() && saving.isHeld());
        reads.release(10_000);
        await(() -> !turn.isHeld() && !saving.isHeld());
    }

    @Test
    public void theNotificationPausesAndResumes() {
        Semaphore reads = new Semaphore(5);
        phone.allowed(true).onRead = reads::acquireUninterruptibly;
        listen();
        await(reads::hasQueuedThreads);
        press("Pause");
        reads.release(10_000);
        await(() -> !study.live.microphoneOn);
        assertTrue(study.live.secondsHeard() < 1.2);
        await(() -> {
            shadowOf(Looper.getMainLooper()).idleFor(Duration.ofSeconds(Turn.EVERY_SECONDS));
            return "paused".equals(study.live.missing);
        });
        assertEquals(1, phone.opened.get());
        press("Resume");
        phone.awaitRest();
        assertEquals(2, phone.opened.get());
    }

    @Test
    public void noPartOfATurnRunsIntoTheNextPeriod() {
        assertEquals(30, VectorStudy.partSeconds(600, Instant.parse("2026-01-01T23:59:30Z"), 24));
        assertEquals(120, VectorStudy.partSeconds(570, Instant.parse("2026-01-02T00:00:00Z"), 24));
        assertEquals(12, VectorStudy.partSeconds(12, Instant.parse("2026-01-02T00:59:30Z"), 1));
    }

    @Test
    public void missingDataHasItsReason() {
        study.consent(false);
        phone.runTask(Phone.VOWEL);
        assertEquals("no permission", study.live.missing);
        phone.allowed(false).sound = new short[1];
        phone.runTask(Phone.VOWEL);
        assertEquals("microphone busy", study.live.missing);
        phone.sound = new short[] {40, -40};
        phone.runTask(Phone.VOWEL);
        assertEquals("no speech", study.live.missing);
        assertTrue(study.isDue(Phone.VOWEL));
    }

    @Test
    public void aRebootOrAKillAsksToResumeAndOpensNoMicrophone() {
        phone.allowed(true);
        new TurnAlarm().onReceive(app, new Intent(Intent.ACTION_BOOT_COMPLETED));
        assertNull(phone.notice(Notices.RESUME));
        study.choices.setListening(Listening.ON);
        new TurnAlarm().onReceive(app, new Intent(Intent.ACTION_BOOT_COMPLETED));
        assertNotNull(phone.notice(Notices.RESUME));
        Notices.cancel(app, Notices.RESUME);
        phone.send(null);
        phone.awaitStop();
        assertNotNull(phone.notice(Notices.RESUME));
        assertEquals(0, phone.opened.get());
    }

    @Test
    public void theChoicesAreKeptOutOfBackupsAndVersionOneOpens() throws IOException {
        phone.allowed(true);
        File file = new File(app.getNoBackupFilesDir(), "study-choices.properties");
        assertTrue(new Choices(file).allowsListening());
        Files.write(file.toPath(), Arrays.asList("format_version=1", "allows_listening=false", "listening=PAUSED"));
        Choices stored = new Choices(file);
        assertTrue(stored.hasConsented() && !stored.allowsListening() && stored.listening() == Listening.PAUSED);
    }

    @Test
    public void aListeningSessionEndsWithTheLocalDayAndWithAPeriodOfNoise() {
        String links = Samples.text(Samples.REPOSITORY.resolve("tests/sdk/device/fixtures/change/links.jsonl"));
        String link = links.replaceFirst("(?s).*?(https[^\"]*).*", "$1");
        ZonedDateTime evening = ZonedDateTime.parse("2026-03-02T18:00-05:00");
        assertEquals(Instant.parse("2026-03-03T05:00:00Z"), ListeningSession.endOf(evening, Link.parse(link)));
        assertEquals(Instant.parse("2026-03-03T00:00:00Z"),
                ListeningSession.endOf(evening, Link.parse(link + "&epsilon=1&period=86400&budget=9&clip=10")));
    }
}
