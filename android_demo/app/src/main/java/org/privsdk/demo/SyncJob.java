package org.privsdk.demo;

import android.app.job.JobInfo;
import android.app.job.JobParameters;
import android.app.job.JobScheduler;
import android.app.job.JobService;
import android.content.ComponentName;
import android.content.Context;
import java.time.Duration;
import org.privsdk.PrivsdkException;
import org.privsdk.study.Sync;

/** Uploads the queue, the daily heartbeat or a withdrawal, when there is a network. It outlives reboots. */
public final class SyncJob extends JobService {
    /** The job that each sync schedules for the next, and the one that new records ask for. */
    static final int DUE = 1;

    static final int SOON = 2;
    private static final Duration AFTER_AN_ERROR = Duration.ofHours(1);

    static void soon(Context context) {
        schedule(context, SOON, Duration.ZERO);
    }

    /** A force stop clears an app's jobs. */
    static void restore(Context context) {
        if (context.getSystemService(JobScheduler.class).getAllPendingJobs().isEmpty()) {
            soon(context);
        }
    }

    @Override
    public boolean onStartJob(JobParameters job) {
        DemoApp app = (DemoApp) getApplication();
        new Thread(() -> {
            Duration next = sync(app);
            app.main.post(() -> {
                // Before jobFinished, so that no kill can fall between this job and the next.
                if (next != null) {
                    schedule(app, DUE, next);
                }
                jobFinished(job, false);
                app.live.changed();
            });
        }).start();
        return true;
    }

    @Override
    public boolean onStopJob(JobParameters job) {
        return true;
    }

    /** Returns when to sync again, or null for never. */
    private static Duration sync(DemoApp app) {
        try {
            if (app.link() == null) {
                return null;
            }
            Sync sync = app.device(app.link()).sync();
            if (sync.outcome() == Sync.Outcome.NOT_ENROLLED) {
                // The researcher can withdraw a participant too, and then the listening must end.
                app.main.post(() -> {
                    app.endConsent();
                    app.choices.setSyncMessage(sync.message());
                });
                return null;
            }
            String clockWarning = app.device(null).status().clockWarning();
            if (sync.outcome() == Sync.Outcome.REFUSED) {
                Notices.problem(app, sync.message());
            } else if (clockWarning != null) {
                Notices.problem(app, clockWarning);
            }
            app.choices.setSyncMessage(sync.outcome() == Sync.Outcome.DONE ? "" : sync.message());
            return sync.next();
        } catch (PrivsdkException error) {
            app.choices.setSyncMessage(error.getMessage());
            return AFTER_AN_ERROR;
        }
    }

    private static void schedule(Context context, int id, Duration delay) {
        JobInfo job = new JobInfo.Builder(id, new ComponentName(context, SyncJob.class))
                .setMinimumLatency(delay.toMillis())
                .setRequiredNetworkType(JobInfo.NETWORK_TYPE_ANY)
                .setPersisted(true)
                .build();
        context.getSystemService(JobScheduler.class).schedule(job);
    }
}
