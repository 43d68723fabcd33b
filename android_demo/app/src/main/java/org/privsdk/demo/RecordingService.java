package org.privsdk.demo;

import android.app.Notification;
import android.app.Service;
import android.content.Context;
import android.content.Intent;
import android.os.IBinder;
import android.os.PowerManager;
import android.os.SystemClock;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.privsdk.PrivsdkException;
import org.privsdk.demo.Choices.Listening;

/**
 * The microphone foreground service. It stays in the foreground while it rests or is paused, because Android would
 * not let it return there from the background.
 */
public final class RecordingService extends Service {
    static final String TASK = "org.privsdk.demo.TASK";
    static final String LISTEN = "org.privsdk.demo.LISTEN";
    static final String PAUSE = "org.privsdk.demo.PAUSE";
    static final String STOP = "org.privsdk.demo.STOP";
    static final String TURN = "org.privsdk.demo.TURN";

    private static final String TASK_NAME = "task";
    /** Enough to load the model. While audio flows, the system keeps the phone awake. */
    private static final long WAKE_MILLISECONDS = 10_000;

    private static final long WATCHDOG_MILLISECONDS = 15 * 60_000;

    private final ExecutorService worker = Executors.newSingleThreadExecutor();
    private final Runnable nextTurn = () -> begin(null);
    private DemoApp app;
    private Turn turn;
    private int lastStartId;

    static Intent intent(Context context, String command) {
        return new Intent(context, RecordingService.class).setAction(command);
    }

    static Intent intent(Context context, Task task) {
        return intent(context, TASK).putExtra(TASK_NAME, task.name());
    }

    @Override
    public void onCreate() {
        app = (DemoApp) getApplication();
    }

    @Override
    public int onStartCommand(Intent intent, int flags, int startId) {
        lastStartId = startId;
        String command = intent == null ? null : intent.getAction();
        if (!app.choices.hasConsented() || STOP.equals(command)) {
            app.stopRecording();
            stopSelf();
        } else if (TASK.equals(command)) {
            start(Task.valueOf(intent.getStringExtra(TASK_NAME)));
        } else if (LISTEN.equals(command) && app.choices.allowsPassive()) {
            app.choices.setListening(app.mayRecord() ? Listening.ON : Listening.OFF);
            start(null);
        } else if (!app.live.serving) {
            // The system has brought the service back after a kill, in the background.
            Notices.askToResume(this);
            stopSelf();
        } else if (PAUSE.equals(command)) {
            pause();
        } else if (turn == null) {
            begin(null);
        } else {
            watch();
        }
        app.live.changed();
        return START_STICKY;
    }

    @Override
    public void onDestroy() {
        if (turn != null) {
            turn.pause();
            turn = null;
        }
        app.main.removeCallbacks(nextTurn);
        app.live.serving = false;
        app.live.changed();
        worker.execute(() -> {
            try {
                Turn.endSession(app);
            } catch (PrivsdkException error) {
                Notices.problem(app, error.getMessage());
            }
        });
        worker.shutdown();
    }

    @Override
    public IBinder onBind(Intent intent) {
        return null;
    }

    private void start(Task task) {
        // Without the permission Android refuses the foreground. The turn still runs, to report why data is missing.
        if (!app.live.serving && app.mayRecord()) {
            try {
                startForeground(Notices.RECORDING, notification(R.string.state_listening));
            } catch (SecurityException | IllegalStateException leftTheScreen) {
                Notices.askToResume(this);
                stopSelf();
                return;
            }
        }
        app.live.serving = true;
        Notices.cancel(this, task == null ? Notices.RESUME : Notices.REMINDER);
        begin(task);
    }

    private void pause() {
        if (app.choices.listening() == Listening.ON) {
            app.choices.setListening(Listening.PAUSED);
        }
        if (turn != null) {
            turn.pause();
        }
        show(R.string.state_paused);
    }

    private void begin(Task task) {
        app.main.removeCallbacks(nextTurn);
        if (turn != null) {
            turn.pause();
        }
        Turn begun = new Turn(app, task);
        turn = begun;
        // A paused turn opens no microphone. It tells the study why this one is missing.
        boolean paused = task == null && app.choices.listening() == Listening.PAUSED;
        if (paused) {
            begun.pause();
        }
        show(paused ? R.string.state_paused : R.string.state_listening);
        watch();
        getSystemService(PowerManager.class)
                .newWakeLock(PowerManager.PARTIAL_WAKE_LOCK, "privsdk:turn")
                .acquire(WAKE_MILLISECONDS);
        long started = SystemClock.elapsedRealtime();
        worker.execute(() -> {
            begun.run();
            app.main.post(() -> rest(begun, started + 1000L * begun.everySeconds));
        });
    }

    private void rest(Turn ended, long until) {
        if (ended != turn) {
            return;
        }
        turn = null;
        if (ended.budgetIsSpent) {
            app.choices.setListening(Listening.OFF);
        }
        if (app.choices.listening() == Listening.OFF) {
            Alarms.cancelTurn(this);
            stopSelf(lastStartId);
            return;
        }
        show(app.choices.listening() == Listening.PAUSED ? R.string.state_paused : R.string.state_resting);
        Notices.cancel(this, Notices.RESUME);
        // The handler is punctual but stands still in deep sleep. The alarm may be late, but wakes the phone.
        app.main.postDelayed(nextTurn, until - SystemClock.elapsedRealtime());
        Alarms.scheduleTurn(this, until);
        app.live.changed();
    }

    /** Keeps an alarm pending during a turn, in case the process is killed in it. */
    private void watch() {
        Alarms.scheduleTurn(this, SystemClock.elapsedRealtime() + WATCHDOG_MILLISECONDS);
    }

    private void show(int state) {
        if (app.mayRecord()) {
            Notices.update(this, notification(state));
        }
    }

    private Notification notification(int state) {
        return Notices.recording(this, state, state == R.string.state_paused && app.choices.allowsPassive());
    }
}
