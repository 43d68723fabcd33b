package org.privsdk.android;

import android.app.AlarmManager;
import android.app.PendingIntent;
import android.content.BroadcastReceiver;
import android.content.Context;
import android.content.Intent;
import android.os.PowerManager;

/** Wakes the service for its next turn, and notices a reboot, an update or a kill. Public for Android alone. */
public final class TurnAlarm extends BroadcastReceiver {
    /** Android's own wake lock ends with {@code onReceive}, before the service has started and taken one. */
    private static final long HAND_OVER_MILLISECONDS = 10_000;

    @Override
    public void onReceive(Context context, Intent intent) {
        Study study = Study.of(context);
        if (study.listening() != Listening.OFF && !study.live.serving) {
            Notices.askToResume(context);
        } else if (RecordingService.TURN.equals(intent.getAction()) && study.live.serving) {
            context.getSystemService(PowerManager.class)
                    .newWakeLock(PowerManager.PARTIAL_WAKE_LOCK, "privsdk:alarm")
                    .acquire(HAND_OVER_MILLISECONDS);
            context.startService(RecordingService.intent(context, RecordingService.TURN));
        }
    }

    /** The alarm wakes a sleeping phone. It also outlives the process, so it finds out if that was killed. */
    static void schedule(Context context, long elapsedRealtime) {
        context.getSystemService(AlarmManager.class)
                .setAndAllowWhileIdle(AlarmManager.ELAPSED_REALTIME_WAKEUP, elapsedRealtime, pending(context));
    }

    static void cancel(Context context) {
        context.getSystemService(AlarmManager.class).cancel(pending(context));
    }

    private static PendingIntent pending(Context context) {
        Intent intent = new Intent(context, TurnAlarm.class).setAction(RecordingService.TURN);
        return PendingIntent.getBroadcast(context, 0, intent, PendingIntent.FLAG_IMMUTABLE);
    }
}
