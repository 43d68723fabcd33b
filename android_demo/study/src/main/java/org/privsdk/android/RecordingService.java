package org.privsdk.android;

import android.app.Notification;
import android.app.Service;
import android.content.Context;
import android.content.Intent;
import android.os.IBinder;
import android.os.PowerManager;
import android.os.SystemClock;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.jspecify.annotations.Nullable;
import org.privsdk.PrivsdkException;
import org.privsdk.study.Task;

/**
 * The microphone foreground service. It stays in the foreground while it rests or is paused, because Android would
 * not let it return there from the background. It is public for Android alone: use it through {@link Study}.
 */
public final class RecordingService extends Service {
    static final String TASK = "org.privsdk.TASK";
    static final String FINISH = "org.privsdk.FINISH";
    static final String LISTEN = "org.privsdk.LISTEN";
    static final String PAUSE = "org.privsdk.PAUSE";
    static final String STOP = "org.privsdk.STOP";
    static final String TURN = "org.privsdk.TURN";

    private static final long WATCHDOG_MILLISECONDS = 15 * 60_000;
    /** A turn may last a whole day, and then saves. */
    private static final long LONGEST_WORK_MILLISECONDS = 25 * 3_600_000;

    final ExecutorService worker = Executors.newSingleThreadExecutor();
    private final Runnable nextTurn = () -> begin(null);
    private Study study;
    private ListeningSession listening;
    private @Nullable Turn turn;
    private int lastStartId;

    static Intent intent(Context context, String command) {
        return new Intent(context, RecordingService.class).setAction(command);
    }

    @Override
    public void onCreate() {
        study = Study.of(this);
        listening = new ListeningSession(study);
    }

    @Override
    public int onStartCommand(@Nullable Intent intent, int flags, int startId) {
        lastStartId = startId;
        String command = intent == null ? null : intent.getAction();
        if (!study.hasConsent() || STOP.equals(command)) {
            study.stop();
            stopSelf();
        } else if (TASK.equals(command) && study.requested != null) {
            start(study.requested);
        } else if (LISTEN.equals(command) && study.allowsListening()) {
            study.choices.setListening(Capture.isPermitted(this) ? Listening.ON : Listening.OFF);
            start(null);
        } else if (!study.live.serving) {
            // The system has brought the service back after a kill, in the background.
            if (study.listening() != Listening.OFF) {
                Notices.askToResume(this);
            }
            stopSelf();
        } else if (FINISH.equals(command)) {
            if (turn != null) {
                turn.finishTask();
            }
        } else if (PAUSE.equals(command)) {
            pause();
        } else if (turn == null && study.listening() == Listening.OFF) {
            stopSelf(startId);
        } else if (turn == null) {
            begin(null);
        } else {
            watch();
        }
        study.live.changed();
        return START_STICKY;
    }

    @Override
    public void onDestroy() {
        if (turn != null) {
            turn.pause();
            turn = null;
        }
        study.main.removeCallbacks(nextTurn);
        study.live.serving = false;
        study.live.changed();
        awake(() -> {
            try {
                listening.close();
                study.flush();
            } catch (PrivsdkException error) {
                Notices.problem(study.context, error.getMessage());
            }
        }, () -> {});
        worker.shutdown();
    }

    @Override
    public @Nullable IBinder onBind(Intent intent) {
        return null;
    }

    private void start(@Nullable Task task) {
        // Without the permission Android refuses the foreground. The turn still runs, to report why data is missing.
        if (!study.live.serving && Capture.isPermitted(this)) {
            try {
                startForeground(Notices.RECORDING, notification(R.string.privsdk_listening));
            } catch (SecurityException | IllegalStateException leftTheScreen) {
                Notices.askToResume(this);
                stopSelf();
                return;
            }
        }
        study.live.serving = true;
        if (task == null) {
            Notices.cancel(this, Notices.RESUME);
        }
        begin(task);
    }

    private void pause() {
        if (study.listening() == Listening.ON) {
            study.choices.setListening(Listening.PAUSED);
        }
        if (turn != null) {
            turn.pause();
        }
        show(R.string.privsdk_paused);
    }

    private void begin(@Nullable Task task) {
        study.main.removeCallbacks(nextTurn);
        if (turn != null) {
            turn.pause();
        }
        Turn begun = new Turn(study, listening, task);
        turn = begun;
        // A paused turn opens no microphone. It tells the study why this one is missing.
        boolean paused = task == null && study.listening() == Listening.PAUSED;
        if (paused) {
            begun.pause();
        }
        show(paused ? R.string.privsdk_paused : R.string.privsdk_listening);
        watch();
        long started = SystemClock.elapsedRealtime();
        awake(begun::run, () -> rest(begun, started + 1000L * begun.everySeconds));
    }

    /** Runs {@code work} on the worker and {@code then} on the main thread. The phone sleeps only after both. */
    private void awake(Runnable work, Runnable then) {
        PowerManager.WakeLock lock =
                getSystemService(PowerManager.class).newWakeLock(PowerManager.PARTIAL_WAKE_LOCK, "privsdk:turn");
        lock.setReferenceCounted(false);
        lock.acquire(LONGEST_WORK_MILLISECONDS);
        worker.execute(() -> {
            work.run();
            study.main.post(() -> {
                then.run();
                lock.release();
            });
        });
    }

    private void rest(Turn ended, long until) {
        if (ended != turn) {
            return;
        }
        turn = null;
        if (ended.endsListening) {
            study.choices.setListening(Listening.OFF);
        }
        if (study.listening() == Listening.OFF) {
            TurnAlarm.cancel(this);
            stopSelf(lastStartId);
            return;
        }
        show(study.listening() == Listening.PAUSED ? R.string.privsdk_paused : R.string.privsdk_resting);
        Notices.cancel(this, Notices.RESUME);
        // The handler is punctual but stands still in deep sleep. The alarm may be late, but wakes the phone.
        study.main.postDelayed(nextTurn, until - SystemClock.elapsedRealtime());
        TurnAlarm.schedule(this, until);
        study.live.changed();
    }

    /** Keeps an alarm pending during a turn, in case the process is killed in it. */
    private void watch() {
        TurnAlarm.schedule(this, SystemClock.elapsedRealtime() + WATCHDOG_MILLISECONDS);
    }

    private void show(int state) {
        if (Capture.isPermitted(this)) {
            Notices.update(this, notification(state));
        }
    }

    private Notification notification(int state) {
        return Notices.recording(this, state, state == R.string.privsdk_paused && study.allowsListening());
    }
}
