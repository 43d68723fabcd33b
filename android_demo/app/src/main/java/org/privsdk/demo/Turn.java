package org.privsdk.demo;

import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import org.privsdk.Extractor;
import org.privsdk.Features;
import org.privsdk.PrivsdkException;
import org.privsdk.android.BundledModels;
import org.privsdk.android.Microphone;
import org.privsdk.study.BudgetSpentException;
import org.privsdk.study.Device;
import org.privsdk.study.Link;

/** One use of the microphone, off the main thread: a prompted task, or one turn of the duty cycle. */
final class Turn {
    /** The duty cycle outside a study. */
    static final int LISTEN_SECONDS = 60;

    static final int EVERY_SECONDS = 600;
    /** A long turn is handed to the study in parts, and a kill loses at most one. */
    private static final int PART_SECONDS = 120;
    /** After a turn that was cut short, so that a busy microphone is not asked again and again. */
    private static final int RETRY_SECONDS = 60;

    private static final int HOPS_PER_PREVIEW = 10;

    /** Null in passive listening. */
    final Task task;
    /** From the start of this turn to that of the next. */
    int everySeconds = EVERY_SECONDS;

    boolean budgetIsSpent;
    private final DemoApp app;
    private volatile boolean paused;

    Turn(DemoApp app, Task task) {
        this.app = app;
        this.task = task;
    }

    void pause() {
        paused = true;
    }

    void run() {
        app.live.begin(task);
        try {
            record();
        } catch (PrivsdkException error) {
            budgetIsSpent = error instanceof BudgetSpentException;
            everySeconds = Math.max(everySeconds, RETRY_SECONDS);
            app.live.missing = error.getMessage();
            if (app.choices.hasConsented()) {
                Notices.problem(app, error.getMessage());
            }
        } finally {
            app.live.microphoneOn = false;
            app.live.changed();
        }
    }

    private void record() {
        Link link = app.link();
        Device device = app.device(link);
        boolean inStudy = link != null && !device.status().isWithdrawing();
        int seconds = task != null ? task.seconds : inStudy ? link.listenSeconds() : LISTEN_SECONDS;
        if (inStudy) {
            everySeconds = link.everySeconds();
            device.check();
            Notices.cancel(app, Notices.PROBLEM);
        }
        try (Extractor extractor = BundledModels.load(app, DemoApp.model(link))) {
            for (int left = seconds, part; left > 0; left -= part) {
                Instant began = Instant.now();
                part = inStudy ? partSeconds(left, began, link.periodHours()) : Math.min(left, PART_SECONDS);
                Features features = listen(extractor, device, part);
                if (!app.choices.hasConsented()) {
                    return;
                }
                app.live.missing = features.reason() == null ? null : features.reason().text();
                app.live.showRecord(device.describe(features, taskName()));
                if (inStudy) {
                    device.add(features, taskName(), began);
                }
                if (features.secondsHeard() < part) {
                    everySeconds = Math.max(everySeconds, RETRY_SECONDS);
                    break;
                }
                if (task != null && features.vectors().length >= extractor.card().minWindows()) {
                    app.choices.setDoneToday(task);
                }
            }
        }
        if (task != null) {
            endSession(app);
        }
    }

    /** A part ends with the study's period, so that the next period starts with a stream of its own. */
    static int partSeconds(int left, Instant began, int periodHours) {
        long length = periodHours * 3600L;
        return (int) Math.min(Math.min(left, PART_SECONDS), length - Math.floorMod(began.getEpochSecond(), length));
    }

    private Features listen(Extractor extractor, Device device, int seconds) {
        Microphone microphone = new Microphone(app, extractor);
        if (paused) {
            microphone.pause();
        }
        List<Features> heard = new ArrayList<>();
        return microphone.record(seconds, (features, level, nanoseconds) -> {
            if (paused) {
                microphone.pause();
            }
            heard.add(features);
            if (heard.size() % HOPS_PER_PREVIEW == 0 && app.live.isObserved()) {
                app.live.showRecord(device.describe(Features.join(heard), taskName()));
            }
            app.live.microphoneOn = true;
            app.live.hop(features, level, nanoseconds);
        });
    }

    private String taskName() {
        return task == null ? null : task.recordName;
    }

    /** Queues what was heard. Records with noise keep to the clock, so that their timing tells nothing. */
    static void endSession(DemoApp app) {
        Device device = app.device(app.link());
        if (device.status().epsilon() == 0 && device.flush() > 0) {
            SyncJob.soon(app);
        }
    }
}
