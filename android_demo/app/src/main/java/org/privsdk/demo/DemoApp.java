package org.privsdk.demo;

import android.Manifest;
import android.app.Application;
import android.content.Intent;
import android.content.pm.PackageManager;
import android.os.Handler;
import android.os.Looper;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.privsdk.Card;
import org.privsdk.PrivsdkException;
import org.privsdk.android.BundledModels;
import org.privsdk.study.Device;
import org.privsdk.study.Link;

/** What the screens, the service and the jobs share. */
public final class DemoApp extends Application {
    static final String DEFAULT_MODEL = "default";

    final Handler main = new Handler(Looper.getMainLooper());
    final Live live = new Live(main);
    final ExecutorService disk = Executors.newSingleThreadExecutor();
    Choices choices;
    private final Map<String, Card> cards = new ConcurrentHashMap<>();

    @Override
    public void onCreate() {
        super.onCreate();
        choices = new Choices(this);
        Notices.createChannels(this);
    }

    Card card(String model) {
        return cards.computeIfAbsent(model, name -> BundledModels.card(this, name));
    }

    /** Returns the study folder as {@code link} would use it, or as no study does if that is null. */
    Device device(Link link) {
        return new Device(getNoBackupFilesDir().toPath().resolve("study"), card(model(link)));
    }

    /** Returns the link of the study that this phone is in or is leaving, or null. It reads the disk. */
    Link link() {
        return device(null).link();
    }

    static String model(Link link) {
        return link == null ? DEFAULT_MODEL : link.modelId();
    }

    boolean mayRecord() {
        return checkSelfPermission(Manifest.permission.RECORD_AUDIO) == PackageManager.PERMISSION_GRANTED;
    }

    /** Runs {@code work} off the main thread, then gives the main thread its result or its one line of error. */
    <T> void fromDisk(Supplier<T> work, Consumer<T> then, Consumer<String> otherwise) {
        disk.execute(() -> {
            try {
                T result = work.get();
                main.post(() -> then.accept(result));
            } catch (PrivsdkException error) {
                main.post(() -> otherwise.accept(error.getMessage()));
            }
        });
    }

    void stopRecording() {
        choices.setListening(Choices.Listening.OFF);
        stopService(new Intent(this, RecordingService.class));
        Alarms.cancelTurn(this);
        Notices.cancel(this, Notices.RESUME);
    }

    /** Nothing records or reminds until consent is given again. */
    void endConsent() {
        stopRecording();
        choices.forget();
        Alarms.scheduleReminder(this);
        Notices.cancel(this, Notices.REMINDER);
        live.begin(null);
    }
}
