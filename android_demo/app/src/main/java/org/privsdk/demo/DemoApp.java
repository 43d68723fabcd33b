package org.privsdk.demo;

import android.Manifest;
import android.app.Application;
import android.app.NotificationManager;
import android.content.SharedPreferences;
import android.content.pm.PackageManager;
import android.os.Handler;
import android.os.Looper;
import java.io.File;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.privsdk.PrivsdkException;
import org.privsdk.TaskKind;
import org.privsdk.android.Study;
import org.privsdk.study.Link;
import org.privsdk.study.Task;

/** What the screens share. */
public final class DemoApp extends Application {
    static final String DEFAULT_MODEL = "default";
    private static final int FORMAT_VERSION = 2;

    Study study;
    private final Handler main = new Handler(Looper.getMainLooper());
    private final ExecutorService disk = Executors.newSingleThreadExecutor();

    @Override
    public void onCreate() {
        super.onCreate();
        study = Study.of(this);
        migrate();
    }

    SharedPreferences preferences() {
        return getSharedPreferences("choices", MODE_PRIVATE);
    }

    /** Version 1 of the preferences held the consent, and had a job of its own for uploads. */
    void migrate() {
        SharedPreferences stored = preferences();
        if (stored.getInt("format_version", 0) == FORMAT_VERSION) {
            return;
        }
        if (stored.getInt("format_version", 0) == 1) {
            getSystemService(NotificationManager.class).deleteNotificationChannel("recording");
            if (stored.getBoolean("consented", false)) {
                study.consent(stored.getBoolean("passive", false));
            }
            if (!"OFF".equals(stored.getString("listening", "OFF"))) {
                Reminder.show(this, R.string.app_name, R.string.updated);
            }
        }
        // Without a consent too: a withdrawal may be waiting to be sent.
        if (new File(getNoBackupFilesDir(), "study/state.json").exists()) {
            study.upload();
        }
        String reminder = stored.getString("reminder", null);
        stored.edit().clear().putInt("format_version", FORMAT_VERSION).putString("reminder", reminder).apply();
    }

    /** Returns the study's tasks, or this app's own where a study cannot set them. It reads the disk. */
    List<Task> tasks() {
        Link link = study.device().link();
        return link != null && link.level().followsChange() ? study.tasks() : ownTasks();
    }

    List<Task> ownTasks() {
        return Arrays.asList(
                new Task("read aloud", TaskKind.READING, getString(R.string.task_read_prompt), 12),
                new Task("sustained vowel", TaskKind.VOWEL, getString(R.string.task_vowel_prompt), 6));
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
}
