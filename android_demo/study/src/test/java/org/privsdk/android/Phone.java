package org.privsdk.android;

import static org.junit.Assert.assertTrue;
import static org.robolectric.Shadows.shadowOf;

import android.Manifest;
import android.app.Activity;
import android.app.Application;
import android.app.Notification;
import android.app.NotificationManager;
import android.content.Intent;
import android.media.AudioRecord;
import android.os.Looper;
import android.widget.TextView;
import androidx.work.Configuration;
import androidx.work.WorkInfo;
import androidx.work.WorkManager;
import androidx.work.impl.StartStopToken;
import androidx.work.impl.WorkDatabase;
import androidx.work.impl.WorkManagerImpl;
import androidx.work.impl.WorkManagerImplExtKt;
import androidx.work.impl.model.WorkGenerationalId;
import androidx.work.impl.utils.taskexecutor.WorkManagerTaskExecutor;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.privsdk.Card;
import org.privsdk.Samples;
import org.privsdk.TaskKind;
import org.privsdk.study.Task;
import org.robolectric.Robolectric;
import org.robolectric.RuntimeEnvironment;
import org.robolectric.shadows.ShadowAudioRecord;

/** Robolectric's phone, with a microphone that plays the example sentence as fast as it is read. */
public final class Phone {
    public static final Task READ = new Task("read aloud", TaskKind.READING, "Read this.", 12);
    public static final Task VOWEL = new Task("sustained vowel", TaskKind.VOWEL, "Hold aah.", 6);

    public final Application app = RuntimeEnvironment.getApplication();
    public final Study study = Study.of(app);
    final AtomicInteger opened = new AtomicInteger();
    final ThreadPoolExecutor uploads = (ThreadPoolExecutor) Executors.newCachedThreadPool();
    public volatile short[] sound = Samples.HELLO.pcm;
    /** Runs before each read, on the thread that records. */
    volatile Runnable onRead = () -> {};

    volatile AudioRecord playing;
    RecordingService service;
    private int startId;
    private int position;

    public Phone() {
        // Or else each test would be told that WorkManager's database was never closed.
        dalvik.system.CloseGuard.setEnabled(false);
        // The real WorkManager, with its database in memory. Robolectric never starts a job, so `connect` does.
        Configuration configuration = new Configuration.Builder().setExecutor(uploads).build();
        WorkManagerImpl.setDelegate(WorkManagerImplExtKt.createWorkManager(app, configuration,
                new WorkManagerTaskExecutor(Runnable::run),
                WorkDatabase.create(app, Runnable::run, configuration.getClock(), true)));
        ShadowAudioRecord.setSourceProvider(audio -> new ShadowAudioRecord.AudioRecordSource() {
            @Override
            public int readInShortArray(short[] samples, int offset, int count, boolean blocks) {
                onRead.run();
                return play(audio, samples, offset, count);
            }
        });
    }

    private int play(AudioRecord audio, short[] samples, int offset, int count) {
        if (audio != playing) {
            playing = audio;
            position = 0;
            opened.incrementAndGet();
        }
        for (int index = 0; index < count; index++) {
            samples[offset + index] = sound[position++ % sound.length];
        }
        return count;
    }

    /** Returns a link for a study of vectors on loopback. */
    public String link(int port) {
        Card card = BundledModels.card(app, "default");
        return Samples.text(Samples.REPOSITORY.resolve("tests/sdk/device/fixtures/version-1/link.txt"))
                .replace("https://study.example.org:8443", "http://127.0.0.1:" + port)
                .replaceAll("model=.*&level", "model=" + card.id() + "&hash=" + card.hash() + "&level")
                .replaceAll("&epsilon.*&budget=15.0", "");
    }

    public Phone permitted() {
        shadowOf(app).grantPermissions(Manifest.permission.RECORD_AUDIO);
        return this;
    }

    public Phone allowed(boolean passive) {
        study.consent(passive);
        return permitted();
    }

    /** Hands the service what the app has asked of it, as Android would. */
    public void deliver() {
        for (Intent command; (command = shadowOf(app).getNextStartedService()) != null; ) {
            send(command);
        }
    }

    void send(Intent command) {
        if (service == null) {
            service = Robolectric.buildService(RecordingService.class).create().get();
        }
        service.onStartCommand(command, 0, ++startId);
    }

    public void runTask(Task task) {
        study.record(task);
        deliver();
        awaitStop();
    }

    public void awaitStop() {
        await(() -> shadowOf(service).isStoppedBySelf());
        destroy();
    }

    /** Ends the service, and waits until it has handed over what it heard. */
    public void destroy() {
        service.onDestroy();
        await(service.worker::isTerminated);
        service = null;
    }

    public void awaitRest() {
        await(() -> noticeText(Notices.RECORDING).startsWith("Resting"));
    }

    WorkInfo work(String name) {
        try {
            List<WorkInfo> all = WorkManager.getInstance(app).getWorkInfosForUniqueWork(name).get();
            return all.isEmpty() ? null : all.get(0);
        } catch (ExecutionException | InterruptedException error) {
            throw new AssertionError(error);
        }
    }

    /** Starts the waiting upload, as Android does once there is a network. */
    StartStopToken connect() {
        WorkInfo waiting = work(UploadWorker.SOON);
        StartStopToken job = new StartStopToken(new WorkGenerationalId(waiting.getId().toString(), waiting.getGeneration()));
        WorkManagerImpl.getInstance(app).getProcessor().startWork(job);
        shadowOf(Looper.getMainLooper()).idle();
        return job;
    }

    public void upload() {
        // A screen can show a stop or a withdrawal before its thread has asked for the upload.
        await(() -> Thread.getAllStackTraces().keySet().stream().noneMatch(each -> each.getName().equals("privsdk study")));
        connect();
        await(() -> work(UploadWorker.SOON).getState() == WorkInfo.State.SUCCEEDED);
        shadowOf(Looper.getMainLooper()).idle();
    }

    public Notification notice(int id) {
        return shadowOf(app.getSystemService(NotificationManager.class)).getNotification(id);
    }

    String noticeText(int id) {
        return notice(id).extras.getCharSequence(Notification.EXTRA_TEXT).toString();
    }

    public static String text(Activity screen, int id) {
        return screen.<TextView>findViewById(id).getText().toString();
    }

    public static <T> T await(CompletableFuture<T> future) {
        await(future::isDone);
        return future.join();
    }

    /** Robolectric's clocks stand still, so this counts attempts. */
    public static void await(BooleanSupplier condition) {
        for (int attempt = 0; !condition.getAsBoolean(); attempt++) {
            assertTrue("it never happened", attempt < 9000);
            LockSupport.parkNanos(10_000_000);
            shadowOf(Looper.getMainLooper()).idle();
        }
    }
}
