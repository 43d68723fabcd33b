package org.privsdk.demo;

import static org.junit.Assert.assertTrue;
import static org.robolectric.Shadows.shadowOf;

import android.Manifest;
import android.app.Activity;
import android.app.Notification;
import android.app.NotificationManager;
import android.content.Intent;
import android.os.Looper;
import android.widget.TextView;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.privsdk.Samples;
import org.robolectric.Robolectric;
import org.robolectric.RuntimeEnvironment;
import org.robolectric.shadows.ShadowAudioRecord;

/** Robolectric's phone, with a microphone that plays the example sentence as fast as it is read. */
final class Phone {
    final DemoApp app = (DemoApp) RuntimeEnvironment.getApplication();
    final AtomicInteger opened = new AtomicInteger();
    volatile short[] sound = Samples.HELLO.pcm;
    /** Runs before each read, on the thread that records. */
    volatile Runnable onRead = () -> {};

    RecordingService service;
    private int startId;
    private Object playing;
    private int position;

    Phone() {
        ShadowAudioRecord.setSourceProvider(audio -> new ShadowAudioRecord.AudioRecordSource() {
            @Override
            public int readInShortArray(short[] samples, int offset, int count, boolean blocks) {
                onRead.run();
                return play(audio, samples, offset, count);
            }
        });
    }

    private int play(Object audio, short[] samples, int offset, int count) {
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

    Phone allowed(boolean passive) {
        app.choices.consent(passive);
        shadowOf(app).grantPermissions(Manifest.permission.RECORD_AUDIO);
        return this;
    }

    /** Hands the service what the app has asked of it, as Android would. */
    void deliver() {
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

    void runTask(Task task) {
        send(RecordingService.intent(app, task));
        awaitStop();
    }

    void awaitStop() {
        await(() -> shadowOf(service).isStoppedBySelf());
        service.onDestroy();
        service = null;
    }

    Notification notice(int id) {
        return shadowOf(app.getSystemService(NotificationManager.class)).getNotification(id);
    }

    String noticeText(int id) {
        return notice(id).extras.getString(Notification.EXTRA_TEXT);
    }

    static String text(Activity screen, int id) {
        return screen.<TextView>findViewById(id).getText().toString();
    }

    /** Robolectric's clocks stand still, so this counts attempts. */
    static void await(BooleanSupplier condition) {
        for (int attempt = 0; !condition.getAsBoolean(); attempt++) {
            assertTrue("it never happened", attempt < 4000);
            LockSupport.parkNanos(10_000_000);
            shadowOf(Looper.getMainLooper()).idle();
        }
    }
}
