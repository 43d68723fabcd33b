package org.privsdk.android;

import android.content.Context;
import androidx.work.Constraints;
import androidx.work.ExistingPeriodicWorkPolicy;
import androidx.work.ExistingWorkPolicy;
import androidx.work.NetworkType;
import androidx.work.OneTimeWorkRequest;
import androidx.work.PeriodicWorkRequest;
import androidx.work.WorkManager;
import androidx.work.Worker;
import androidx.work.WorkerParameters;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.privsdk.PrivsdkException;
import org.privsdk.study.Device;
import org.privsdk.study.DeviceState;
import org.privsdk.study.Sync;

/** Uploads the queue, the daily heartbeat or a withdrawal. {@link Study} schedules it, and it outlives reboots. */
public final class UploadWorker extends Worker {
    static final String SOON = "org.privsdk.upload-soon";
    /** It contacts the server only when something is due. */
    static final String HOURLY = "org.privsdk.upload-hourly";

    private final Object lock = new Object();
    private @Nullable Thread uploading;

    public UploadWorker(Context context, WorkerParameters parameters) {
        super(context, parameters);
    }

    static void schedule(Context context) {
        Constraints online = new Constraints.Builder().setRequiredNetworkType(NetworkType.CONNECTED).build();
        WorkManager work = WorkManager.getInstance(context);
        work.enqueueUniquePeriodicWork(HOURLY, ExistingPeriodicWorkPolicy.KEEP,
                new PeriodicWorkRequest.Builder(UploadWorker.class, Duration.ofHours(1))
                        .setInitialDelay(Duration.ofHours(1))
                        .setConstraints(online)
                        .build());
        // Replace any earlier upload, which loses nothing, so that its backoff does not delay this one.
        work.enqueueUniqueWork(SOON, ExistingWorkPolicy.REPLACE,
                new OneTimeWorkRequest.Builder(UploadWorker.class).addTag(SOON).setConstraints(online).build());
    }

    @Override
    public Result doWork() {
        Study study = Study.of(getApplicationContext());
        watch(Thread.currentThread());
        try {
            boolean isOver = !isStopped() && upload(study);
            // The hourly work never asks for a retry, as the backoff would delay its next run.
            return isOver || !getTags().contains(SOON) ? Result.success() : Result.retry();
        } catch (PrivsdkException error) {
            study.choices.setMessage(error.getMessage());
            return Result.success();
        } finally {
            watch(null);
            // Clear the interrupt, as WorkManager reuses this thread.
            Thread.interrupted();
            study.live.changed();
        }
    }

    @Override
    public void onStopped() {
        synchronized (lock) {
            if (uploading != null) {
                uploading.interrupt();
            }
        }
    }

    private void watch(@Nullable Thread thread) {
        synchronized (lock) {
            uploading = thread;
        }
    }

    /** Returns false if it is worth trying again soon. */
    private boolean upload(Study study) {
        Device device = study.device();
        if (device.link() == null) {
            return true;
        }
        Sync sync = device.sync(!Capture.isPermitted(study.context) ? DeviceState.NO_PERMISSION
                : study.listening() == Listening.PAUSED ? DeviceState.PAUSED
                : DeviceState.ACTIVE);
        if (sync.outcome() == Sync.Outcome.NOT_ENROLLED) {
            study.forgetStudy(sync.message());
        } else if (!isStopped()) {
            tell(study, sync, study.heedEnding().clockWarning());
            if (sync.outcome() == Sync.Outcome.DONE) {
                // An update of the app may have dropped the study's model.
                study.kindOf(device.link()).fetchModel();
            }
        }
        return sync.outcome() != Sync.Outcome.RETRY;
    }

    private static void tell(Study study, Sync sync, @Nullable String clockWarning) {
        boolean isDone = sync.outcome() == Sync.Outcome.DONE;
        String message = !isDone ? sync.message() : clockWarning == null ? "" : clockWarning;
        // Notify only when the message is new, and not at every hourly run.
        if (sync.outcome() != Sync.Outcome.RETRY && !message.isEmpty() && !message.equals(study.message())) {
            Notices.problem(study.context, message);
        }
        study.choices.setMessage(message);
    }
}
